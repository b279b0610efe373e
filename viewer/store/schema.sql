-- What each file under the roots turned out to be, so that a restart opens only changed files.
CREATE TABLE files (path BLOB PRIMARY KEY, entry TEXT NOT NULL) WITHOUT ROWID;

-- `signature` describes the files as they were when the source was last read to its end.
-- It is searchable once the search index has got as far as `doc`.
CREATE TABLE sources (key TEXT PRIMARY KEY, signature TEXT NOT NULL, doc INTEGER NOT NULL, checkpoint TEXT NOT NULL);
CREATE INDEX sources_by_doc ON sources (doc);

-- What an adapter must look up much later, and keeps out of its checkpoint.
CREATE TABLE memos (source TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (source, key)) WITHOUT ROWID;

-- `data` is the whole session. The other columns repeat what queries filter and sort by.
-- Each version of a session gets a new `serial`.
CREATE TABLE sessions (
    serial INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE, source TEXT NOT NULL, owner TEXT, parent TEXT, opening TEXT,
    logged_status TEXT NOT NULL, words TEXT NOT NULL, updated REAL NOT NULL, agent TEXT NOT NULL,
    location BLOB, folder TEXT NOT NULL, folder_name TEXT NOT NULL, started REAL, failures INTEGER NOT NULL,
    kept TEXT, listed INTEGER NOT NULL, expires REAL, machine TEXT,
    clock_ahead INTEGER NOT NULL, data BLOB NOT NULL
);
CREATE INDEX sessions_by_source ON sessions (source);
CREATE INDEX sessions_at_top ON sessions (updated) WHERE parent IS NULL;
CREATE INDEX sessions_by_owner ON sessions (owner) WHERE owner IS NOT NULL;
CREATE INDEX sessions_by_parent ON sessions (parent) WHERE parent IS NOT NULL;
CREATE INDEX sessions_by_opening ON sessions (opening) WHERE opening IS NOT NULL;
CREATE INDEX sessions_by_status ON sessions (logged_status, updated);
CREATE INDEX sessions_by_expiry ON sessions (expires) WHERE expires IS NOT NULL;
CREATE INDEX sessions_by_activity ON sessions (updated, id);
CREATE INDEX sessions_by_clock ON sessions (clock_ahead) WHERE clock_ahead != 0;
CREATE INDEX sessions_by_location ON sessions (location, parent);

-- The project of each location of a top-level session. `keys` is a JSON array of the filter values that select it.
CREATE TABLE projects (
    location BLOB PRIMARY KEY, label TEXT NOT NULL, path TEXT NOT NULL, value TEXT NOT NULL, keys TEXT NOT NULL
) WITHOUT ROWID;
-- How many sessions have changed in a way that may affect the projects, and how many there were before that.
CREATE TABLE project_changes (changed INTEGER NOT NULL, grouped INTEGER NOT NULL);
INSERT INTO project_changes VALUES (0, 0);
CREATE TRIGGER session_placed BEFORE INSERT ON sessions
WHEN NOT EXISTS (SELECT 1 FROM sessions WHERE id = new.id AND location IS new.location AND parent IS new.parent)
BEGIN UPDATE project_changes SET changed = changed + 1; END;

-- What is known of the sessions' processes. A start keeps only the rows of those that have ended.
CREATE TABLE presence (session TEXT PRIMARY KEY, alive INTEGER NOT NULL, said BLOB NOT NULL) WITHOUT ROWID;

-- Whether each other machine is connected. One that is not listed is not.
CREATE TABLE machines (name TEXT PRIMARY KEY, contact BLOB NOT NULL) WITHOUT ROWID;

-- When agents' processes were seen to wait for the user. No log says this, so a rebuilt index does not have it.
-- While a wait is `open`, `until` is when it was last seen.
CREATE TABLE waits (
    session TEXT, since REAL, until REAL NOT NULL, open INTEGER NOT NULL, PRIMARY KEY (session, since)
) WITHOUT ROWID;
CREATE INDEX waits_open ON waits (session) WHERE open;

-- What lists and filters need of a block. Each version of it gets a new `doc`, by which the search index knows it.
CREATE TABLE blocks (
    doc INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT, id TEXT, ord INTEGER NOT NULL, changed INTEGER NOT NULL,
    copied INTEGER, own INTEGER NOT NULL, note TEXT, at REAL, facets TEXT NOT NULL, type TEXT NOT NULL, tool TEXT,
    outcome TEXT, seconds REAL, appeared INTEGER NOT NULL, revised INTEGER, revised_at REAL,
    shown_seconds REAL, waits_for TEXT, effects INTEGER NOT NULL
);
CREATE TABLE bodies (doc INTEGER PRIMARY KEY, body BLOB NOT NULL);
CREATE TRIGGER block_removed AFTER DELETE ON blocks BEGIN DELETE FROM bodies WHERE doc = old.doc; END;
-- A search sorts thousands of matches by time, and this is small enough to stay in the cache.
CREATE INDEX blocks_by_doc ON blocks (doc, at);
CREATE UNIQUE INDEX blocks_by_id ON blocks (session, id);
CREATE INDEX blocks_in_order ON blocks (session, ord);
CREATE INDEX blocks_noted ON blocks (session, note, ord) WHERE note IS NOT NULL;
CREATE INDEX blocks_by_change ON blocks (session, changed);

-- What blocks leave out of long outputs and diffs, for searching. It outlasts the versions of its block.
CREATE TABLE omitted (session TEXT, ord INTEGER, part INTEGER, complete INTEGER NOT NULL, file TEXT, text BLOB NOT NULL);
CREATE UNIQUE INDEX omitted_by_block ON omitted (session, ord, part);
CREATE INDEX omitted_by_file ON omitted (file) WHERE file IS NOT NULL;
CREATE INDEX omitted_incomplete ON omitted (session, ord) WHERE NOT complete;

-- The part of a call that the history and the rules read. Its arguments are stored only here.
-- `facts` is a JSON array, because one column is read several times faster than ten.
CREATE TABLE calls (
    session TEXT, ord INTEGER, at REAL NOT NULL, own INTEGER NOT NULL, tool TEXT NOT NULL,
    has_target INTEGER NOT NULL, plumbing INTEGER, facts BLOB NOT NULL, args BLOB NOT NULL
);
CREATE UNIQUE INDEX calls_by_order ON calls (session, ord);
CREATE INDEX calls_in_time ON calls (session, at, ord) WHERE own;
CREATE INDEX calls_by_time ON calls (at) WHERE own;

-- Each file that a call read, wrote or deleted. A path that a shell would expand is a `pattern`.
CREATE TABLE touches (
    session TEXT, ord INTEGER, path TEXT, how TEXT, inferred INTEGER NOT NULL, pattern INTEGER NOT NULL,
    done INTEGER NOT NULL, added INTEGER, removed INTEGER, at REAL, machine TEXT,
    PRIMARY KEY (session, ord, path, how)
) WITHOUT ROWID;
-- It has every column, so that a file's totals are read from one place.
CREATE INDEX touches_by_path ON touches (path, machine, done, at, pattern, inferred, added, removed);
CREATE INDEX touches_by_pattern ON touches (path) WHERE pattern;
CREATE INDEX touches_changing ON touches (at, inferred) WHERE how != 'read' AND done AND NOT pattern;

-- Running totals for each path, so that finding files by name does not visit their calls.
CREATE TABLE paths (
    path TEXT, machine TEXT, changes INTEGER NOT NULL, reads INTEGER NOT NULL, PRIMARY KEY (path, machine)
) WITHOUT ROWID;
CREATE TRIGGER touch_added AFTER INSERT ON touches WHEN new.done AND NOT new.pattern BEGIN
    INSERT INTO paths VALUES (new.path, coalesce(new.machine, ''), new.how != 'read', new.how = 'read')
    ON CONFLICT (path, machine) DO UPDATE SET changes = changes + excluded.changes, reads = reads + excluded.reads;
END;
CREATE TRIGGER touch_removed AFTER DELETE ON touches WHEN old.done AND NOT old.pattern BEGIN
    UPDATE paths SET changes = changes - (old.how != 'read'), reads = reads - (old.how = 'read')
    WHERE (path, machine) = (old.path, coalesce(old.machine, ''));
    DELETE FROM paths WHERE (path, changes, reads) = (old.path, 0, 0);
END;

-- The fingerprints of the secrets in each block.
CREATE TABLE secrets (
    session TEXT, ord INTEGER, shape INTEGER NOT NULL, length INTEGER NOT NULL, digest INTEGER,
    PRIMARY KEY (session, ord, digest)
) WITHOUT ROWID;

-- The calls that read a new secret or moved one. Replaying them tells where each secret is.
CREATE TABLE secret_moves (session TEXT, ord INTEGER, at REAL NOT NULL, PRIMARY KEY (session, ord)) WITHOUT ROWID;

-- Each version of a request gets a new `serial`, by which the ledger finds what it has not recorded yet.
-- `logged` is the agent's own figure in dollars. No list price changes with the context's size within one `bracket`.
CREATE TABLE usage (
    serial INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT, request TEXT, position INTEGER NOT NULL,
    copied INTEGER NOT NULL, at REAL NOT NULL, model TEXT NOT NULL, tier TEXT NOT NULL, bracket INTEGER NOT NULL,
    input INTEGER, output INTEGER, cache_read INTEGER, cache_write INTEGER, cache_write_1h INTEGER, logged REAL,
    UNIQUE (session, request)
);
CREATE INDEX usage_in_order ON usage (session, position);
CREATE INDEX usage_copied ON usage (session) WHERE copied;

-- Tells this index from the one that it replaced, whose serials meant other rows.
CREATE TABLE identity (id TEXT NOT NULL);
INSERT INTO identity VALUES (hex(randomblob(8)));

-- Running totals of a session's own requests that have the same price per token. `at` is the start of a day.
CREATE TABLE usage_totals (
    session TEXT, at INTEGER, model TEXT, tier TEXT, bracket INTEGER, is_logged INTEGER, requests INTEGER,
    input INTEGER, output INTEGER, cache_read INTEGER, cache_write INTEGER, cache_write_1h INTEGER, logged REAL,
    PRIMARY KEY (session, at, model, tier, bracket, is_logged)
) WITHOUT ROWID;
CREATE TRIGGER usage_added AFTER INSERT ON usage WHEN NOT new.copied BEGIN
    INSERT INTO usage_totals VALUES (
        new.session, CAST(new.at AS INTEGER) / 86400 * 86400, new.model, new.tier, new.bracket, new.logged NOT NULL, 1,
        new.input, new.output, new.cache_read, new.cache_write, new.cache_write_1h, new.logged
    ) ON CONFLICT (session, at, model, tier, bracket, is_logged) DO UPDATE SET
        requests = requests + 1, input = input + new.input, output = output + new.output,
        cache_read = cache_read + new.cache_read, cache_write = cache_write + new.cache_write,
        cache_write_1h = cache_write_1h + new.cache_write_1h, logged = logged + new.logged;
END;
CREATE TRIGGER usage_removed AFTER DELETE ON usage WHEN NOT old.copied BEGIN
    UPDATE usage_totals SET
        requests = requests - 1, input = input - old.input, output = output - old.output,
        cache_read = cache_read - old.cache_read, cache_write = cache_write - old.cache_write,
        cache_write_1h = cache_write_1h - old.cache_write_1h, logged = logged - old.logged
    WHERE (session, at, model, tier, bracket, is_logged)
        = (old.session, CAST(old.at AS INTEGER) / 86400 * 86400, old.model, old.tier, old.bracket, old.logged NOT NULL);
END;

-- Bad lines, which have no kind, and records of unknown kinds, which have no message.
CREATE TABLE skipped (
    session TEXT, kind TEXT, file INTEGER, offset INTEGER, line INTEGER, length INTEGER, message TEXT
);
CREATE INDEX skipped_in_order ON skipped (session, kind, file, offset);

-- Keys by which a sub-agent's log can be matched with the call that started it.
CREATE TABLE links (session TEXT, key TEXT, block TEXT, UNIQUE (session, key, block));

-- Turns at which a fork's copy may begin. A session's `opening` is its first.
-- One is `shared` once it is an opening and a second session has it, so that a new line need not look at the others.
CREATE TABLE anchors (session TEXT, anchor TEXT, shared INTEGER, PRIMARY KEY (session, anchor)) WITHOUT ROWID;
CREATE INDEX anchors_by_key ON anchors (anchor);
CREATE INDEX anchors_shared ON anchors (session) WHERE shared;

CREATE TABLE hits (
    session TEXT, at REAL, ord INTEGER, rank INTEGER, block TEXT NOT NULL, rule TEXT NOT NULL,
    severity TEXT NOT NULL, cause TEXT NOT NULL, data BLOB NOT NULL
);
CREATE UNIQUE INDEX hits_in_time ON hits (session, at, ord, rank);
CREATE INDEX hits_in_order ON hits (session, ord);
CREATE INDEX hits_by_time ON hits (at);
CREATE INDEX hits_by_severity ON hits (severity, at);
CREATE INDEX hits_by_rule ON hits (rule, session, block);
CREATE INDEX hits_by_cause ON hits (session, cause, at, ord);

-- The hits of each cause: their number, and the place of the newest.
CREATE TABLE hit_groups (
    session TEXT, cause TEXT, rule TEXT NOT NULL, severity TEXT NOT NULL, hits INTEGER NOT NULL,
    at REAL, ord INTEGER, rank INTEGER, PRIMARY KEY (session, cause)
) WITHOUT ROWID;
CREATE INDEX hit_groups_in_time ON hit_groups (session, at);
CREATE INDEX hit_groups_by_time ON hit_groups (at);
CREATE INDEX hit_groups_by_severity ON hit_groups (severity, at);
CREATE TRIGGER hit_grouped AFTER INSERT ON hits BEGIN
    INSERT INTO hit_groups (session, cause, rule, severity, hits) VALUES (new.session, new.cause, new.rule, new.severity, 1)
    ON CONFLICT (session, cause) DO UPDATE SET hits = hits + 1;
    UPDATE hit_groups SET (at, ord, rank) = (new.at, new.ord, new.rank)
    WHERE (session, cause) = (new.session, new.cause) AND (at IS NULL OR (at, ord) < (new.at, new.ord));
END;
CREATE TRIGGER hit_ungrouped AFTER DELETE ON hits BEGIN
    DELETE FROM hit_groups WHERE (session, cause, hits) = (old.session, old.cause, 1);
    UPDATE hit_groups SET hits = hits - 1, (at, ord, rank) = (
        SELECT at, ord, rank FROM hits WHERE (session, cause) = (old.session, old.cause) ORDER BY at DESC, ord DESC LIMIT 1
    ) WHERE (session, cause) = (old.session, old.cause);
END;

-- Running totals of the hits, so that counting a session's hits does not visit them.
CREATE TABLE hit_totals (
    session TEXT, rule TEXT, severity TEXT, hits INTEGER NOT NULL, ord_sum INTEGER NOT NULL,
    PRIMARY KEY (session, rule, severity)
) WITHOUT ROWID;
CREATE TRIGGER hit_added AFTER INSERT ON hits BEGIN
    INSERT INTO hit_totals VALUES (new.session, new.rule, new.severity, 1, new.ord)
    ON CONFLICT (session, rule, severity) DO UPDATE SET hits = hits + 1, ord_sum = ord_sum + new.ord;
END;
CREATE TRIGGER hit_removed AFTER DELETE ON hits BEGIN
    UPDATE hit_totals SET hits = hits - 1, ord_sum = ord_sum - old.ord
    WHERE (session, rule, severity) = (old.session, old.rule, old.severity);
    DELETE FROM hit_totals WHERE (session, rule, severity, hits) = (old.session, old.rule, old.severity, 0);
END;

-- The digest of the rules and settings that found the hits.
CREATE TABLE rules (digest TEXT NOT NULL);
INSERT INTO rules VALUES ('');
-- Why some of a session's hits may be missing.
CREATE TABLE incomplete (session TEXT, reason TEXT, PRIMARY KEY (session, reason)) WITHOUT ROWID;

-- Work that is still to be done: calls to check against the rules, and owners whose sub-agents are to be linked.
CREATE TABLE unchecked (session TEXT PRIMARY KEY, since REAL NOT NULL, until REAL NOT NULL) WITHOUT ROWID;
CREATE TABLE unlinked (owner TEXT PRIMARY KEY) WITHOUT ROWID;

-- A copy of the user's dismissals, for queries.
CREATE TABLE dismissed (session TEXT, block TEXT, rule TEXT, PRIMARY KEY (session, block, rule)) WITHOUT ROWID;
-- Copies of the user's read marks, and of the time of the first start. The index's own age stands in until then.
CREATE TABLE read_marks (session TEXT PRIMARY KEY, block TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE watching (since REAL NOT NULL);
INSERT INTO watching VALUES (strftime('%s', 'now'));

-- The status that each session's latest hook event gave it, while this viewer has been running.
CREATE TABLE hook_reports (session TEXT PRIMARY KEY, status TEXT NOT NULL, said BLOB NOT NULL) WITHOUT ROWID;
