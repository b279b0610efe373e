"""Reading another program's SQLite database without writing to its folder. docs/agents.md lists the cases."""

import errno
import os
import shutil
import sqlite3
import struct
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TypeVar

from viewer.follow.files import Stamp, stamp_of
from viewer.follow.tail import open_plain

T = TypeVar("T")
# The tables that may be read, each with its readable columns, or with None for all of them.
Readable = Mapping[str, Collection[str] | None]

WAL_SUFFIX, _SHM_SUFFIX = "-wal", "-shm"
# Two writes closer together than this may leave a file with the same modification time.
_CLOCK_TICK_S = 0.01
_POLL_S, _TIMEOUT_S = 0.002, 2.0
# The errors that a writer causes while it opens, locks or closes the database.
_TRANSIENT = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PROTOCOL)

# The parts of SQLite's documented file formats that are read here.
_WAL_MODE_OFFSET, _WAL_MODE = 18, b"\x02"
_SHM_FRAME_COUNT = struct.Struct("=16xI")
_WAL_PAGE_SIZE_AND_SALT = struct.Struct(">8xI4x8s8x")
_FRAME_SALT = struct.Struct(">8x8s8x")

# Closing any descriptor of a file drops all of this process's locks on it, so threads take turns.
file_lock = threading.Lock()


class _Changed(Exception):
    """The files changed during a read that held no lock, so its result cannot be trusted."""


def query(path: str, tables: Readable, run: Callable[[sqlite3.Connection], T]) -> T:
    """Call `run` with a consistent snapshot in which only `tables` can be read. It may be called more than once.

    Raises `OSError` and never `sqlite3.Error`, which callers would take for damage to the index.
    """
    deadline = time.monotonic() + _TIMEOUT_S
    while True:
        try:
            with file_lock:
                return _attempt(path, partial(_run, tables, run))
        except (sqlite3.Error, _Changed) as error:
            transient = isinstance(error, _Changed) or getattr(error, "sqlite_errorcode", 0) & 0xFF in _TRANSIENT
            if not transient or time.monotonic() > deadline:
                raise OSError(errno.EIO, str(error)) from None
        time.sleep(_POLL_S)


def wait_until_visible(path: str, database: Stamp, wal: Stamp | None) -> None:
    """Wait until a query would see every commit that these stamps stand for.

    A writer appends to the write-ahead log, syncs it, and only then publishes the commit in shared memory. That last
    step changes no stamp, so a commit that is missed here would stay unread until the next one.
    """
    _wait_for_tick(max(database.modified_ns, wal.modified_ns if wal else 0))
    if wal is None:
        return
    # A crash or a rollback leaves frames that are never published. A further write will cause another read anyway.
    while (
        0 <= _age_s(wal.modified_ns) < _TIMEOUT_S
        and contents_of(stamp_of(path + WAL_SUFFIX)) == contents_of(wal)
        and _has_unpublished_frames(path)
    ):
        time.sleep(_POLL_S)


def contents_of(stamp: Stamp | None) -> list[int]:
    """A stamp without its change time, which SQLite alters merely by opening a write-ahead log as root."""
    return [stamp.inode, stamp.size, stamp.modified_ns] if stamp else []


def _attempt(path: str, run: Callable[[str, str], T]) -> T:
    """Choose the way of opening that creates no file beside the database.

    Do not use `vfs=unix-none`: on closing, it deletes a running writer's write-ahead log if that is empty.
    """
    with open(path, "rb", opener=open_plain) as file:
        database = Stamp.of(os.fstat(file.fileno()))
        wal_mode = file.read(_WAL_MODE_OFFSET + 1)[_WAL_MODE_OFFSET:] == _WAL_MODE
    wal = stamp_of(path + WAL_SUFFIX)
    if wal and wal.size and not stamp_of(path + _SHM_SUFFIX):
        return _if_unchanged({path: database, path + WAL_SUFFIX: wal}, partial(_run_on_copy, path, run))
    if wal_mode and not (wal and wal.size):
        return _if_unchanged({path: database}, partial(run, path, "immutable=1"))
    return run(path, "readonly_shm=1")


def _run_on_copy(path: str, run: Callable[[str, str], T]) -> T:
    """SQLite cannot read a write-ahead log without a -shm file, so let it create one in a temporary folder."""
    with tempfile.TemporaryDirectory() as folder:
        copy = os.path.join(folder, "copy")
        for suffix in (WAL_SUFFIX, ""):
            with open(path + suffix, "rb", opener=open_plain) as source, open(copy + suffix, "wb") as target:
                shutil.copyfileobj(source, target)
        return run(copy, "")


def _if_unchanged(stamps: dict[str, Stamp], read: Callable[[], T]) -> T:
    _wait_for_tick(max(stamp.modified_ns for stamp in stamps.values()))
    try:
        return read()
    finally:
        # This also replaces an error, which a half-written page may have caused.
        if any(contents_of(stamp_of(path)) != contents_of(stamp) for path, stamp in stamps.items()):
            raise _Changed("it kept changing while it was read")


def _run(tables: Readable, run: Callable[[sqlite3.Connection], T], path: str, option: str) -> T:
    def authorize(action: int, table: str | None, column: str | None, *_: str | None) -> int:
        columns = tables.get(table or "", ())
        # Counting rows reads a column with no name.
        allowed = columns is None or column in columns or (table in tables and column in ("", "ROWID"))
        return sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_READ and not allowed else sqlite3.SQLITE_OK

    # No busy timeout: after waiting for a writer to close, SQLite would create the write-ahead log again.
    with closing(sqlite3.connect(f"{Path(path).as_uri()}?mode=ro&{option}", uri=True, timeout=0)) as db:
        db.text_factory = bytes
        db.set_authorizer(authorize)
        db.execute("BEGIN")
        return run(db)


def _has_unpublished_frames(path: str) -> bool:
    """Whether the write-ahead log has a current frame after the last one that the shared memory counts."""
    try:
        with (
            file_lock,
            open(path + _SHM_SUFFIX, "rb", opener=open_plain) as shm,
            open(path + WAL_SUFFIX, "rb", opener=open_plain) as wal,
        ):
            (published,) = _SHM_FRAME_COUNT.unpack(shm.read(_SHM_FRAME_COUNT.size))
            page_size, salt = _WAL_PAGE_SIZE_AND_SALT.unpack(wal.read(_WAL_PAGE_SIZE_AND_SALT.size))
            wal.seek(published * (_FRAME_SALT.size + page_size), os.SEEK_CUR)
            return _FRAME_SALT.unpack(wal.read(_FRAME_SALT.size)) == (salt,)
    except (OSError, ValueError, struct.error):
        return False


def _wait_for_tick(modified_ns: int) -> None:
    """Wait until any further write would give a file a later modification time."""
    if 0 <= (age := _age_s(modified_ns)) < _CLOCK_TICK_S:
        time.sleep(_CLOCK_TICK_S - age)


def _age_s(modified_ns: int) -> float:
    return (time.time_ns() - modified_ns) / 1e9
