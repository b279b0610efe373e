"""Applies one machine's changes to its folder in `mirrors/`. The machine is untrusted, and chooses no path outside."""

import errno
import os
import shutil
import time
import zlib
from contextlib import ExitStack, suppress
from pathlib import Path

import filelock

from viewer.agents.recognition import container_of
from viewer.follow.files import scan, stamp_of
from viewer.follow.mirrors import MirrorFolder
from viewer.follow.tail import checksum_of, open_plain
from viewer.model.ids import digest
from viewer.remote import mirror_database
from viewer.remote.databases import database_at, main_file
from viewer.remote.inventory import Held, Inventory
from viewer.remote.messages import (
    CHANGES,
    Append,
    BadMessage,
    Delete,
    FileChange,
    Rows,
    Snapshot,
    decode,
    encode,
    plain_path,
    wire_path,
)
from viewer.store.mirror_ledger import Entry, MirrorLedger

# No machine may fill the disk beyond this.
FREE_BYTES = 256 * 1024 * 1024
# A file that was written this recently keeps the time of our own write, since changing that would look like an edit.
_RECENT_NS = 2 * 10**9
_BAD_PATH = (errno.ENAMETOOLONG, errno.EEXIST, errno.ENOTDIR, errno.EISDIR, errno.EILSEQ, errno.EINVAL)


class OutOfStep(Exception):
    """A change does not follow from what the mirror has. Open the mirror again, and go on from its inventory."""


class Mirror:
    """One thread at a time may use it. It stays right if the process is killed at any point.

    A change that was applied before is harmless, so a transport may repeat the stream from any earlier point.
    """

    def __init__(self, folder: MirrorFolder) -> None:
        """Raises `OSError` or `sqlite3.Error`, as do the methods."""
        self.folder, self._staging = folder, Path(folder.path, "staging")
        for private in (*reversed(Path(folder.path).parents[:3]), Path(folder.path), self._staging):
            private.mkdir(mode=0o700, parents=True, exist_ok=True)
        with ExitStack() as on_error:
            try:
                on_error.enter_context(filelock.FileLock(Path(folder.path, "lock"), timeout=0, thread_local=False))
            except filelock.Timeout:
                raise OSError(errno.EBUSY, "another viewer with the same state folder is following it") from None
            self._ledger = MirrorLedger(folder.ledger)
            on_error.callback(self._ledger.db.close)
            self._entries = self._ledger.entries()
            with self._ledger.db:
                self._reconcile()
            self.close = on_error.pop_all().close

    def inventory(self) -> Inventory:
        held = {
            path: Held(generation=entry.generation, size=entry.size, checksum=entry.checksum, stamp=entry.stamp)
            for path, entry in self._entries.items()
        }
        for path, table, group, checksum in self._ledger.groups():
            held[path].groups.setdefault(table, {})[group] = checksum
        return held

    def apply(self, change: FileChange) -> str | None:
        """Returns the path of the copy, if a reader would now find it changed. Raises `BadMessage` or `OutOfStep`."""
        copy = self._copy_of(change.path)
        if not isinstance(change, Delete) and shutil.disk_usage(self._staging).free < FREE_BYTES:
            raise OSError(errno.ENOSPC, f"less than {FREE_BYTES // 2**20} MB of the disk is free")
        with self._ledger.db:
            if isinstance(change, Delete):
                changed = self._delete(change, copy)
            elif isinstance(change, Append):
                changed = self._append(change, copy)
            else:
                changed = self._change_rows(change, copy)
        return copy if changed else None

    def _append(self, change: Append, copy: str) -> bool:
        # Letter case is ignored, as the file system may ignore it.
        if database_at(main_file(copy.lower())) or container_of(copy):
            raise BadMessage("a database as a file, and not as rows")
        entry = self._entries.get(change.path)
        if entry is None or entry.generation < change.generation:
            entry = Entry(change.generation, staged=True)
        end = change.offset + len(change.data)
        if entry.generation > change.generation or end < entry.size:
            return False
        new = change.data[entry.size - change.offset :]
        if change.offset > entry.size or zlib.crc32(new, entry.checksum) != change.checksum:
            raise OutOfStep(f"bytes that do not continue {plain_path(change.path)!r}")
        target = self._staged(change.path) if entry.staged else copy
        with open(target, "wb" if entry.staged and not entry.size else "r+b", opener=open_plain) as file:
            file.seek(entry.size)
            file.write(new)
        self._finish(change, entry._replace(size=end, checksum=change.checksum), copy)
        return bool(change.stamp) or not entry.staged

    def _change_rows(self, change: Rows | Snapshot, copy: str) -> bool:
        if (database := database_at(copy)) is None:
            raise BadMessage("rows for a file that is no agent's database")
        mirror_database.check(database, change)
        entry = self._entries.get(change.path)
        if entry is None or entry.generation != change.generation:
            entry = Entry(change.generation, staged=True)
            self._ledger.clear_rows(change.path)
            Path(self._staged(change.path)).unlink(missing_ok=True)
        if isinstance(change, Rows):
            self._ledger.add_waiting(change.path, encode(change))
            if change.present:
                self._ledger.save_group(change.path, change.table, change.group, change.checksum)
            else:
                self._ledger.remove_group(change.path, change.table, change.group)
            self._save(change.path, entry._replace(stamp=""))
            return False
        waiting = (decode(message, CHANGES) for message in self._ledger.waiting(change.path))
        target = self._staged(change.path) if entry.staged else copy
        if not (entry.staged or stamp_of(copy)):
            raise OutOfStep("rows for a database whose copy is gone")
        mirror_database.write(target, database, (rows for rows in waiting if isinstance(rows, Rows)), change)
        self._ledger.clear_waiting(change.path)
        self._finish(change, entry, copy)
        return True

    def _finish(self, change: Append | Snapshot, entry: Entry, copy: str) -> None:
        """Give a file that is complete its time and, if it is a new generation, its place."""
        if change.stamp:
            written = self._staged(change.path) if entry.staged else copy
            modified_ns = max(0, change.modified_ns - self.folder.clock_ahead() * 10**9)
            if time.time_ns() - modified_ns > _RECENT_NS:
                os.utime(written, ns=(modified_ns, modified_ns))
            if entry.staged:
                # From here on, `_reconcile` knows which generation the file in place is.
                self._save(change.path, entry._replace(stamp=""))
                self._ledger.db.commit()
                _move(written, copy, change.path)
        self._save(change.path, entry._replace(stamp=change.stamp, staged=entry.staged and not change.stamp))

    def _delete(self, change: Delete, copy: str) -> bool:
        entry = self._entries.get(change.path)
        if entry is None or entry.generation != change.generation:
            return False
        for path in (copy, self._staged(change.path)):
            if stamp_of(path):
                os.remove(path)
        with suppress(OSError):
            # This stops at the machine's folder at the latest, which holds the ledger.
            os.removedirs(os.path.dirname(copy))
        self._remove(change.path)
        return True

    def _reconcile(self) -> None:
        """Make the ledger agree with the files, of which a killed process may have written more than it recorded."""
        found = {wire_path(self.folder.original_of(main_file(copy))) for copy in scan([self.folder.files]).files}
        for path in found | self._entries.keys():
            entry, copy = self._entries.get(path, Entry(0)), self._copy_of(path)
            is_database, staged = database_at(copy), stamp_of(self._staged(path))
            if entry.staged and not (staged or (is_database and any(self._ledger.waiting(path)))):
                self._save(path, entry := entry._replace(staged=False))
            if is_database and entry.staged:
                continue
            if (stamp := staged if entry.staged else stamp_of(copy)) is None:
                self._remove(path)
            elif path not in self._entries or not (is_database or stamp.size == entry.size):
                with open(self._staged(path) if entry.staged else copy, "rb", opener=open_plain) as file:
                    size, checksum = (0, 0) if is_database else (stamp.size, checksum_of(file, stamp.size) or 0)
                self._save(path, entry._replace(size=size, checksum=checksum, stamp=""))

    def _copy_of(self, path: str) -> str:
        if (copy := self.folder.copy_of(plain_path(path))) is None:
            raise BadMessage(f"a path that cannot be stored here ({path[:200]!r})")
        return copy

    def _staged(self, path: str) -> str:
        return str(self._staging / digest(path))

    def _save(self, path: str, entry: Entry) -> None:
        self._ledger.save(path, entry, os.fsencode(plain_path(path)))
        self._entries[path] = entry

    def _remove(self, path: str) -> None:
        self._ledger.remove(path)
        self._entries.pop(path, None)


def _move(staged: str, copy: str, path: str) -> None:
    try:
        os.makedirs(os.path.dirname(copy), exist_ok=True)
        os.replace(staged, copy)
    except OSError as error:
        if error.errno not in _BAD_PATH:
            raise
        raise BadMessage(f"a path that cannot be stored here ({path[:200]!r}: {error.strerror})") from None
