"""An invented OpenCode database, written as OpenCode writes it, and its sessions as the older JSON files."""

import itertools
import json
import sqlite3
import time

from viewer.model.ids import session_id

SCHEMA = """
CREATE TABLE session (id TEXT PRIMARY KEY, parent_id, directory, title, share_url, revert, time_created, time_updated);
CREATE TABLE message (id TEXT PRIMARY KEY, session_id TEXT REFERENCES session ON DELETE CASCADE, time_created INT,
    time_updated INT, data TEXT);
CREATE TABLE part (id TEXT PRIMARY KEY, message_id TEXT REFERENCES message ON DELETE CASCADE, session_id TEXT,
    time_updated INT, data TEXT);
CREATE INDEX messages_in_order ON message (session_id, time_created, id);
CREATE INDEX parts_in_order ON part (message_id, id);
CREATE INDEX parts_of_session ON part (session_id);
CREATE TABLE account (access_token);
CREATE TABLE credential (value);
CREATE TABLE session_share (session_id, secret);
"""
EVENTS = """
CREATE TABLE event (aggregate_id TEXT, seq INT, type TEXT, data TEXT);
CREATE UNIQUE INDEX events_in_order ON event (aggregate_id, seq);
CREATE INDEX events_by_type ON event (aggregate_id, type, seq);
"""
TOKENS = {"input": 10, "output": 5, "reasoning": 2, "cache": {"read": 100, "write": 20}}


class Database:
    def __init__(self, folder, *, events=True, age_s=60):
        """Its clock starts `age_s` ago, and gains a millisecond at each write. Without `events` it is an older one."""
        folder.mkdir(parents=True, exist_ok=True)
        self.path, self.events, self.now = folder / "opencode.db", events, int((time.time() - age_s) * 1000)
        self.db = sqlite3.connect(self.path, isolation_level=None)
        self.db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; PRAGMA foreign_keys = ON;")
        self.db.executescript(SCHEMA + EVENTS * events)
        self._numbers = itertools.count(1)

    def tick(self):
        self.now += 1
        return self.now

    def new_id(self, prefix):
        return f"{prefix}_{next(self._numbers):09}"

    def session(self, title="New session - 2026-03-02T12:00:00.000Z", parent=None, directory="/work/shop"):
        row = [self.new_id("ses"), parent and parent.native, directory, title, None, None, self.tick(), self.now]
        self.db.execute("INSERT INTO session VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
        return Session(self, row[0])

    def write_files(self, storage):
        """Write all its sessions as OpenCode 1.1 did."""
        files = {}
        for key, parent, directory, title, url, _, created, _ in self.db.execute("SELECT * FROM session"):
            fields = {"parentID": parent, "directory": directory, "title": title, "share": {"url": url}}
            files[f"session/project/{key}"] = {"id": key, "time": {"created": created}} | fields
        for table, owner in (("message", "session_id"), ("part", "message_id")):
            for key, folder, data in self.db.execute(f"SELECT id, {owner}, data FROM {table}"):
                files[f"{table}/{folder}/{key}"] = {"id": key} | json.loads(data)
        for name, data in files.items():
            (path := storage / f"{name}.json").parent.mkdir(parents=True, exist_ok=True)
            if not path.exists() or json.loads(path.read_bytes()) != data:
                path.write_text(json.dumps(data, indent=2))
        for path in list(storage.rglob("*.json")):
            if path.relative_to(storage).with_suffix("").as_posix() not in files:
                path.unlink()

    def close(self):
        self.db.close()


class Session:
    def __init__(self, database, native):
        self.database, self.db, self.native, self.id = database, database.db, native, session_id("opencode", native)
        self.latest, self._events = None, itertools.count()

    def set(self, **columns):
        assignments = "".join(f"{name} = :{name}, " for name in columns)
        values = columns | {"now": self.database.tick(), "id": self.native}
        self.db.execute(f"UPDATE session SET {assignments}time_updated = :now WHERE id = :id", values)
        self._log("session.updated.1", {})

    def message(self, role, **fields):
        self.latest, now = self.database.new_id("msg"), self.database.tick()
        data = {"role": role, "time": {"created": now}} | fields
        row = [self.latest, self.native, data["time"]["created"], now, json.dumps(data)]
        self.db.execute("INSERT INTO message VALUES (?, ?, ?, ?, ?)", row)
        self._log("message.updated.1", {})
        return self.latest

    def part(self, type, message=None, **fields):
        key, data = self.database.new_id("prt"), json.dumps({"type": type} | fields)
        row = [key, message or self.latest, self.native, self.database.tick(), data]
        self.db.execute("INSERT INTO part VALUES (?, ?, ?, ?, ?)", row)
        self._log("message.part.updated.1", {})
        return key

    def update(self, key, **fields):
        """Merge the fields into a message or a part."""
        table = "message" if key.startswith("msg") else "part"
        change = f"UPDATE {table} SET data = json_patch(data, ?), time_updated = ? WHERE id = ?"
        self.db.execute(change, [json.dumps(fields), self.database.tick(), key])
        self._log("message.updated.1", {})

    def prompt(self, words):
        message = self.message("user")
        self.part("text", text=words)
        self.set()
        return message

    def begin(self, **fields):
        return self.message("assistant", modelID="claude-sonnet-4-5", **fields)

    def end(self, finish="stop", message=None, **fields):
        self.update(
            message or self.latest, finish=finish, tokens=TOKENS, time={"completed": self.database.tick()}, **fields
        )

    def say(self, words, **fields):
        self.begin(**fields)
        self.part("text", text=words)
        self.end()

    def call(self, tool, args, **state):
        state = {"status": "running", "input": args, "time": {"start": self.database.tick()}} | state
        return self.part("tool", tool=tool, callID=self.database.new_id("call"), state=state)

    def result(self, part, output="", **state):
        status = "error" if "error" in state else "completed"
        self.update(part, state={"status": status, "output": output, "time": {"end": self.database.tick()}} | state)

    def run(self, command, output="", code=0):
        self.begin()
        self.result(self.call("bash", {"command": command}), output, metadata={"exit": code})
        self.end("tool-calls")

    def undo(self, message):
        self.set(revert=json.dumps({"messageID": message}))

    def delete_from(self, message):
        rows = self.db.execute(
            "DELETE FROM message WHERE session_id = ? AND id >= ? RETURNING id", [self.native, message]
        )
        for (key,) in rows.fetchall():
            self._log("message.removed.1", {"messageID": key})
        self.set(revert=None)

    def fork(self):
        fork = self.database.session("A fork")
        select = "SELECT id, data FROM {} WHERE {} = ? ORDER BY id"
        for key, data in self.db.execute(select.format("message", "session_id"), [self.native]).fetchall():
            fork.message(**json.loads(data))
            for _, part in self.db.execute(select.format("part", "message_id"), [key]).fetchall():
                fork.part(**json.loads(part))
        return fork

    def delete(self):
        self.db.execute("DELETE FROM session WHERE id = ?", [self.native])

    def _log(self, type, data):
        if self.database.events:
            self.db.execute(
                "INSERT INTO event VALUES (?, ?, ?, ?)", [self.native, next(self._events), type, json.dumps(data)]
            )
