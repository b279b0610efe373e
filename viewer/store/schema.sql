-- What each file under the roots turned out to be, so that a restart opens only changed files.
CREATE TABLE files (path BLOB PRIMARY KEY, entry TEXT NOT NULL) WITHOUT ROWID;

-- `signature` describes the files as they were when the source was last read to its end.
CREATE TABLE sources (key TEXT PRIMARY KEY, signature TEXT NOT NULL, checkpoint TEXT NOT NULL);

CREATE TABLE memos (source TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (source, key)) WITHOUT ROWID;

-- `judged` is the digest of the rules and settings that the session's hits were found with.
CREATE TABLE sessions (
    id TEXT PRIMARY KEY, source TEXT NOT NULL, owner TEXT, parent TEXT, opening TEXT,
    logged_status TEXT NOT NULL, words TEXT NOT NULL, updated REAL NOT NULL, judged TEXT NOT NULL, data TEXT NOT NULL
);
CREATE INDEX sessions_by_source ON sessions (source);
CREATE INDEX sessions_by_owner ON sessions (owner) WHERE owner IS NOT NULL;
CREATE INDEX sessions_by_parent ON sessions (parent) WHERE parent IS NOT NULL;
CREATE INDEX sessions_by_opening ON sessions (opening) WHERE opening IS NOT NULL;
CREATE INDEX sessions_by_status ON sessions (logged_status, updated);
CREATE INDEX sessions_by_activity ON sessions (updated, id);

-- What processes say of their sessions. It is found anew at each start.
CREATE TABLE presence (session TEXT PRIMARY KEY, alive INTEGER NOT NULL, said TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE blocks (
    session TEXT, id TEXT, ord INTEGER NOT NULL, changed INTEGER NOT NULL, copied INTEGER, note TEXT, at REAL,
    facets TEXT NOT NULL, body TEXT NOT NULL
);
CREATE UNIQUE INDEX blocks_by_id ON blocks (session, id);
CREATE INDEX blocks_in_order ON blocks (session, ord);
CREATE INDEX blocks_noted ON blocks (session, note, ord) WHERE note IS NOT NULL;
CREATE INDEX blocks_by_change ON blocks (session, changed);

-- The part of a call that the history and the rules read. Its arguments are stored only here.
-- `facts` is a JSON array, because one column is read several times faster than twelve.
CREATE TABLE calls (
    session TEXT, ord INTEGER, at REAL NOT NULL, own INTEGER NOT NULL, tool TEXT NOT NULL,
    has_target INTEGER NOT NULL, facts TEXT NOT NULL, args TEXT NOT NULL
);
CREATE UNIQUE INDEX calls_by_order ON calls (session, ord);
CREATE INDEX calls_in_time ON calls (session, at, ord) WHERE own;
CREATE INDEX calls_by_time ON calls (at) WHERE own;

CREATE TABLE usage (
    session TEXT, request TEXT, position INTEGER NOT NULL, at REAL, model TEXT,
    input INTEGER, output INTEGER, cache_read INTEGER, cache_write INTEGER, cache_write_1h INTEGER,
    copied INTEGER NOT NULL,
    PRIMARY KEY (session, request)
) WITHOUT ROWID;
CREATE INDEX usage_in_order ON usage (session, position);

-- Bad lines, which have no kind, and records of unknown kinds, which have no message.
CREATE TABLE skipped (
    session TEXT, kind TEXT, file INTEGER, offset INTEGER, line INTEGER, length INTEGER, message TEXT
);
CREATE INDEX skipped_in_order ON skipped (session, kind, file, offset);

CREATE TABLE links (session TEXT, key TEXT, block TEXT, UNIQUE (session, key, block));

-- Turns at which a fork's copy may begin. A session's `opening` is its first.
CREATE TABLE anchors (session TEXT, anchor TEXT, PRIMARY KEY (session, anchor)) WITHOUT ROWID;
CREATE INDEX anchors_by_key ON anchors (anchor);

CREATE TABLE hits (
    session TEXT, at REAL, ord INTEGER, rank INTEGER, block TEXT NOT NULL, rule TEXT NOT NULL,
    severity TEXT NOT NULL, data TEXT NOT NULL
);
CREATE UNIQUE INDEX hits_in_time ON hits (session, at, ord, rank);
CREATE INDEX hits_by_time ON hits (at);
CREATE INDEX hits_by_rule ON hits (rule, session, block);

-- A copy of the user's dismissals, for queries.
CREATE TABLE dismissed (session TEXT, block TEXT, rule TEXT, PRIMARY KEY (session, block, rule)) WITHOUT ROWID;
