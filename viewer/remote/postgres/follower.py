"""`serve --database`: follows the machines in PostgreSQL on one thread, and reconnects."""

import logging
import os
import shutil
import sqlite3
import threading
import time
from contextlib import closing, suppress
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from pathlib import Path
from uuid import UUID

from viewer.config import DatabaseSettings, Settings
from viewer.follow.mirrors import MirrorFolder, group_folder
from viewer.indexer.polling import Interval
from viewer.model.machines import MACHINE_NAME
from viewer.remote.machines import Machines
from viewer.remote.mirror import Mirror
from viewer.remote.postgres.address import Address, DatabaseFailure
from viewer.remote.postgres.database_sender import LONGEST_RETRY_S, RETRY_S
from viewer.remote.postgres.followed_machine import FollowedMachine
from viewer.remote.postgres.reader import MachineRow, Reader

# Signs of life come with no notification, so all machines are read this often.
_POLL_S = 2.0
# Files are copied for this long between two looks for notifications.
_COPY_S = 0.05

log = logging.getLogger(__name__)


class Follower:
    def __init__(self, settings: Settings, database: DatabaseSettings, machines: Machines) -> None:
        self._settings, self._slice, self._machines = settings, database, machines
        self._address, self._stopped = Address(database.url), threading.Event()
        self._followed: dict[UUID, FollowedMachine] = {}
        self._left_out: set[str] = set()
        self._pause_s = RETRY_S
        self._reader: Reader | None = None
        self._folder = Path(group_folder(settings.state_dir, self._address.group))
        for private in (*reversed(self._folder.parents[:2]), self._folder):
            private.mkdir(mode=0o700, parents=True, exist_ok=True)
        for folder in filter(lambda folder: self._is_in_slice(folder.machine), self._mirrors()):
            machines.add(folder.machine, None)
        machines.set_database_problem(None)
        threading.Thread(target=self._run, name="database", daemon=True).start()
        threading.Thread(target=self._watch, name="database-watchdog", daemon=True).start()

    def close(self) -> None:
        self._stopped.set()

    def _run(self) -> None:
        while not self._stopped.is_set():
            try:
                with self._address.connect() as db:
                    self._reader = Reader(db, self._slice.days)
                    self._follow(self._reader)
            except DatabaseFailure as failure:
                self._lose_all(failure.cause)
            except Exception as error:
                log.exception("Following the database failed")
                self._lose_all(f"the viewer failed while following it ({type(error).__name__})")
                self._pause_s = 6 * LONGEST_RETRY_S
            finally:
                while self._followed:
                    self._followed.popitem()[1].close()
            self._stopped.wait(self._pause_s)
            self._pause_s = min(LONGEST_RETRY_S, 2 * self._pause_s)

    def _watch(self) -> None:
        """A frozen server keeps its connections open. The query is left to go on, since it may only be slow."""
        while not self._stopped.wait(_POLL_S):
            if self._reader and self._reader.is_stalled:
                self._lose_all("it has stopped answering")

    def _follow(self, reader: Reader) -> None:
        if not reader.sees_other_roles():
            log.warning("warning: this role is not among the database's viewers, so it sees only its own machines")
        poll, notified = Interval(_POLL_S), set[str]()
        behind: set[FollowedMachine] = set()
        ids: dict[str, UUID] = {}
        while not self._stopped.is_set():
            if poll.has_passed():
                rows = [row for row in reader.machines() if self._is_in_slice(row.name)]
                self._keep_only(rows)
                behind |= self._update(reader, rows)
                ids = {str(row.id): row.id for row in rows}
                self._machines.set_database_problem("")
                self._pause_s = RETRY_S
            elif known := [ids[text] for text in notified if text in ids]:
                behind |= self._update(reader, reader.machines(known))
            behind = _copy_for_a_moment(behind)
            notified = reader.notified(timeout=0 if behind else _POLL_S / 4)

    def _update(self, reader: Reader, rows: list[MachineRow]) -> set[FollowedMachine]:
        now = datetime.now(UTC)
        for row in rows:
            if row.id not in self._followed:
                folder = MirrorFolder.named(self._settings.state_dir, self._address.group, row.name)
                self._followed[row.id] = FollowedMachine(folder, reader, self._machines, self._settings.local_roots)
            self._followed[row.id].update(row, (row.now - now).total_seconds())
        return {self._followed[row.id] for row in rows}

    def _keep_only(self, rows: list[MachineRow]) -> None:
        """Forget the machines that were pruned or have left the slice, and delete their mirrors."""
        names = {(row.id, row.name) for row in rows}
        for key in [key for key, one in self._followed.items() if (key, one.folder.machine) not in names]:
            self._followed.pop(key).close()
        wanted = {row.name for row in rows}
        for folder in self._mirrors():
            if folder.machine not in wanted:
                # Opening it fails if another viewer, with another slice, is following it.
                with suppress(OSError, sqlite3.Error), closing(Mirror(folder)):
                    shutil.rmtree(folder.path)
                if not self._is_remote(folder.machine):
                    self._machines.remove(folder.machine)

    def _lose_all(self, cause: str) -> None:
        self._machines.set_database_problem(cause)
        followed = {folder.machine for folder in self._mirrors() if self._is_in_slice(folder.machine)}
        for machine in self._machines.all():
            if machine.name in followed and not (machine.finished or machine.problem):
                self._machines.lost(machine.name, "The database cannot be used.")

    def _mirrors(self) -> list[MirrorFolder]:
        with suppress(FileNotFoundError):
            return [MirrorFolder(str(self._folder / name)) for name in os.listdir(self._folder) if name.startswith("@")]
        return []

    def _is_in_slice(self, name: str) -> bool:
        patterns = self._slice.machines or ("*",)
        if not (MACHINE_NAME.fullmatch(name) and any(fnmatchcase(name.lower(), one.lower()) for one in patterns)):
            return False
        if self._is_remote(name) and name not in self._left_out:
            self._left_out.add(name)
            log.warning("warning: %s is followed with --remote, so the database's machine of that name is not", name)
        return name not in self._left_out

    def _is_remote(self, name: str) -> bool:
        return any(remote.name.lower() == name.lower() for remote in self._settings.remotes)


def _copy_for_a_moment(machines: set[FollowedMachine]) -> set[FollowedMachine]:
    """Returns those that are still behind."""
    waiting, end = {one: priority for one in machines if (priority := one.priority)}, time.monotonic() + _COPY_S
    while waiting and time.monotonic() < end:
        del waiting[first := min(waiting, key=waiting.__getitem__)]
        first.copy_next()
        if priority := first.priority:
            waiting[first] = priority
    return set(waiting)
