-- A usage ledger of format 1. Never change it: later formats must migrate from it.
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE cursors (source TEXT PRIMARY KEY, request INTEGER, session INTEGER, repeats INTEGER, time REAL);
CREATE TABLE places (session INTEGER, path TEXT, PRIMARY KEY (session, path)) WITHOUT ROWID;
INSERT INTO "places" VALUES(1,'/work/logs/00000001-0000-4000-8000-000000000001/subagents/agent-a1.jsonl');
INSERT INTO "places" VALUES(2,'/work/logs/00000001-0000-4000-8000-000000000001.jsonl');
CREATE TABLE requests (
            key TEXT NOT NULL UNIQUE, session INTEGER NOT NULL, at REAL NOT NULL, model TEXT NOT NULL,
            tier TEXT NOT NULL, bracket INTEGER NOT NULL, input INTEGER NOT NULL, output INTEGER NOT NULL, cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL, cache_write_1h INTEGER NOT NULL, logged REAL
        );
INSERT INTO "requests" VALUES('msg_00000000000000000002',1,1772452803.0,'claude-new','',0,0,100,0,0,0,NULL);
INSERT INTO "requests" VALUES('msg_00000000000000000001',2,1772452802.0,'claude-sonnet-4-6','',1,100000,0,0,0,0,NULL);
CREATE TABLE sessions (
            id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, parent TEXT, top INTEGER, agent TEXT NOT NULL,
            machine TEXT, title TEXT NOT NULL, folder TEXT NOT NULL, in_repository INTEGER NOT NULL,
            remote TEXT NOT NULL, is_fork INTEGER NOT NULL, logged_costs TEXT
        );
INSERT INTO "sessions" VALUES(1,'00000001-0000-4000-8000-000000000001-a1','00000001-0000-4000-8000-000000000001',2,'claude',NULL,'Sub-agent','/work/shop',0,'',0,NULL);
INSERT INTO "sessions" VALUES(2,'00000001-0000-4000-8000-000000000001',NULL,2,'claude',NULL,'Fix the menu','/work/shop',0,'',0,'{"claude-new":[2.0,10000]}');
CREATE TABLE totals (
            session INTEGER, at INTEGER, model TEXT, tier TEXT, bracket INTEGER, is_logged INTEGER,
            requests INTEGER NOT NULL, input INTEGER NOT NULL, output INTEGER NOT NULL, cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL, cache_write_1h INTEGER NOT NULL, logged REAL, PRIMARY KEY (session, at, model, tier, bracket, is_logged)
        ) WITHOUT ROWID;
INSERT INTO "totals" VALUES(1,1772452800,'claude-new','',0,0,1,0,100,0,0,0,NULL);
INSERT INTO "totals" VALUES(2,1772452800,'claude-sonnet-4-6','',1,0,1,100000,0,0,0,0,NULL);
CREATE INDEX sessions_by_top ON sessions (top);
CREATE INDEX sessions_by_parent ON sessions (parent) WHERE parent IS NOT NULL;
CREATE INDEX requests_by_session ON requests (session);
CREATE INDEX totals_by_time ON totals (at);
CREATE TRIGGER request_added AFTER INSERT ON requests BEGIN 
    INSERT INTO totals VALUES (
        new.session, CAST(new.at AS INTEGER) / 900 * 900, new.model, new.tier, new.bracket, new.logged NOT NULL, 1,
        new.input, new.output, new.cache_read, new.cache_write, new.cache_write_1h, new.logged
    ) ON CONFLICT (session, at, model, tier, bracket, is_logged) DO UPDATE SET
        requests = requests + 1, input = input + new.input, output = output + new.output,
        cache_read = cache_read + new.cache_read, cache_write = cache_write + new.cache_write,
        cache_write_1h = cache_write_1h + new.cache_write_1h, logged = logged + new.logged; END;
CREATE TRIGGER request_changed AFTER UPDATE ON requests BEGIN 
    DELETE FROM totals WHERE (session, at, model, tier, bracket, is_logged)
    = (old.session, CAST(old.at AS INTEGER) / 900 * 900, old.model, old.tier, old.bracket, old.logged NOT NULL) AND requests = 1;
    UPDATE totals SET
        requests = requests - 1, input = input - old.input, output = output - old.output,
        cache_read = cache_read - old.cache_read, cache_write = cache_write - old.cache_write,
        cache_write_1h = cache_write_1h - old.cache_write_1h, logged = logged - old.logged
    WHERE (session, at, model, tier, bracket, is_logged)
    = (old.session, CAST(old.at AS INTEGER) / 900 * 900, old.model, old.tier, old.bracket, old.logged NOT NULL); 
    INSERT INTO totals VALUES (
        new.session, CAST(new.at AS INTEGER) / 900 * 900, new.model, new.tier, new.bracket, new.logged NOT NULL, 1,
        new.input, new.output, new.cache_read, new.cache_write, new.cache_write_1h, new.logged
    ) ON CONFLICT (session, at, model, tier, bracket, is_logged) DO UPDATE SET
        requests = requests + 1, input = input + new.input, output = output + new.output,
        cache_read = cache_read + new.cache_read, cache_write = cache_write + new.cache_write,
        cache_write_1h = cache_write_1h + new.cache_write_1h, logged = logged + new.logged; END;
CREATE TRIGGER request_removed AFTER DELETE ON requests BEGIN 
    DELETE FROM totals WHERE (session, at, model, tier, bracket, is_logged)
    = (old.session, CAST(old.at AS INTEGER) / 900 * 900, old.model, old.tier, old.bracket, old.logged NOT NULL) AND requests = 1;
    UPDATE totals SET
        requests = requests - 1, input = input - old.input, output = output - old.output,
        cache_read = cache_read - old.cache_read, cache_write = cache_write - old.cache_write,
        cache_write_1h = cache_write_1h - old.cache_write_1h, logged = logged - old.logged
    WHERE (session, at, model, tier, bracket, is_logged)
    = (old.session, CAST(old.at AS INTEGER) / 900 * 900, old.model, old.tier, old.bracket, old.logged NOT NULL); END;
COMMIT;
