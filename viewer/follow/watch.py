"""Threads that say which paths may have changed: a periodic scan, and file notifications to be quicker."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterable, Sequence

import watchfiles

from viewer.follow.files import Listing, scan

SCAN_EVERY_S = (0.5, 10.0)
# The pause after a scan, as a multiple of the processor time that it took.
SCAN_REST = 300

log = logging.getLogger(__name__)


class Lookout:
    def __init__(
        self, roots: Sequence[str], first: Listing, report: Callable[[Iterable[str]], None], *, notifications: bool
    ) -> None:
        self.listing = first
        self._roots = roots
        self._report = report
        self._folders = self._existing_folders()
        self._stopped = threading.Event()
        self._rearm = threading.Event()
        jobs = [self._scan, self._watch] if notifications else [self._scan]
        self._threads = [threading.Thread(target=job, daemon=True) for job in jobs]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._rearm.set()
        for thread in self._threads:
            thread.join(0.2)

    def _scan(self) -> None:
        shortest, longest = SCAN_EVERY_S
        pause = shortest
        while not self._stopped.wait(pause):
            began = time.thread_time()
            before, self.listing = self.listing, scan(self._roots)
            changed = {path for path, _ in before.files.items() ^ self.listing.files.items()}
            changed |= before.passed_over.keys() ^ self.listing.passed_over.keys()
            if changed:
                self._report(changed)
            # A watch on a folder that was deleted and made again is silent for ever.
            if (folders := self._existing_folders()) != self._folders:
                self._folders = folders
                self._rearm.set()
            pause = min(longest, max(shortest, (time.thread_time() - began) * SCAN_REST))

    def _watch(self) -> None:
        while True:
            self._rearm.clear()
            if self._stopped.is_set():
                return
            if not self._folders:
                self._rearm.wait()
                continue
            try:
                self._pass_on_notifications()
            except Exception as error:
                log.debug("File notifications failed; polling goes on: %s", error)
                self._rearm.wait(SCAN_EVERY_S[1])

    def _pass_on_notifications(self) -> None:
        for changes in watchfiles.watch(
            *self._folders,
            watch_filter=None,
            debounce=20,
            step=10,
            stop_event=self._rearm,
            force_polling=False,
            ignore_permission_denied=True,
        ):
            paths = {path for _, path in changes}
            # Files written just after their folder was made get no notification of their own.
            added = [path for change, path in changes if change == watchfiles.Change.added]
            self._report(paths | scan(added).files.keys())

    def _existing_folders(self) -> dict[str, int]:
        folders = {}
        for root in filter(os.path.isdir, self._roots):
            try:
                folders[root] = os.stat(root).st_ino
            except OSError:
                continue
        return folders
