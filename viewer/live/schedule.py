"""Whose turn it is: live sessions first and on this thread, then old logs, newest first, by workers if need be."""

import logging
import sqlite3
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future
from contextlib import contextmanager

from viewer.live import worker
from viewer.live.crew import Crew
from viewer.live.pipeline import STRETCH_BYTES, Job, Pipeline
from viewer.live.reading import Stretch, read
from viewer.store.index import Index
from viewer.store.words import enter_words

# What this thread takes on at a time, so that a live session never waits long.
OWN_BYTES, OWN_CHARS = 500_000, 300_000
# Workers take a moment to start, and are not worth it for less.
CREW_FROM_BYTES, CREW_FROM_BLOCKS = 8_000_000, 4_000
CREW_CHARS = 8_000_000
# Each entry into the search index costs a segment, so a session's lines are gathered for a moment.
WORDS_EVERY_S = 0.2

log = logging.getLogger(__name__)


class Schedule:
    """For one thread. `wake` is called, from any, when a worker has finished something."""

    def __init__(self, pipeline: Pipeline, index: Index, wake: Callable[[], None]) -> None:
        self._pipeline, self._index, self._wake = pipeline, index, wake
        # Keys of sources. The backlog's next is its last.
        self._live: dict[str, None] = {}
        self._backlog: list[str] = []
        self._crew: Crew | None = None
        self._away: dict[str, tuple[Job, Future[Stretch]]] = {}
        self._words: Future[int] | None = None
        with index.snapshot() as store:
            self._reach = store.search.reach()
        self._words_at, self._has_read = 0.0, False

    @property
    def is_done(self) -> bool:
        return not (self._pipeline.pending or self._pipeline.unjudged or self._unsearchable())

    def hurry(self, keys: Collection[str]) -> None:
        self._live |= dict.fromkeys(key for key in keys if key in self._pipeline.pending)

    def defer(self, keys: Collection[str]) -> None:
        sources = self._pipeline.catalog.sources
        self._backlog += keys
        self._backlog.sort(key=lambda key: sources[key].modified_ns if key in sources else 0)
        if sum(sources[key].size for key in self._backlog if key in sources) > CREW_FROM_BYTES:
            self._crew = self._crew or Crew()

    def work(self) -> bool:
        """A turn for each live session, then one for the rest. Returns whether there was anything to do."""
        live = [key for key in self._live if key not in self._away]
        for key in live:
            self._read(key)
        rest = self._take_back() or self._catch_up()
        self._send_out()
        self._live = {key: None for key in self._live if key in self._pipeline.pending}
        entered = self._enter_words()
        if self._crew and not (self._away or self._words or self._backlog or self._live):
            self.close()
        return bool(live) or rest or entered

    def close(self) -> None:
        if self._crew:
            self._crew.dismiss()
        self._crew, self._away, self._words = None, {}, None

    def _read(self, key: str) -> None:
        pipeline = self._pipeline
        with self._guarded(key):
            if key not in pipeline.pending or not (job := pipeline.job(key, OWN_BYTES)):
                return
            if self._has_read and job.task.unread_bytes > (OWN_BYTES * 2 if self._crew else CREW_FROM_BYTES):
                self._send(job)
            else:
                pipeline.finish(job, lambda: read(job.task, pipeline.store))
                self._has_read = True

    def _catch_up(self) -> bool:
        if self._pipeline.unjudged:
            self._pipeline.judge_next()
        # The first is read here even if there are workers, so that there is something to show while they start.
        elif not (self._crew and self._has_read) and (key := self._next()):
            self._read(key)
            self._backlog.append(key)
        else:
            return False
        return True

    def _next(self) -> str | None:
        pending = self._pipeline.pending
        while self._backlog:
            if (key := self._backlog.pop()) in pending and key not in self._away:
                return key
        return next((key for key in pending if key not in self._away and key not in self._live), None)

    def _send_out(self) -> None:
        while self._crew and len(self._away) < 3 * self._crew.size and (key := self._next()):
            with self._guarded(key):
                if job := self._pipeline.job(key, STRETCH_BYTES):
                    self._send(job)

    def _send(self, job: Job) -> None:
        self._crew = self._crew or Crew()
        future = self._crew.submit(worker.read_stretch, self._index.path, job.task._replace(most_bytes=STRETCH_BYTES))
        self._away[job.task.source.key] = (job, future)
        future.add_done_callback(lambda _: self._wake())

    def _take_back(self) -> bool:
        key = next((key for key, (_, future) in self._away.items() if future.done()), None)
        if key:
            job, future = self._away.pop(key)
            with self._guarded(key):
                self._pipeline.finish(job, future.result)
            self._backlog += [key] if key in self._pipeline.pending else []
        return bool(key)

    def _unsearchable(self) -> int:
        return self._pipeline.store.blocks.last_doc() - self._reach

    def _enter_words(self) -> bool:
        if self._words:
            if not self._words.done():
                return False
            self._reach, self._words = self._words.result(), None
        behind = self._unsearchable()
        if behind > CREW_FROM_BLOCKS or (behind and self._crew and not self._away):
            self._crew = self._crew or Crew()
            self._words = self._crew.submit(worker.index_words, self._index.path, CREW_CHARS)
            self._words.add_done_callback(lambda _: self._wake())
        elif behind and not self._crew and time.monotonic() - self._words_at > WORDS_EVERY_S:
            with self._index.connection() as store:
                self._reach = enter_words(store.db, OWN_CHARS)
            self._words_at = 0 if self._unsearchable() else time.monotonic()
            return True
        return False

    @contextmanager
    def _guarded(self, key: str) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error:
            raise
        except Exception as error:
            # A fault of ours with one log must not stop the others.
            log.error("Reading the log of session %s failed", key, exc_info=not isinstance(error, MemoryError))
            self._pipeline.give_up(key, f"The viewer failed while reading this log ({type(error).__name__}).")
