"""An index's files: their place, their lock, and when they are rebuilt or deleted. An index is only a cache."""

import logging
import os
import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

import filelock

from viewer.errors import InputError
from viewer.follow.files import stamp_of
from viewer.model.ids import digest
from viewer.store import search_index
from viewer.store.connections import (
    FORMAT,
    SCHEMA,
    Readers,
    connect,
    error_code,
    format_of,
    open_reader,
    search_index_path,
)

# The index of another set of paths is deleted when no viewer has used it for this long.
UNUSED_S = 30 * 86400

log = logging.getLogger(__name__)


class InUse(InputError):
    pass


class Index(Readers):
    """The index of one set of roots, locked until `close`. Its owner decides who gets the one writing connection."""

    def __init__(self, state_dir: Path, roots: Sequence[str]) -> None:
        super().__init__(path_for(state_dir, roots))
        self._lock = _lock_for(self.path)
        try:
            self._acquire()
            if not self._is_usable():
                self._create()
            os.utime(self.path)
        except (OSError, sqlite3.Error) as error:
            self._lock.release()
            raise InputError(f"cannot keep an index in {state_dir}: {getattr(error, 'strerror', error)}") from None
        self.inodes = inodes_of(self.path)
        _delete_unused(self.path.parent)

    def rebuild(self) -> None:
        """Replace it with an empty one. The writer must have been closed."""
        with self._idle_lock:
            self.disconnect()
            if not os.path.exists(self._lock.lock_file):
                self._lock.release()
                self._acquire()
            self._create()
            self.inodes = inodes_of(self.path)

    def close(self) -> None:
        self.disconnect()
        with suppress(OSError):
            os.utime(self.path)
        self._lock.release()

    def _acquire(self) -> None:
        state_dir = self.path.parent.parent
        state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.parent.mkdir(mode=0o700, exist_ok=True)
        try:
            self._lock.acquire(timeout=0)
        except filelock.Timeout:
            raise InUse(
                f"another viewer is already serving these paths with the state folder {state_dir}; "
                "use that one, or give this one another --state-dir"
            ) from None

    def _is_usable(self) -> bool:
        if None in inodes_of(self.path):
            return False
        try:
            with closing(open_reader(self.path)) as db:
                if usable := format_of(db) == format_of(db, "search") == FORMAT:
                    search_index.start_over_if_stale(db)
                return usable
        except (sqlite3.DatabaseError, UnicodeError) as error:
            # On a full or failing disk this index may be sound, and a new one could not be written either.
            if error_code(error) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
                raise
            log.warning("The index is damaged (%s) and will be rebuilt from the logs.", error)
            return False

    def _create(self) -> None:
        # The main file is deleted first and created last, so a crash cannot pair it with another's search index.
        _delete(self.path)
        schemas = {search_index_path(self.path): search_index.SCHEMA, self.path: SCHEMA.read_text(encoding="utf-8")}
        for path, schema in schemas.items():
            # SQLite gives its -wal and -shm files the mode of this one.
            path.touch(0o600)
            # Smaller pages leave a sixth of the file empty. Larger ones cost each new line, which rewrites a dozen.
            # An empty index is not worth waiting for the disk: if a crash damages it, it is made again.
            pragmas = "PRAGMA page_size = 8192; PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL;"
            with closing(connect(path, pragmas)) as db:
                db.executescript(f"BEGIN; {schema} PRAGMA user_version = {FORMAT}; COMMIT;")


def path_for(state_dir: Path, roots: Sequence[str]) -> Path:
    return state_dir / "indexes" / f"{digest(*sorted(roots))}.sqlite"


def inodes_of(path: Path) -> list[int | None]:
    """They tell whether the files were deleted or replaced, which an open connection does not notice."""
    return [stamp.inode if (stamp := stamp_of(str(file))) else None for file in (path, search_index_path(path))]


def _lock_for(path: Path) -> filelock.BaseFileLock:
    return filelock.FileLock(path.with_suffix(".lock"), mode=0o600, thread_local=False)


def _delete(path: Path) -> None:
    for file in (path, search_index_path(path)):
        for ending in ("", "-wal", "-shm"):
            Path(f"{file}{ending}").unlink(missing_ok=True)


def _delete_unused(folder: Path) -> None:
    """An index is named after its roots, so each change of the paths or of the agents' folders leaves one behind."""
    for path in folder.glob(f"{'[0-9a-f]' * 16}.sqlite"):
        # `filelock.Timeout`, which says that a viewer has the index open, is an OSError too.
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > UNUSED_S:
                with _lock_for(path).acquire(timeout=0):
                    _delete(path)
                path.with_suffix(".lock").unlink()
