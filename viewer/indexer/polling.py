"""Which files to look at, and when.

Polling alone finds every change, because macOS reports no appends to a file that its writer keeps open. File
notifications only make it quicker.
"""

import heapq
import threading
import time
from collections.abc import Collection, Iterable

from viewer.follow.files import Stamp, scan, stamp_of
from viewer.follow.watch import Watcher
from viewer.sources.catalog import Catalog

# Sources that are open in a page, those that changed within ACTIVE_S, and other recent ones. The scan finds the rest.
VIEWED_EVERY_S, ACTIVE_EVERY_S, RECENT_EVERY_S = 0.04, 0.2, 1.0
ACTIVE_S = 10.0
RECENT_SOURCES = 50


class Interval:
    def __init__(self, seconds: float) -> None:
        self._seconds, self._due = seconds, 0.0

    def has_passed(self) -> bool:
        """True at most once in each interval."""
        if passed := (now := time.monotonic()) >= self._due:
            self._due = now + self._seconds
        return passed


class Poller:
    def __init__(self, places: Iterable[str], notified: list[str], wake: threading.Event) -> None:
        """`notified` are the folders for which to ask for file notifications. `wake` is set at each report."""
        self._places, self._wake = places, wake
        self.watcher = Watcher(places, notified, scan(places), self.report)
        self._reported: set[str] = set()
        self._lock = threading.Lock()
        # When sources were last seen to change, by key, the latest last.
        self._recent: dict[str, float] = {}
        self._viewed, self._active, self._all = map(Interval, (VIEWED_EVERY_S, ACTIVE_EVERY_S, RECENT_EVERY_S))

    def begin(self, catalog: Catalog) -> None:
        sources = catalog.sources
        newest = heapq.nlargest(RECENT_SOURCES, sources, lambda key: sources[key].modified_ns)
        self._recent = dict.fromkeys(reversed(newest), time.monotonic())

    def report(self, paths: Iterable[str] = ()) -> None:
        """Say, from any thread, that these paths may have changed."""
        with self._lock:
            self._reported.update(paths)
        self._wake.set()

    def poll(self, catalog: Catalog, viewed: Collection[str]) -> dict[str, Stamp | None]:
        """Look at the reported files and those that are due. Returns the stamps that differ from the catalog's."""
        with self._lock:
            paths, self._reported = self._reported, set()
        keys = list(viewed) if self._viewed.has_passed() else []
        if self._active.has_passed():
            paths.update(catalog.members.polled)
            since = -1 if self._all.has_passed() else time.monotonic() - ACTIVE_S
            keys += [key for key, changed_at in self._recent.items() if changed_at > since]
        paths.update(path for key in keys for path in catalog.polled(key))
        stamps: dict[str, Stamp | None] = {path: stamp_of(path) for path in paths}
        looked_for: set[str] = set()
        # Scan now, or a log that was archived would seem deleted until the next scan. Scan again for a log that moved
        # during the scan, since its new folder may already have been listed.
        while moved := set(catalog.moved(stamps)) - looked_for:
            looked_for |= moved
            found = scan(self._places).files
            # The scan also finds the new name of any other log that was moved, which would seem to be there twice.
            stamps |= {path: stamp_of(path) for path in self.watcher.listing.files.keys() - found.keys()} | found
        return {path: stamp for path, stamp in stamps.items() if stamp != catalog.stamp_of(path)}

    def mark_live(self, changed: set[str]) -> set[str]:
        """Returns the changed sources that count as live. A folder of old logs that was just copied in does not."""
        live = changed if len(changed) <= RECENT_SOURCES else changed & self._recent.keys()
        for key in live:
            self._recent.pop(key, None)
            self._recent[key] = time.monotonic()
        while len(self._recent) > RECENT_SOURCES * 2:
            del self._recent[next(iter(self._recent))]
        return live
