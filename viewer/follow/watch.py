"""Threads that say which paths may have changed: a periodic scan, and file notifications to be quicker."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from viewer.follow.files import Listing, scan

SCAN_EVERY_S = (0.5, 30.0)
# The pause after a scan, as a multiple of the processor time that it took.
SCAN_REST = 400
# Past this many a second, passing notifications on takes longer than they save, so polling works alone for a while.
STORM_PER_S, DEAF_S = 200, 30.0

Report = Callable[[Iterable[str]], None]


class Watcher:
    def __init__(self, roots: Sequence[str], watched: Sequence[str], first: Listing, report: Report) -> None:
        """`watched` are the roots for which notifications are wanted."""
        self.listing = first
        self._roots, self._watched, self._report = roots, watched, report
        self._folders: dict[str, int] = {}
        self._unwatch: Callable[[], None] = lambda: None
        self._notified, self._deaf_until = 0, 0.0
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="lookout", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        if self._thread.is_alive():
            self._thread.join(0.2)

    def _run(self) -> None:
        shortest, longest = SCAN_EVERY_S
        pause = shortest
        while not self._stopped.wait(pause):
            # With no notifications, the scan is needed all the more.
            with suppress(OSError, RuntimeError):
                self._rearm(storm=self._notified > STORM_PER_S * pause)
            self._notified = 0
            began = time.thread_time()
            before, self.listing = self.listing, scan(self._roots)
            if before != self.listing:
                changed = {path for path, _ in before.files.items() ^ self.listing.files.items()}
                self._report(changed | (before.passed_over.keys() ^ self.listing.passed_over.keys()))
            pause = min(longest, max(shortest, (time.thread_time() - began) * SCAN_REST))
        self._unwatch()

    def _notify(self, paths: Iterable[str]) -> None:
        self._notified += 1
        self._report(paths)

    def _rearm(self, *, storm: bool) -> None:
        """A watch on a folder that was deleted and made again is silent for ever."""
        folders, now = {}, time.monotonic()
        self._deaf_until = now + DEAF_S if storm else self._deaf_until
        for root in filter(os.path.isdir, self._watched if now >= self._deaf_until else ()):
            with suppress(OSError):
                folders[root] = os.stat(root).st_ino
        if folders != self._folders:
            # Imported here, so that the server does not wait for it before its first answer.
            from viewer.follow.notifications import watch

            self._unwatch()
            self._folders, self._unwatch = folders, watch(folders, self._notify)
