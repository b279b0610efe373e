"""A file that holds the records of one member of a container, as Keep and the mirror store them."""

import errno
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing
from typing import NamedTuple, TypeVar

from viewer.agents.container import Records, Version
from viewer.follow.database import file_lock, query

T = TypeVar("T")

# This is a stored format. The record comes last, so that listing the versions does not read it.
_SCHEMA = """CREATE TABLE IF NOT EXISTS records (
    number INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, pieces INTEGER NOT NULL, checksum INTEGER NOT NULL,
    record BLOB NOT NULL
)"""
# A record's number is its rowid.
TABLE, COLUMNS = "records", ("key", "pieces", "checksum", "record")


class NumberedRecord(NamedTuple):
    # Its index among the session's records.
    number: int
    version: Version
    data: bytes


def read_copy(path: str, run: Callable[[Records], T]) -> T:
    return query(path, {TABLE: ("number", *COLUMNS)}, lambda db: run(_CopiedRecords(db)))


def write_copy(path: str, records: Iterable[NumberedRecord]) -> None:
    """Add or replace records in one transaction. The file is created if need be. Raises `OSError`."""
    rows = [(number, *version, data) for number, version, data in records]
    try:
        with file_lock, closing(sqlite3.connect(path)) as db, db:
            db.execute("BEGIN")
            db.execute(_SCHEMA)
            db.executemany("REPLACE INTO records VALUES (?, ?, ?, ?, ?)", rows)
    except sqlite3.Error as error:
        raise OSError(errno.EIO, str(error), path) from None


class _CopiedRecords:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def versions(self) -> list[Version]:
        # Another machine may have supplied any values.
        numbers = "CAST(coalesce(pieces, 0) AS INT), CAST(coalesce(checksum, 0) AS INT)"
        select = f"SELECT CAST(coalesce(key, '') AS TEXT), {numbers} FROM records ORDER BY rowid"
        return [Version(key.decode(errors="replace"), *rest) for key, *rest in self._db.execute(select)]

    def fetch(self, key: str) -> bytes:
        row = self._db.execute("SELECT CAST(record AS BLOB) FROM records WHERE key = ?", [key]).fetchone()
        return bytes(row[0] or b"") if row else b""
