"""Connections to an index and to the search index beside it."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from viewer.errors import InputError
from viewer.store.store import Store

# The index's format. Raise it when the schema changes or an adapter reads the same log differently, and the index is
# rebuilt at the next start.
FORMAT = 5

SCHEMA = Path(__file__).with_name("schema.sql")
IDLE_READERS = 4
_PRAGMAS = "PRAGMA {0}.synchronous = NORMAL; PRAGMA {0}.journal_size_limit = 8000000;"
# Without it, REPLACE does not run the trigger that deletes a block's old body.
_TRIGGER_ON_REPLACE = "PRAGMA recursive_triggers = ON;"
# SQLite has no error code for these kinds of damage.
_OTHER_DAMAGE = (
    "Could not decode to UTF-8",
    "invalid fts5 file format",
    "vtable constructor",
    "unsupported file format",
)


class Readers:
    """A pool of connections to the index at `path`, for any thread."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._idle: list[sqlite3.Connection] = []
        self._idle_lock = threading.RLock()

    @contextmanager
    def snapshot(self) -> Iterator[Store]:
        """All that is read inside sees the index as it was at one moment."""
        with self.connection() as store:
            store.db.execute("BEGIN")
            yield store

    @contextmanager
    def connection(self) -> Iterator[Store]:
        with self._idle_lock:
            idle = self._idle
            db = idle.pop() if idle else open_reader(self.path)
        try:
            yield Store(db)
        finally:
            with self._idle_lock:
                db.rollback()
                if idle is self._idle and len(idle) < IDLE_READERS:
                    idle.append(db)
                else:
                    db.close()

    def disconnect(self) -> None:
        """Close the idle connections now, and those in use when they are returned."""
        with self._idle_lock:
            for db in self._idle:
                db.close()
            self._idle = []


@contextmanager
def open_shared(path: Path) -> Iterator[Store]:
    """One connection to an index that another process owns."""
    with closing(open_reader(path)) as db:
        if format_of(db) != FORMAT:
            raise InputError(f"another version of the viewer is using the index {path}")
        yield Store(db)


def open_reader(path: Path) -> sqlite3.Connection:
    with ExitStack() as on_error:
        db = on_error.enter_context(closing(connect(path)))
        db.execute("ATTACH CAST(? AS TEXT) AS search", [os.fsencode(search_index_path(path))])
        db.executescript(_PRAGMAS.format("search"))
        on_error.pop_all()
    return db


def open_writer(path: Path) -> Store:
    """It has no search index attached, because its transactions would then lock that file too."""
    # Each WAL checkpoint waits for the disk, so few large ones cost less than many small ones.
    return Store(connect(path, f"PRAGMA cache_size = -6000; PRAGMA wal_autocheckpoint = 3000; {_TRIGGER_ON_REPLACE}"))


def temporary_store() -> Store:
    """An index with no search index, which leaves no file behind even if the process is killed."""
    db = sqlite3.connect("", isolation_level=None)
    db.row_factory = sqlite3.Row
    db.executescript(_TRIGGER_ON_REPLACE + SCHEMA.read_text(encoding="utf-8"))
    return Store(db)


def connect(path: Path, script: str = "") -> sqlite3.Connection:
    with ExitStack() as on_error:
        db = on_error.enter_context(closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False)))
        db.row_factory = sqlite3.Row
        db.executescript(f"{_PRAGMAS.format('main')} PRAGMA temp_store = MEMORY; {script}")
        on_error.pop_all()
    return db


def search_index_path(path: Path) -> Path:
    return path.with_suffix(".words.sqlite")


def format_of(db: sqlite3.Connection, schema: str = "main") -> int:
    return int(db.execute(f"PRAGMA {schema}.user_version").fetchone()["user_version"])


def is_damage(error: Exception) -> bool:
    if isinstance(error, sqlite3.OperationalError) and str(error).startswith(_OTHER_DAMAGE):
        return True
    return error_code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def error_code(error: Exception) -> int:
    """SQLite's primary result code, or 0."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
