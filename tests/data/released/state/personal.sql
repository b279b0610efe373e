PRAGMA journal_mode = delete;
PRAGMA user_version = 1;
BEGIN;
CREATE TABLE dismissals (session TEXT, block TEXT, rule TEXT, time TEXT, PRIMARY KEY (session, block, rule));
REPLACE INTO dismissals VALUES ('00000001-0000-4000-8000-000000000001-a1', 'b-toolu_0000000a00004000800000000000000a', 'secret-then-network', '2026-12-26T11:27:30.359383+00:00');
COMMIT;
