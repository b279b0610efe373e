"""Reporting paths that may have changed, from a periodic scan and, for a shorter delay, file notifications."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from viewer.follow.files import Listing, scan

SCAN_EVERY_S = (0.5, 30.0)
# The pause after a scan, as a multiple of the processor time that it took.
SCAN_PAUSE_FACTOR = 400
# Above this rate, notifications cost more time than they save, so they are switched off for a while.
MAX_NOTIFICATIONS_PER_S, SUSPEND_S = 200, 30.0

Report = Callable[[Iterable[str]], None]


class Watcher:
    def __init__(self, roots: Iterable[str], watched: Sequence[str], first: Listing, report: Report) -> None:
        """`watched` are the roots for which notifications are wanted."""
        self.listing = first
        self._roots, self._watched, self._report = roots, watched, report
        self._folders: dict[str, int] = {}
        self._unwatch: Callable[[], None] = lambda: None
        self._notified, self._suspended_until = 0, 0.0
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="watcher", daemon=True)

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
            # The scan must go on even if notifications cannot be set up.
            with suppress(OSError, RuntimeError):
                self._update_watches(overloaded=self._notified > MAX_NOTIFICATIONS_PER_S * pause)
            self._notified = 0
            began = time.thread_time()
            before, self.listing = self.listing, scan(self._roots)
            if before != self.listing:
                changed = {path for path, _ in before.files.items() ^ self.listing.files.items()}
                self._report(changed | (before.passed_over.keys() ^ self.listing.passed_over.keys()))
            pause = min(longest, max(shortest, (time.thread_time() - began) * SCAN_PAUSE_FACTOR))
        self._unwatch()

    def _notify(self, paths: Iterable[str]) -> None:
        self._notified += 1
        self._report(paths)

    def _update_watches(self, *, overloaded: bool) -> None:
        """Restart notifications when the folders change, as a watch does not follow a folder that is created again."""
        folders, now = {}, time.monotonic()
        self._suspended_until = now + SUSPEND_S if overloaded else self._suspended_until
        for root in filter(os.path.isdir, self._watched if now >= self._suspended_until else ()):
            with suppress(OSError):
                folders[root] = os.stat(root).st_ino
        if folders != self._folders:
            # Imported here, so that the server does not wait for it before its first answer.
            from viewer.follow.notifications import watch

            self._unwatch()
            self._folders, self._unwatch = folders, watch(folders, self._notify)
