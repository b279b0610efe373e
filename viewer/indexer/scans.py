"""Searches that come while logs are still unread: which of those logs may hold a match, and when none is left."""

import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from viewer.indexer.pipeline import Pipeline
from viewer.sources.word_scan import scan_for

Words = tuple[bytes, ...]

# An older search is dropped, and begins again if it is repeated.
MOST_SCANS = 8
# How long a search is kept after it was last asked for. With no source pending, beginning again costs nothing.
KEPT_S, KEPT_IDLE_S = 60.0, 2.0


@dataclass
class _Scan:
    # Keys of sources. The next to scan is the last.
    unscanned: dict[str, None]
    asked_at: float = 0.0
    matching: set[str] = field(default_factory=set)
    # The source that is being scanned, a chunk at a time.
    current: tuple[str, Iterator[bool]] | None = None
    # Set once all the matching sources have been read.
    last_doc: int | None = None

    @property
    def has_work(self) -> bool:
        return bool(self.current or self.unscanned or self.matching)


class Scans:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._scans: dict[Words, _Scan] = {}
        # The pending sources that may hold a match for any of the searches.
        self.wanted: set[str] = set()
        self._is_waiting = False

    @property
    def finished(self) -> dict[Words, int]:
        """For each search that no pending source can match, the last `doc` that may."""
        scans = self._scans.items()
        return {words: scan.last_doc for words, scan in scans if scan.last_doc is not None and not scan.has_work}

    def allows(self, key: str) -> bool:
        """Whether to read a source now. While a search waits, those that cannot answer it are left alone."""
        return key in self.wanted or not self._is_waiting

    def awaits_indexing(self, searchable_to: int) -> bool:
        """Whether a search lacks only the words of blocks that are stored already."""
        return any(last_doc > searchable_to for last_doc in self.finished.values())

    def begin(self, words: Words) -> None:
        if words not in self._scans:
            keys = sorted(self._pipeline.pending, key=self._pipeline.modified_ns)
            self._scans[words] = _Scan(dict.fromkeys(keys))
            if len(self._scans) > MOST_SCANS:
                del self._scans[next(iter(self._scans))]
        self._scans[words].asked_at = time.monotonic()

    def notice(self, changed: Collection[str]) -> None:
        """Take in the keys of sources that have changed, and so may match now.

        One that is read at once does not reopen a search, or sessions that keep writing would never let it end.
        """
        for scan in self._scans.values() if changed else ():
            scan.unscanned |= dict.fromkeys(changed)

    def step(self, seconds: float, live: Collection[str], searchable_to: int) -> bool:
        """Scan for this long, for the latest search first. Returns whether there was anything to scan."""
        pending, until, worked = self._pipeline.pending, time.monotonic() + seconds, False
        oldest = time.monotonic() - (KEPT_S if pending else KEPT_IDLE_S)
        self._scans = {words: scan for words, scan in self._scans.items() if scan.asked_at > oldest}
        for words, scan in reversed(self._scans.items()):
            while (scan.current or scan.unscanned) and time.monotonic() < until:
                worked = True
                self._advance(words, scan, live)
            scan.matching = {key for key in scan.matching if key in pending}
            if scan.last_doc is None and not scan.has_work:
                scan.last_doc = self._pipeline.store.blocks.last_doc()
        self.wanted = {key for scan in self._scans.values() for key in scan.matching}
        self._is_waiting = len(self.finished) < len(self._scans) or self.awaits_indexing(searchable_to)
        return worked

    def _advance(self, words: Words, scan: _Scan, live: Collection[str]) -> None:
        if not scan.current:
            key, _ = scan.unscanned.popitem()
            if key in self._pipeline.pending and (source := self._pipeline.catalog.sources.get(key)):
                # A live source is read at once anyway, and would be scanned again after each line.
                scan.current = key, iter([True]) if key in live else scan_for(words, source)
            return
        key, chunks = scan.current
        if (has_all := next(chunks, None)) is not False:
            scan.current = None
            if has_all:
                scan.matching.add(key)
                scan.last_doc = None
