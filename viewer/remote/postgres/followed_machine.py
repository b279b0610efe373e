"""One machine of the database: keeps its mirror current, and reports its contact and status."""

import logging
import socket
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import PurePosixPath

import psycopg

from viewer.follow.mirrors import MirrorFolder, portable
from viewer.follow.tail import cause_of
from viewer.remote.machines import Machines
from viewer.remote.messages import CHANGES, BadMessage, Status, decode, plain_path
from viewer.remote.mirror import Mirror
from viewer.remote.postgres.machine_copy import MachineCopy, Priority
from viewer.remote.postgres.reader import FileRow, MachineRow, Reader

_RETRY_S = 10.0
# With a slice of the last days, files grow too old without any change. All are compared this often.
_COMPARE_ALL_EVERY_S = 3600.0
_ADVICE = "Its sessions are current again once `session-viewer send --database` runs there."

log = logging.getLogger(__name__)


class FollowedMachine:
    """It lasts for one connection to the database."""

    def __init__(self, folder: MirrorFolder, reader: Reader, machines: Machines, local_roots: Sequence[str]) -> None:
        self.folder, self._reader, self._machines = folder, reader, machines
        self._local_roots = [PurePosixPath(portable(root)) for root in local_roots]
        self._copy: MachineCopy | None = None
        # The latest row, and by how many seconds the database's clock was then ahead of ours.
        self._row: MachineRow | None = None
        self._database_ahead = 0.0
        self._compared_all_at = self._retry_at = 0.0
        self._status = Status()
        self._reported: Status | None = None

    @property
    def priority(self) -> Priority | None:
        return self._copy.priority if self._copy else None

    def update(self, row: MachineRow, database_ahead: float) -> None:
        if time.monotonic() < self._retry_at:
            return
        before, self._row, self._database_ahead = self._row, row, database_ahead
        is_due = time.monotonic() - self._compared_all_at > _COMPARE_ALL_EVERY_S
        is_changed = before is None or before._replace(now=row.now) != row
        with self._reporting_failures():
            if self._copy is None and (is_due or is_changed):
                mirror, before = Mirror(self.folder), None
                self._copy = MachineCopy(row.id, mirror, self._reader, self._machines, self._is_wanted)
            if self._copy:
                self._machines.set_clock(self._copy.mirror, row.clock_ahead + database_ahead)
                if before is None or before.removals != row.removals or is_due:
                    self._compared_all_at = time.monotonic()
                    self._copy.compare_all()
                elif before.head != row.head:
                    self._copy.compare(after=before.head)
                if before is None or before.status_number != row.status_number:
                    self._status = self._read_status(row)
                self._report()

    def copy_next(self) -> None:
        with self._reporting_failures():
            if self._copy:
                self._copy.copy_next()
                self._report()

    def close(self) -> None:
        if self._copy:
            self._copy.mirror.close()
        self._copy = self._reported = None

    def _read_status(self, row: MachineRow) -> Status:
        try:
            status = decode(message, CHANGES) if (message := self._reader.status(row.id)) else Status()
            if isinstance(status, Status):
                return status
            raise BadMessage("another message in place of its status")
        except BadMessage as error:
            self._machines.refused(row.name, str(error))
            return Status()

    def _report(self) -> None:
        assert self._row and self._copy
        row, name, is_behind = self._row, self.folder.machine, self._copy.priority is not None
        seen = datetime.fromtimestamp(min(time.time(), row.seen.timestamp() - self._database_ahead), UTC)
        if row.is_connected:
            # Its status was forgotten if it was lost meanwhile.
            reported = self._reported if self._machines.is_connected(name) else None
            self._machines.heard(name, seen)
            # Copying a live line takes a moment too, but that does not count as being behind.
            still_behind = is_behind and (reported is None or reported.behind)
            self._reported = self._status.model_copy(update={"behind": self._status.behind or still_behind})
            if self._reported != reported:
                self._machines.apply(self._copy.mirror, self._reported)
            return
        self._machines.add(name, seen)
        if row.state == "finished":
            self._machines.finished(name, behind=is_behind)
        else:
            problem = "Its sender was stopped." if row.state == "stopped" else "It has stopped writing to the database."
            self._machines.lost(name, problem, _ADVICE)
        if not is_behind:
            # A mirror holds several files open, and a team may have thousands of machines that are gone.
            self.close()

    def _is_wanted(self, file: FileRow) -> bool:
        """The viewer's own machine may send too. A log that is read here anyway would be shown twice."""
        if file.deleted or not self._row or self._row.host != socket.gethostname():
            return True
        path = PurePosixPath(portable(plain_path(file.path)))
        return not any(map(path.is_relative_to, self._local_roots))

    @contextmanager
    def _reporting_failures(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error:
            raise
        except (OSError, sqlite3.Error) as error:
            self._pause(f"Its logs cannot be copied to {self.folder.path}: {cause_of(error)}.")
        except Exception as error:
            # Whatever one machine has sent, the others are still followed.
            log.exception("Following %s failed", self.folder.machine)
            self._pause(f"The viewer failed while following it ({type(error).__name__}).")

    def _pause(self, problem: str) -> None:
        self.close()
        self._row, self._retry_at = None, time.monotonic() + _RETRY_S
        self._machines.lost(self.folder.machine, problem)
