"""Logs that are rows of an SQLite database. A row's place has its stream's number as `line` and its key as `offset`."""

import errno
import sqlite3
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from msgspec import Struct, convert, to_builtins

from viewer.agents.adapter import Rewritten, RowStream
from viewer.agents.records import Record, first_object
from viewer.follow.database import WAL_SUFFIX, contents_of, query, wait_until_visible
from viewer.model.blocks import Place
from viewer.model.sessions import Skipped
from viewer.sources.reader import Feed, FileCursor, Progress, Reader, ReadRequest, Unavailable

T = TypeVar("T")

# Counted against the budget for each row, so that a run of empty rows ends a batch too.
_ROW_OVERHEAD_BYTES = 32


class _Position(Struct):
    # By stream name: the key of the last row that was read.
    last_keys: dict[str, int]
    # The stamps of the database and its write-ahead log, once all their rows have been read.
    finished_at: list[int]
    # The name of a key column that held something other than an integer.
    bad_key: str = ""


@dataclass
class _Rows:
    """The result of one query for new rows."""

    found: list[tuple[Place, bytes]] = field(default_factory=list)
    used_bytes: int = 0
    more: bool = False
    # Whether the last row that was read earlier has been deleted.
    shrunk: bool = False
    bad_key: str = ""


class SqliteReader(Reader):
    def read(self, request: ReadRequest, feed: Feed) -> Progress:
        stamp, wal = request.stamps[self.path], request.stamps.get(self.path + WAL_SUFFIX)
        cursor = self.cursor = self.cursor or FileCursor(self.path, stamp, 0, to_builtins(_Position({}, [])))
        if cursor.stamp.inode != stamp.inode:
            raise Rewritten
        position, stamps = convert(cursor.position, _Position), contents_of(stamp) + contents_of(wal)
        size, rows = stamp.size + (wal.size if wal else 0), _Rows()
        if position.finished_at != stamps:
            wait_until_visible(self.path, stamp, wal)
            # The rows are parsed after the connection has closed, to hold the database's locks as briefly as possible.
            rows = self._query(partial(self._rows_after, position.last_keys, request.budget_bytes))
        if rows.shrunk:
            raise Rewritten
        for place, data in rows.found:
            name = self._streams[place.line - 1].name
            position.last_keys[name] = place.offset
            feed(_parsed(name, place, data))
        position.finished_at, position.bad_key = [] if rows.more else stamps, position.bad_key or rows.bad_key
        read_bytes = min(size, cursor.read_bytes + rows.used_bytes) if rows.more else size
        self.cursor = FileCursor(self.path, stamp, read_bytes, to_builtins(position))
        if position.bad_key and not rows.more:
            raise OSError(errno.EINVAL, f"a row's {position.bad_key} is not a whole number")
        return Progress(rows.used_bytes, min(0.99, read_bytes / max(1, size)) if rows.more else 1.0)

    def raw(self, place: Place) -> Iterator[bytes]:
        if 1 <= place.line <= len(self._streams):
            stream = self._streams[place.line - 1]
            select = f"SELECT CAST({stream.record} AS BLOB) {_rows_of(stream)} AND {stream.key} = ?"
            if row := self._query(lambda db: db.execute(select, [place.offset]).fetchone()):
                yield row[0] or b""

    def lines(self, start: Place, width: int) -> Iterator[tuple[Place, bytes]]:
        raise Unavailable("That file is a database, and has no lines. Each block's raw view shows its row.")

    @property
    def _streams(self) -> tuple[RowStream, ...]:
        assert self.adapter.database
        return self.adapter.database.streams

    def _query(self, run: Callable[[sqlite3.Connection], T]) -> T:
        return query(self.path, dict.fromkeys(stream.table for stream in self._streams), run)

    def _rows_after(self, last_keys: dict[str, int], budget_bytes: int, db: sqlite3.Connection) -> _Rows:
        rows = _Rows()
        for number, stream in enumerate(self._streams, 1):
            last = last_keys.get(stream.name, -1)
            (highest,) = db.execute(f"SELECT coalesce(max({stream.key}), -1) {_rows_of(stream)}").fetchone()
            rows.shrunk |= isinstance(highest, int) and highest < last
            select = f"SELECT {stream.key}, coalesce(CAST({stream.record} AS BLOB), x'') {_rows_of(stream)}"
            for key, data in db.execute(f"{select} AND {stream.key} > ? ORDER BY {stream.key}", [last]):
                if not isinstance(key, int):
                    rows.bad_key = stream.key
                elif rows.found and rows.used_bytes >= budget_bytes:
                    rows.more = True
                    return rows
                else:
                    rows.found.append((Place(self.file, number, key, len(data)), data))
                    rows.used_bytes += len(data) + _ROW_OVERHEAD_BYTES
        return rows


def _rows_of(stream: RowStream) -> str:
    return f"FROM {stream.table} WHERE ({stream.where})"


def _parsed(stream: str, place: Place, data: bytes) -> Record | Skipped:
    try:
        return Record(first_object(data.strip())[0], place)
    except ValueError as error:
        return Skipped(place, message=f"{stream} row {place.offset}: {error}")
