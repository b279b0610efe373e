"""What a mirror holds of each file, and the rows that wait for their snapshot. It can be rebuilt."""

import math
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

_FORMAT = 1
_SCHEMA = f"""
    PRAGMA journal_mode = WAL;
    -- `staged` is set while a new generation is still in its temporary file.
    CREATE TABLE files (
        path TEXT PRIMARY KEY, generation INTEGER NOT NULL, size INTEGER NOT NULL, checksum INTEGER NOT NULL,
        stamp TEXT NOT NULL, staged INTEGER NOT NULL, copy BLOB NOT NULL, first_seen REAL NOT NULL
    ) WITHOUT ROWID;
    CREATE INDEX files_by_copy ON files (copy);
    CREATE TABLE row_groups (
        path TEXT, name TEXT, number INTEGER, checksum INTEGER, PRIMARY KEY (path, name, number)
    ) WITHOUT ROWID;
    CREATE TABLE waiting_rows (path TEXT NOT NULL, message BLOB NOT NULL);
    PRAGMA user_version = {_FORMAT};
"""


class Entry(NamedTuple):
    generation: int
    size: int = 0
    checksum: int = 0
    stamp: str = ""
    staged: bool = False


class MirrorLedger:
    """Paths are those of the stream. Changes are committed by `with ledger.db:`."""

    def __init__(self, path: Path) -> None:
        """A ledger that is damaged or of another format is replaced."""
        self.db = sqlite3.connect(path, check_same_thread=False)
        if not self._is_usable():
            self.db.close()
            for suffix in ("", "-wal", "-shm"):
                Path(f"{path}{suffix}").unlink(missing_ok=True)
            self.db = sqlite3.connect(path, check_same_thread=False)
            self.db.executescript(_SCHEMA)
        self.db.executescript("PRAGMA synchronous = NORMAL; PRAGMA cache_size = -256;")

    def entries(self) -> dict[str, Entry]:
        rows = self.db.execute(f"SELECT path, {', '.join(Entry._fields)} FROM files")
        return {path: Entry(*fields) for path, *fields in rows}

    def save(self, path: str, entry: Entry, copy: bytes) -> None:
        self.db.execute(
            "INSERT INTO files VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)"
            " ON CONFLICT DO UPDATE SET (generation, size, checksum, stamp, staged) = (?2, ?3, ?4, ?5, ?6)",
            [path, *entry, copy, time.time()],
        )

    def remove(self, path: str) -> None:
        self.db.execute("DELETE FROM files WHERE path = ?", [path])
        self.clear_rows(path)

    def clear_rows(self, path: str) -> None:
        self.db.execute("DELETE FROM row_groups WHERE path = ?", [path])
        self.clear_waiting(path)

    def groups(self) -> Iterator[tuple[str, str, int, int | None]]:
        """The path, table, number and checksum of each group of rows."""
        return self.db.execute("SELECT path, name, number, checksum FROM row_groups")

    def save_group(self, path: str, table: str, number: int, checksum: int | None) -> None:
        self.db.execute("REPLACE INTO row_groups VALUES (?, ?, ?, ?)", [path, table, number, checksum])

    def remove_group(self, path: str, table: str, number: int) -> None:
        self.db.execute("DELETE FROM row_groups WHERE (path, name, number) = (?, ?, ?)", [path, table, number])

    def add_waiting(self, path: str, message: bytes) -> None:
        self.db.execute("INSERT INTO waiting_rows VALUES (?, ?)", [path, message])

    def waiting(self, path: str) -> Iterator[bytes]:
        return (row[0] for row in self.db.execute("SELECT message FROM waiting_rows WHERE path = ?", [path]))

    def clear_waiting(self, path: str) -> None:
        self.db.execute("DELETE FROM waiting_rows WHERE path = ?", [path])

    def _is_usable(self) -> bool:
        try:
            checks = [self.db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("user_version", "quick_check")]
        except sqlite3.DatabaseError:
            return False
        return checks == [_FORMAT, "ok"]


def first_seen(ledger: Path, copy: bytes) -> float:
    """When a mirror first got a file, by our clock. Any process may ask."""
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"{ledger.as_uri()}?mode=ro", uri=True)) as db:
        for (seen,) in db.execute("SELECT first_seen FROM files WHERE copy = ?", [copy]):
            return float(seen)
    return math.inf
