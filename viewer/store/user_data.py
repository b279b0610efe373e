"""`personal.sqlite`: what users create, such as dismissals and read marks.

Unlike an index it cannot be rebuilt, so it is shared by all indexes, migrated in place and never replaced.
"""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from viewer.errors import InputError
from viewer.model.ids import digest
from viewer.store.table import IN_LIST, listed

# SQL statements that are applied in one transaction.
Migration = Sequence[str]

# A file's format, stored as its `user_version`, is the number of these that it has had. Only ever append to the list.
# Older viewers refuse a file of a newer format, also while they share a state folder with this one.
MIGRATIONS: Sequence[Migration] = (
    ["CREATE TABLE dismissals (session TEXT, block TEXT, rule TEXT, time TEXT, PRIMARY KEY (session, block, rule))"],
    [
        "CREATE TABLE read_marks (session TEXT PRIMARY KEY, block TEXT NOT NULL, time REAL NOT NULL)",
        # `root` is the digest of a watched path.
        "CREATE TABLE first_starts (root TEXT PRIMARY KEY, time REAL NOT NULL)",
        # `hook_data.py` uses the rest.
        "CREATE TABLE decisions (call TEXT, agent TEXT, session TEXT, block TEXT, exact INTEGER, fingerprint TEXT,"
        " called REAL, outcome TEXT, rule TEXT, message TEXT, time REAL, PRIMARY KEY (call, outcome))",
        "CREATE INDEX decisions_by_session ON decisions (session, called)",
        "CREATE INDEX checks_by_agent ON decisions (agent, called) WHERE outcome = 'checked'",
        "CREATE TABLE contexts (session TEXT PRIMARY KEY, time REAL NOT NULL, text TEXT NOT NULL)",
        "CREATE TABLE paired_keys (hash TEXT PRIMARY KEY, time REAL NOT NULL)",
    ],
)

# An older turn counts as read, so its mark is deleted.
READ_MARKS_LAST = timedelta(days=7)

# How long to wait for another connection's lock. The indexer reads between log lines, so it tries again later instead.
_READ_WAIT_S, _WRITE_WAIT_S = 0.5, 5.0


class Dismissal(NamedTuple):
    session: str
    block: str
    rule: str


class ReadMark(NamedTuple):
    """The user has read the session's turn whose last reply or call is this block."""

    session: str
    block: str


class UserData:
    """Every method raises `InputError` if the file cannot be used."""

    def __init__(self, state_dir: Path, migrations: Sequence[Migration] = MIGRATIONS) -> None:
        self.path = state_dir / "personal.sqlite"
        self._migrations = migrations

    def dismissals(self) -> list[Dismissal]:
        if not self.path.exists():
            return []
        with self._transaction(write=False) as db:
            return [Dismissal(**row) for row in db.execute("SELECT session, block, rule FROM dismissals")]

    def dismiss(self, *hits: Dismissal) -> None:
        """They get the same time, by which `restore` finds them again."""
        now = datetime.now(UTC).isoformat()
        with self._transaction(write=True) as db:
            query = "INSERT OR IGNORE INTO dismissals (session, block, rule, time) VALUES (?, ?, ?, ?)"
            db.executemany(query, [(*hit, now) for hit in hits])

    def restore(self, hit: Dismissal, *, with_repeats: bool = False) -> None:
        """`with_repeats` also restores the hits that were dismissed together with it."""
        one = "session = :session AND block = :block AND rule = :rule"
        together = f"(session, rule, time) = (SELECT session, rule, time FROM dismissals WHERE {one})"
        with self._transaction(write=True) as db:
            db.execute(f"DELETE FROM dismissals WHERE {together if with_repeats else one}", hit._asdict())

    def read_marks(self) -> list[ReadMark]:
        with self._transaction(write=False) as db:
            return [ReadMark(**row) for row in db.execute("SELECT session, block FROM read_marks")]

    def mark_read(self, marks: Sequence[ReadMark]) -> None:
        now = time.time()
        with self._transaction(write=True) as db:
            db.execute("DELETE FROM read_marks WHERE time < ?", [now - READ_MARKS_LAST.total_seconds()])
            db.executemany("REPLACE INTO read_marks VALUES (?, ?, ?)", [(*mark, now) for mark in marks])

    def first_start(self, roots: Sequence[str]) -> float:
        """When a viewer first watched any of these paths. For one that is new, the present time is stored."""
        keys, now = {digest(root) for root in roots}, time.time()
        with self._transaction(write=False) as db:
            known = dict(db.execute(f"SELECT root, time FROM first_starts WHERE root {IN_LIST}", [listed(keys)]))
        if new := keys - known.keys():
            with self._transaction(write=True) as db:
                db.executemany("INSERT OR IGNORE INTO first_starts VALUES (?, ?)", [(key, now) for key in new])
        return float(min([now, *known.values()]))

    @contextmanager
    def _transaction(self, *, write: bool) -> Iterator[sqlite3.Connection]:
        """A transaction on the file, which is first created or migrated if need be."""
        begin, wait = ("BEGIN IMMEDIATE", _WRITE_WAIT_S) if write else ("BEGIN", _READ_WAIT_S)
        try:
            self._create_file()
            with closing(sqlite3.connect(self.path, timeout=wait, isolation_level=None)) as db, db:
                db.row_factory = sqlite3.Row
                db.execute(begin)
                while self._format(db) < len(self._migrations):
                    db.rollback()
                    self._apply_next_migration(db)
                    db.execute(begin)
                yield db
        except (OSError, sqlite3.Error) as error:
            raise InputError(f"{self.path} cannot be used ({error}), and is left as it is") from None

    def _create_file(self) -> None:
        """Only the user can read it. The state folder may have been deleted since the viewer started."""
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # An existing file must not be opened here: closing it would release this process's SQLite locks on it.
        with suppress(FileExistsError):
            self.path.touch(mode=0o600, exist_ok=False)

    def _apply_next_migration(self, db: sqlite3.Connection) -> None:
        db.execute("BEGIN IMMEDIATE")
        # The format is read again under the write lock, because another viewer may have migrated the file meanwhile.
        if (applied := self._format(db)) < len(self._migrations):
            for statement in self._migrations[applied]:
                db.execute(statement)
            db.execute(f"PRAGMA user_version = {applied + 1}")
        db.commit()

    def _format(self, db: sqlite3.Connection) -> int:
        version: int = db.execute("PRAGMA user_version").fetchone()["user_version"]
        if not 0 <= version <= len(self._migrations):
            raise InputError(f"{self.path} was written by a newer version of the viewer, and is left as it is")
        return version
