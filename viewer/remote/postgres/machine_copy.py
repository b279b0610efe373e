"""Brings one machine's mirror up to date with the database.

No cursor is stored. What the mirror holds of a file says where to go on, so the two cannot disagree after a crash.
"""

import heapq
import time
from collections.abc import Callable
from typing import NamedTuple
from uuid import UUID

from viewer.remote.databases import database_at
from viewer.remote.inventory import Held, record
from viewer.remote.machines import Machines
from viewer.remote.messages import CHANGES, BadMessage, Delete, Status, decode, plain_path
from viewer.remote.mirror import Mirror, OutOfStep
from viewer.remote.postgres.reader import FileRow, Reader
from viewer.remote.postgres.schema import position_of

# A file that was written this recently is live.
_LIVE_S = 60


class Priority(NamedTuple):
    """The lowest is copied first. Live files take turns, so that none waits long. The others follow, newest first."""

    is_old: bool
    order: float

    @classmethod
    def of(cls, file: FileRow) -> "Priority":
        return cls(True, file.age_s - time.monotonic()) if file.age_s > _LIVE_S else cls(False, time.monotonic())


class MachineCopy:
    """Its methods raise `OSError` or `sqlite3.Error` if the mirror cannot be written. Make a new one then."""

    def __init__(
        self, machine: UUID, mirror: Mirror, reader: Reader, machines: Machines, is_wanted: Callable[[FileRow], bool]
    ) -> None:
        self._machine, self._reader, self._machines, self._is_wanted = machine, reader, machines, is_wanted
        self.mirror, self._inventory = mirror, mirror.inventory()
        # By path: the number of the last change that was applied. One before the file's id was to an earlier file.
        self._applied: dict[str, int] = {}
        # The files that are behind, by id, and a heap of their ids.
        self._behind: dict[int, FileRow] = {}
        self._queue: list[tuple[Priority, int]] = []
        # Paths to delete. They wait for the queue, so that a log that was moved is never missing.
        self._unwanted: set[str] = set()
        self._restarted: set[tuple[int, int]] = set()

    @property
    def priority(self) -> Priority | None:
        """That of the next file to copy. None if the mirror is up to date."""
        while self._queue and self._queue[0][1] not in self._behind:
            heapq.heappop(self._queue)
        return self._queue[0][0] if self._queue else None

    def compare_all(self) -> None:
        self._behind, self._queue, self._unwanted = {}, [], set(self._inventory)
        self.compare(after=-1)

    def compare(self, after: int) -> None:
        """Look at the files that have a change with a higher number."""
        for file in self._reader.files(self._machine, after):
            if self._is_wanted(file):
                self._unwanted.discard(file.path)
                if not self._has(file):
                    self._behind[file.id] = file
                    heapq.heappush(self._queue, (Priority.of(file), file.id))
        self._delete_unwanted()

    def copy_next(self) -> None:
        """Copy a part of the first file that is behind."""
        if self.priority is None:
            return
        file = self._behind[heapq.heappop(self._queue)[1]]
        try:
            is_done = self._copy_part(file)
        except OutOfStep as error:
            is_done = self._start_over(file, error)
        except BadMessage as error:
            # One file that cannot be stored must not hold back the others.
            self._machines.refused(self.mirror.folder.machine, str(error))
            is_done = True
        if is_done:
            del self._behind[file.id]
            self._delete_unwanted()
        else:
            heapq.heappush(self._queue, (Priority.of(file), file.id))

    def _has(self, file: FileRow) -> bool:
        if file.path in self._applied:
            return self._applied[file.path] >= file.head
        held = self._inventory.get(file.path)
        state = file.generation, file.size, file.checksum, file.stamp
        return bool(held and held.stamp and state == (held.generation, held.size, held.checksum, held.stamp))

    def _copy_part(self, file: FileRow) -> bool:
        if self._applied.get(file.path, 0) < file.id:
            self._applied[file.path] = self._starting_point(file, self._inventory.get(file.path))
        changes = self._reader.changes(self._machine, file.id, self._applied[file.path])
        for number, message in changes:
            change = decode(message, CHANGES)
            if isinstance(change, Status | Delete) or change.path != file.path:
                raise BadMessage("a message that does not belong to its file")
            self._machines.apply(self.mirror, change)
            record(self._inventory, change)
            self._applied[file.path] = number
        return not changes or self._applied[file.path] >= file.head

    def _starting_point(self, file: FileRow, held: Held | None) -> int:
        if held is None:
            return 0
        if number := self._reader.number_at(self._machine, file.id, position_of(held)):
            return number
        # A mirror skips the bytes that it has. But it would keep a later generation, or rows that are gone.
        is_ahead = (held.generation, held.size) > (file.generation, file.size)
        if is_ahead or database_at(plain_path(file.path)):
            self._delete(file.path)
        return 0

    def _start_over(self, file: FileRow, error: OutOfStep) -> bool:
        """The mirror may be at fault, so the file is copied anew, once. Returns whether to give up."""
        if (file.id, file.generation) in self._restarted:
            self._machines.refused(self.mirror.folder.machine, str(error))
            return True
        self._restarted.add((file.id, file.generation))
        self._delete(file.path)
        return False

    def _delete_unwanted(self) -> None:
        while self._unwanted and not self._behind:
            self._delete(self._unwanted.pop())

    def _delete(self, path: str) -> None:
        self._applied.pop(path, None)
        if held := self._inventory.pop(path, None):
            self._machines.apply(self.mirror, Delete(path=path, generation=held.generation))
