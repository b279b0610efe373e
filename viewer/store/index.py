"""The index file: its place, its lock and its connections. It is a cache, and is made anew when in doubt."""

import logging
import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import filelock

from viewer.errors import InputError
from viewer.follow.files import stamp_of
from viewer.model.ids import digest
from viewer.store import search_index
from viewer.store.store import Store
from viewer.version import __version__

# Raise this when the schema changes or an adapter reads the same log differently.
FORMAT = 4

_VERSION = int(digest(__version__, str(FORMAT))[:7], 16)
_SCHEMA = Path(__file__).with_name("schema.sql")
_TRIGGER_ON_REPLACE = "PRAGMA recursive_triggers = ON"
# SQLite gives these no code of their own.
_OTHER_DAMAGE = (
    "Could not decode to UTF-8",
    "invalid fts5 file format",
    "vtable constructor",
    "unsupported file format",
)

log = logging.getLogger(__name__)


def is_damage(error: Exception) -> bool:
    if isinstance(error, sqlite3.OperationalError) and str(error).startswith(_OTHER_DAMAGE):
        return True
    return _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def temporary_store() -> Store:
    """An index that leaves nothing behind."""
    db = _connect("")
    db.execute(_TRIGGER_ON_REPLACE)
    db.executescript(_SCHEMA.read_text(encoding="utf-8"))
    return Store(db)


class InUse(InputError):
    pass


def path_for(state_dir: Path, roots: Sequence[str]) -> Path:
    return state_dir / "indexes" / f"{digest(*sorted(roots))}.sqlite"


@contextmanager
def open_shared(path: Path) -> Iterator[Store]:
    """A connection to an index, and its search index, for a process that does not hold the lock."""
    with closing(_reader(path)) as db:
        if db.execute("PRAGMA user_version").fetchone()[0] != _VERSION:
            raise InputError(f"another version of the viewer is using the index {path}")
        yield Store(db)


class Index:
    """One for each set of roots. `writer` belongs to one thread at a time; any thread may take a snapshot."""

    def __init__(self, state_dir: Path, roots: Sequence[str]) -> None:
        self.path = path_for(state_dir, roots)
        self._lock = filelock.FileLock(self.path.with_suffix(".lock"), mode=0o600, thread_local=False)
        self._files = [str(self.path), str(_words_path(self.path))]
        self.is_new = not self.path.exists()
        self._idle: list[sqlite3.Connection] = []
        self._guard = threading.Lock()
        try:
            self._make_folders()
            self._lock.acquire(timeout=0)
            self.writer = self._open()
            self._inodes = self._inodes_now()
        except filelock.Timeout:
            raise InUse(
                f"another viewer is already serving these paths with the state folder {state_dir}; "
                "use that one, or give this one another --state-dir"
            ) from None
        except (OSError, sqlite3.Error) as error:
            raise InputError(f"cannot keep an index in {state_dir}: {getattr(error, 'strerror', error)}") from None

    @contextmanager
    def snapshot(self) -> Iterator[Store]:
        """All that is read inside sees the index as it was at one moment."""
        with self.connection() as store:
            store.db.execute("BEGIN")
            yield store

    @contextmanager
    def connection(self) -> Iterator[Store]:
        with self._guard:
            idle = self._idle
            db = idle.pop() if idle else _reader(self.path)
        try:
            yield Store(db)
        finally:
            with self._guard:
                db.rollback()
                if idle is self._idle and len(idle) < 4:
                    idle.append(db)
                else:
                    db.close()

    def is_in_place(self) -> bool:
        """The writer would go on with a file that was deleted, and no new reader would see it."""
        return self._inodes_now() == self._inodes

    def rebuild(self) -> None:
        with self._guard:
            self._disconnect()
            self._make_folders()
            self.writer = self._create()
            self._inodes = self._inodes_now()

    def close(self) -> None:
        with self._guard:
            self._disconnect()
        self._lock.release()

    def _make_folders(self) -> None:
        self.path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.parent.mkdir(mode=0o700, exist_ok=True)

    def _inodes_now(self) -> list[int | None]:
        return [stamp.inode if (stamp := stamp_of(path)) else None for path in self._files]

    def _disconnect(self) -> None:
        for db in [*self._idle, self.writer.db]:
            db.close()
        self._idle = []

    def _open(self) -> Store:
        if self.path.exists() and _words_path(self.path).exists():
            try:
                with closing(_reader(self.path)) as db:
                    versions = {db.execute(f"PRAGMA {one}.user_version").fetchone()[0] for one in ("main", "search")}
                    if versions == {_VERSION}:
                        search_index.start_over_if_stale(db)
                        return open_writer(self.path)
            except (sqlite3.DatabaseError, UnicodeError) as error:
                # A new one could not be written either, and this one may be sound.
                if _code(error) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
                    raise
                log.warning("The index is damaged (%s) and will be rebuilt from the logs.", error)
        return self._create()

    def _create(self) -> Store:
        # The main file goes first and is made last, so that a sound one never has another's words beside it.
        self.path.unlink(missing_ok=True)
        for path, schema in (
            (_words_path(self.path), search_index.SCHEMA),
            (self.path, _SCHEMA.read_text(encoding="utf-8")),
        ):
            for ending in ("", "-wal", "-shm"):
                Path(f"{path}{ending}").unlink(missing_ok=True)
            # SQLite gives its other files the mode of this one.
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
            with closing(_connect(path)) as db:
                # A new line changes a dozen pages, and each is written whole.
                db.execute("PRAGMA page_size = 4096")
                db.execute("PRAGMA journal_mode = WAL")
                db.executescript(f"BEGIN; {schema} PRAGMA user_version = {_VERSION}; COMMIT;")
        return open_writer(self.path)


def _words_path(path: Path) -> Path:
    return path.with_suffix(".words.sqlite")


def open_writer(path: Path, checkpoint_pages: int = 6000) -> Store:
    """For the holder of the lock, or a process that it waits for."""
    db = _connect(path)
    # Each checkpoint waits for the disk. Rare ones cost less in all, and frequent ones hold up a line less.
    db.executescript(f"PRAGMA cache_size = -6000; PRAGMA wal_autocheckpoint = {checkpoint_pages};")
    db.execute(_TRIGGER_ON_REPLACE)
    return Store(db)


def _reader(path: Path) -> sqlite3.Connection:
    """The writer's connection has no search index attached, as its transactions would lock that too."""
    db = _connect(path)
    try:
        db.execute("ATTACH CAST(? AS TEXT) AS search", [os.fsencode(_words_path(path))])
        db.executescript("PRAGMA search.synchronous = NORMAL; PRAGMA search.journal_size_limit = 8000000;")
    except sqlite3.Error:
        db.close()
        raise
    return db


def _connect(path: Path | str) -> sqlite3.Connection:
    db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    db.row_factory = sqlite3.Row
    try:
        db.executescript(
            "PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 8000000; PRAGMA temp_store = MEMORY;"
            if path
            else ""
        )
    except sqlite3.Error:
        db.close()
        raise
    return db
