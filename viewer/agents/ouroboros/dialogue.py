"""The newest generation keeps its chat in SQLite. The rows are the JSON that the files used to hold."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from viewer.agents.adapter import Rewritten
from viewer.agents.records import Record, first_object
from viewer.model.blocks import Place
from viewer.model.sessions import Skipped

_STREAMS = ("chat", "progress")
_WAL_MODE = 2


def rows_after(path: str, file: int, read: dict[str, int]) -> Iterator[Record | Skipped]:
    """`read` holds each stream's last sequence number, and is kept up to date."""
    unnumbered = False
    with _opened(path) as db:
        for line, stream in enumerate(_STREAMS, 1):
            (last,) = db.execute("SELECT coalesce(max(seq), -1) FROM dialogue WHERE stream = ?", [stream]).fetchone()
            if isinstance(last, int) and last < read.get(stream, -1):
                raise Rewritten
            query = "SELECT seq, CAST(body AS BLOB) FROM dialogue WHERE stream = ? AND seq > ? ORDER BY seq"
            for number, body in db.execute(query, [stream, read.get(stream, -1)]):
                if not isinstance(number, int):
                    unnumbered = True
                    continue
                # A row's place is its stream and its number.
                read[stream], place = number, Place(file, line, number, len(body or b""))
                try:
                    yield Record(first_object((body or b"").strip())[0], place)
                except ValueError as error:
                    yield Skipped(place, message=f"{stream} row {number}: {error}")
    if unnumbered:
        raise _failure("a row's seq is not a whole number")


def row_at(path: str, place: Place) -> bytes:
    with _opened(path) as db:
        query = "SELECT CAST(body AS BLOB) FROM dialogue WHERE stream = ? AND seq = ?"
        row = db.execute(query, [_STREAMS[place.line != 1], place.offset]).fetchone()
        return bytes(row[0] or b"") if row else b""


@contextmanager
def _opened(path: str) -> Iterator[sqlite3.Connection]:
    with open(path, "rb") as file:
        # Even a reader would create the files of a write-ahead log that is not there, and this folder is not ours.
        at_rest = file.read(19)[-1:] == bytes([_WAL_MODE]) and not Path(f"{path}-wal").exists()
    try:
        address = f"{Path(path).as_uri()}?mode=ro{'&immutable=1' if at_rest else ''}"
        with closing(sqlite3.connect(address, uri=True, timeout=1)) as db:
            yield db
    except sqlite3.Error as error:
        # To the pipeline, an SQLite error would mean that the index is in trouble.
        raise _failure(str(error)) from None


def _failure(cause: str) -> OSError:
    """The session's note quotes `strerror`."""
    error = OSError(cause)
    error.strerror = cause
    return error
