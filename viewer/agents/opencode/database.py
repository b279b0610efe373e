"""OpenCode's SQLite database: which of its columns may be read, and which sessions have changed."""

import errno
import fnmatch
import heapq
import os
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from viewer.agents.container import Container, Records, Version
from viewer.agents.opencode import records
from viewer.agents.records import embedded, integer, text
from viewer.follow.database import WAL_SUFFIX, contents_of, query, wait_until_visible
from viewer.follow.files import Stamp, stamp_of

T = TypeVar("T")

NAME = "opencode*.db"
# SQLite refuses to read any other table or column. The database also holds access tokens and the secrets of shares.
_REQUIRED = {
    "session": ("id", "parent_id", "directory", "title", "revert", "time_created", "time_updated"),
    "message": ("id", "session_id", "time_created", "time_updated", "data"),
    "part": ("id", "message_id", "session_id", "time_updated", "data"),
}
_OPTIONAL = {"event": ("aggregate_id", "seq", "type", "data"), "session_message": ("session_id", "type")}
COLUMNS = _REQUIRED | _OPTIONAL
# The tables whose new rows show that a session has changed, each with the column that names the session.
_GROWING = {"message": "session_id", "part": "session_id", "event": "aggregate_id"}
# Older versions write no events, and an update in place adds no row. So at each change the ends of this many of the
# latest sessions are compared too.
_LATEST_SESSIONS = 16
# A length tells apart two writes in one millisecond. It takes reading the row, so it is compared for few of them.
_ENDS = (
    "SELECT time_updated, length(data) FROM message WHERE session_id = ? ORDER BY time_created DESC LIMIT 2",
    "SELECT time_updated, length(data) FROM part WHERE session_id = ? ORDER BY rowid DESC LIMIT 1",
    "SELECT time_updated, 0 FROM part WHERE session_id = ? ORDER BY rowid DESC LIMIT 8",
)
_COUNTS = "SELECT count(*), (SELECT count(*) FROM part WHERE session_id = ?1) FROM message WHERE session_id = ?1"
_DATA = "coalesce(CAST(data AS BLOB), x'')"


def configured_path() -> str | None:
    """`OPENCODE_DB` is a path, or a name in the data folder."""
    name = os.environ.get("OPENCODE_DB")
    return os.path.realpath(os.path.join(data_folder(), name)) if name else None


def data_folder() -> str:
    return os.path.join(os.path.expanduser(os.environ.get("XDG_DATA_HOME") or "~/.local/share"), "opencode")


@dataclass
class _Listing:
    """What the last look at a database found."""

    inode: int = 0
    # The stamps of the database and its write-ahead log, without what reading them can alter.
    contents: list[int] = field(default_factory=list)
    stamps: dict[str, Stamp] = field(default_factory=dict)
    # The time of each session's row, and the highest rowid of each growing table.
    times: dict[Any, Any] = field(default_factory=dict)
    last_rows: dict[str, int] = field(default_factory=dict)
    latest: list[str] = field(default_factory=list)


class SessionDatabase(Container):
    def __init__(self, path: str) -> None:
        super().__init__(path)
        self._listing = _Listing()

    @staticmethod
    def holding(file: str) -> str | None:
        path = file.removesuffix(WAL_SUFFIX)
        return path if SessionDatabase.is_at(path) else None

    @staticmethod
    def is_at(path: str) -> bool:
        name = os.path.basename(path)
        is_configured = name == os.path.basename(os.environ.get("OPENCODE_DB", "")) and path == configured_path()
        return is_configured or fnmatch.fnmatchcase(name.lower(), NAME)

    @property
    def polled(self) -> tuple[str, ...]:
        return self.path, self.path + WAL_SUFFIX

    def changes(self, files: Mapping[str, Stamp | None]) -> dict[str, Stamp | None]:
        old, (database, wal) = self._listing, map(stamp_of, self.polled)
        if database is None:
            self._listing = _Listing()
            return dict.fromkeys(old.stamps)
        if (contents := contents_of(database) + contents_of(wal)) == old.contents:
            return {}
        wait_until_visible(self.path, database, wal)
        known = old if old.inode == database.inode else _Listing()
        written_ns = max(database.modified_ns, wal.modified_ns if wal else 0)
        times, last_rows, found = query(self.path, COLUMNS, lambda db: _Tables(db).changed(known, written_ns))
        if known is not old:
            found = dict.fromkeys(old.stamps) | found
        stamps = old.stamps
        for session, stamp in found.items():
            stamps.pop(session, None)
            if stamp:
                stamps[session] = stamp
        latest = heapq.nlargest(_LATEST_SESSIONS, filter(found.get, found), lambda one: stamps[one].modified_ns)
        self._listing = _Listing(database.inode, contents, stamps, times, last_rows, latest)
        return found

    def read(self, session: str, run: Callable[[Records], T]) -> T:
        return query(self.path, COLUMNS, lambda db: run(_SessionRows(_Tables(db), session)))


class _Tables:
    """One snapshot of the database."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        found = {table: {row[1].decode() for row in db.execute(f"PRAGMA table_info({table})")} for table in COLUMNS}
        self.usable = {table for table, columns in COLUMNS.items() if found[table].issuperset(columns)}
        for table in (table for table in _REQUIRED if table not in self.usable):
            column = next(name for name in COLUMNS[table] if name not in found[table])
            lacking = f"column {table}.{column}" if found[table] else f"table {table}"
            raise OSError(errno.EINVAL, f"its schema is not a known one of OpenCode: it has no {lacking}")

    def changed(
        self, known: _Listing, written_ns: int
    ) -> tuple[dict[Any, Any], dict[str, int], dict[str, Stamp | None]]:
        """The new `times` and `last_rows`, and the stamps of the sessions that may have changed."""
        times, last_rows = dict(self.db.execute("SELECT id, time_updated FROM session")), {}
        named = {key for key, _ in times.items() ^ known.times.items()} if times != known.times else set()
        for table in self.usable.intersection(_GROWING):
            (last_rows[table],) = self.db.execute(f"SELECT coalesce(max(rowid), 0) FROM {table}").fetchone()
            if known.times:
                select = f"SELECT {_GROWING[table]} FROM {table} WHERE rowid > ?"
                named.update(key for (key,) in self.db.execute(select, [known.last_rows.get(table, 0)]))
        # Ids are in the order of time, as the rows on disk are.
        sessions = sorted({*known.latest, *filter(None, map(_text, named))})
        return times, last_rows, {session: self._stamp(session, written_ns) for session in sessions}

    def session_row(self, session: str) -> tuple[Any, ...] | None:
        select = f"SELECT {', '.join(COLUMNS['session'])} FROM session WHERE id = ?"
        row: tuple[Any, ...] | None = self.db.execute(select, [session]).fetchone()
        return row

    def optional(self, table: str, select: str, session: str) -> list[Any]:
        """The first column of a query of a table that not all versions have."""
        return [row[0] for row in self.db.execute(select, [session])] if table in self.usable else []

    def _stamp(self, session: str, written_ns: int) -> Stamp | None:
        if (row := self.session_row(session)) is None:
            return None
        counts = self.db.execute(_COUNTS, [session]).fetchone()
        ends = [row for select in _ENDS for row in self.db.execute(select, [session])]
        event = self.optional("event", "SELECT max(seq) FROM event WHERE aggregate_id = ?", session)
        modified_ms = max(integer(time) or 0 for time in (row[-1], *(time for time, _ in ends)))
        modified_ns = min(modified_ms * 10**6, written_ns)
        size = (1 + sum(counts)) * records.PIECE_BYTES
        return Stamp(records.checksum([row, counts, ends, event]), size, modified_ns, modified_ns)


class _SessionRows:
    def __init__(self, tables: _Tables, session: str) -> None:
        self._tables, self._db, self._session = tables, tables.db, session

    def versions(self) -> list[Version]:
        parts: dict[bytes, list[Any]] = defaultdict(list)
        select = "SELECT message_id, time_updated FROM part WHERE session_id = ? ORDER BY rowid"
        for message, time in self._db.execute(select, [self._session]):
            parts[message].append(time)
        select = "SELECT id, time_updated FROM message WHERE session_id = ? ORDER BY time_created, id"
        rows = self._db.execute(select, [self._session]).fetchall()
        return records.versions_of(
            [(_text(key), len(parts[key]), [time, parts[key]]) for key, time in rows], self.fetch
        )

    def fetch(self, key: str) -> bytes:
        if key == records.SESSION_KEY:
            return self._description
        message = self._db.execute(f"SELECT {_DATA} FROM message WHERE id = ?", [key]).fetchone()
        parts = self._db.execute(f"SELECT id, {_DATA} FROM part WHERE message_id = ? ORDER BY id", [key])
        return records.message_record(key, message[0] if message else b"", [(_text(one), data) for one, data in parts])

    @cached_property
    def _description(self) -> bytes:
        if (row := self._tables.session_row(self._session)) is None:
            raise FileNotFoundError(errno.ENOENT, "the session is no longer in the database")
        _, parent, directory, title, revert = map(_text, row[:5])
        select = "SELECT data FROM event WHERE aggregate_id = ? AND type = 'message.removed.1'"
        removed = [embedded(_text(data)) for data in self._tables.optional("event", select, self._session)]
        select = (
            "SELECT 1 FROM session_message WHERE session_id = ?1 AND type IN ('user', 'assistant')"
            " AND NOT EXISTS (SELECT 1 FROM message WHERE session_id = ?1) LIMIT 1"
        )
        return records.session_record(
            {"id": self._session, "parentID": parent, "directory": directory, "title": title}
            | {"created": integer(row[5]), "revert": records.revert_of(embedded(revert))}
            | {"removed": sorted(text(event.get("messageID")) for event in removed)}
            | {"newerFormat": bool(self._tables.optional("session_message", select, self._session))}
        )


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else ""
