-- Format 1. Teams' databases hold it, so never edit this file: add 2.sql. A message is one of `remote/messages.py`.
CREATE SCHEMA IF NOT EXISTS session_viewer;

CREATE TABLE session_viewer.machines (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    name text NOT NULL CHECK (name ~ '^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$' AND lower(name) <> 'local'),
    owner name NOT NULL DEFAULT current_user,
    -- The one process that may write, and the name of its host.
    sender uuid NOT NULL,
    host text NOT NULL CHECK (length(host) <= 255),
    -- Finished: `send --once` has sent everything. A sender that was killed stays 'running', and `seen` grows old.
    state text NOT NULL DEFAULT 'running' CHECK (state IN ('running', 'stopped', 'finished')),
    seen timestamptz NOT NULL DEFAULT now() CHECK (seen BETWEEN '2000-01-01' AND '3000-01-01'),
    -- In seconds, against the database's clock.
    clock_ahead bigint NOT NULL DEFAULT 0,
    -- The number of its latest change. Numbers are given out while this row is locked, so they commit in order.
    head bigint NOT NULL DEFAULT 0,
    -- Raised whenever rows of `files` are removed.
    removals bigint NOT NULL DEFAULT 0,
    -- Its latest `Status` message, and that change's number.
    status bytea CHECK (octet_length(status) <= 33554432),
    status_number bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 50);
CREATE UNIQUE INDEX machines_by_name ON session_viewer.machines (lower(name));

CREATE TABLE session_viewer.files (
    machine uuid REFERENCES session_viewer.machines ON DELETE CASCADE,
    -- The number of its first change, and of its latest.
    id bigint,
    head bigint NOT NULL,
    -- As in messages. It may be too long for an index.
    path text NOT NULL CHECK (length(path) <= 16384),
    -- What a log still has in common with itself after it was moved or compressed. Null for other files.
    identity text CHECK (length(identity) <= 255),
    -- As in `Held`.
    generation bigint NOT NULL CHECK (generation >= 0),
    size bigint NOT NULL CHECK (size >= 0),
    checksum bigint NOT NULL CHECK (checksum BETWEEN 0 AND 4294967295),
    stamp text NOT NULL CHECK (length(stamp) <= 8192),
    -- When it was last written, by the database's clock.
    modified timestamptz NOT NULL CHECK (modified BETWEEN '1900-01-01' AND '3000-01-01'),
    -- Its machine no longer sends it.
    deleted boolean NOT NULL DEFAULT false,
    PRIMARY KEY (machine, id)
);
CREATE INDEX files_by_head ON session_viewer.files (machine, head);
CREATE INDEX files_by_identity ON session_viewer.files (machine, identity);

CREATE TABLE session_viewer.changes (
    machine uuid,
    file bigint,
    number bigint,
    generation bigint NOT NULL,
    -- A digest of what a mirror holds of the file after this change, by which a viewer finds where to go on.
    position bigint,
    message bytea NOT NULL CHECK (octet_length(message) <= 33554432),
    PRIMARY KEY (machine, file, number),
    FOREIGN KEY (machine, file) REFERENCES session_viewer.files ON DELETE CASCADE
);
-- Messages are compressed already.
ALTER TABLE session_viewer.changes ALTER message SET STORAGE EXTERNAL;

-- For a file that is sent as rows: the checksum of each group of them, as in `Held`.
CREATE TABLE session_viewer.row_groups (
    machine uuid,
    file bigint,
    name text,
    number bigint,
    checksum bigint CHECK (checksum BETWEEN 0 AND 4294967295),
    PRIMARY KEY (machine, file, name, number),
    FOREIGN KEY (machine, file) REFERENCES session_viewer.files ON DELETE CASCADE
);

ALTER TABLE session_viewer.machines ENABLE ROW LEVEL SECURITY;
ALTER TABLE session_viewer.files ENABLE ROW LEVEL SECURITY;
ALTER TABLE session_viewer.changes ENABLE ROW LEVEL SECURITY;
ALTER TABLE session_viewer.row_groups ENABLE ROW LEVEL SECURITY;

-- A role may change only its own machines' rows. It may read the rows of every machine that it can see, so one more
-- policy on `machines` makes it a viewer.
CREATE POLICY own ON session_viewer.machines USING (owner = current_user);
CREATE POLICY own ON session_viewer.files
    USING ((SELECT owner FROM session_viewer.machines WHERE machines.id = files.machine) = current_user);
CREATE POLICY own ON session_viewer.changes
    USING ((SELECT owner FROM session_viewer.machines WHERE machines.id = changes.machine) = current_user);
CREATE POLICY own ON session_viewer.row_groups
    USING ((SELECT owner FROM session_viewer.machines WHERE machines.id = row_groups.machine) = current_user);
CREATE POLICY visible ON session_viewer.files FOR SELECT
    USING ((SELECT true FROM session_viewer.machines WHERE machines.id = files.machine));
CREATE POLICY visible ON session_viewer.changes FOR SELECT
    USING ((SELECT true FROM session_viewer.machines WHERE machines.id = changes.machine));

-- A view of a constant, so that no role can change it.
CREATE VIEW session_viewer.format AS SELECT 1 AS version;
