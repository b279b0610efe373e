"""Whose turn it is: live sessions first and on this thread, then old logs, newest first, by workers if need be."""

import logging
import sqlite3
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import NamedTuple

from viewer.follow.tail import OutOfFiles
from viewer.indexer import worker
from viewer.indexer.pipeline import BATCH_BYTES, Job, Pipeline
from viewer.indexer.pool import WorkerLost, WorkerPool
from viewer.indexer.scribe import Scribe
from viewer.sources.batch import Batch, read
from viewer.store.index import Index
from viewer.store.search_index import index_next_blocks

# What this thread takes on at a time, so that a live session never waits long.
OWN_BYTES, OWN_CHARS = 500_000, 300_000
# Workers take a moment to start, and are not worth it for less.
CREW_FROM_BYTES, CREW_FROM_BLOCKS = 8_000_000, 4_000
CREW_CHARS = 8_000_000
# So that workers stay busy while this thread waits for the disk.
JOBS_EACH = 8
# Each entry into the search index costs a segment, so a session's lines are gathered for a moment.
WORDS_EVERY_S = 0.2
# Sources share a transaction for this long, and those that workers have read are gathered for one.
TOGETHER_S, GATHER_S = 0.03, 0.06
# While more than a few wait at once, hits and old logs each get only a share of this thread's time.
FEW, SHARE = 4, 0.05
# For this long after a live session's turn, old logs come in small pieces.
LIVELY_S, LIVELY_BYTES = 1.0, 300_000
# After workers were lost twice over, this thread does all the work for a while.
ALONE_S = 30.0

log = logging.getLogger(__name__)


class Errand(NamedTuple):
    job: Job
    future: Future[Batch]

    @property
    def is_long(self) -> bool:
        return self.job.task.unread_bytes > self.job.task.budget_bytes


class _Share:
    def __init__(self, task: Callable[[], bool]) -> None:
        self._task, self._due = task, 0.0

    def work(self, *, pressed: bool) -> bool:
        if pressed and time.monotonic() < self._due:
            return False
        began, used = time.monotonic(), time.thread_time()
        worked = self._task()
        self._due = began + (time.thread_time() - used) / SHARE
        return worked


class Scheduler:
    """For one thread. `wake` is called, from any, when a worker has finished something."""

    def __init__(self, pipeline: Pipeline, index: Index, wake: Callable[[], None]) -> None:
        self._pipeline, self._index, self._wake = pipeline, index, wake
        # Keys of sources. The backlog's next is its last.
        self._live: dict[str, None] = {}
        self._backlog: list[str] = []
        self._crew: WorkerPool | None = None
        self._scribe = Scribe(pipeline, index.path)
        self._away: dict[str, Errand] = {}
        self._words: Future[int] | None = None
        with index.snapshot() as store:
            self._reach = store.search.last_indexed_doc()
        self._words_at, self._has_read = 0.0, False
        self._lively_until = self._alone_until = self._taken_at = 0.0
        self._shares = [_Share(self._settle), _Share(lambda: self._take_back() or self._catch_up())]
        # The last block that a worker read. Those up to it may be huge, so their words are for a worker too.
        self._crew_doc = 0

    @property
    def is_done(self) -> bool:
        pipeline = self._pipeline
        return not (pipeline.pending or pipeline.unjudged or pipeline.debts or self._unsearchable())

    def hurry(self, keys: Collection[str]) -> None:
        self._live |= dict.fromkeys(key for key in keys if key in self._pipeline.pending)

    def defer(self, keys: Collection[str]) -> None:
        sources = self._pipeline.catalog.sources
        self._backlog += keys
        self._backlog.sort(key=lambda key: sources[key].modified_ns if key in sources else 0)
        if sum(sources[key].size for key in self._backlog if key in sources) > CREW_FROM_BYTES:
            self._hire()

    def work(self) -> bool:
        """A turn for each live session, then one for the rest. Returns whether there was anything to do."""
        try:
            return self._work()
        except WorkerLost:
            # All that they had is still pending.
            log.warning("Worker processes keep ending or cannot start, so logs are read more slowly for a while.")
            self._dismiss_crew()
            self._alone_until = time.monotonic() + ALONE_S
            return True

    def close(self) -> None:
        self._scribe.close()
        self._dismiss_crew()

    def _dismiss_crew(self) -> None:
        if self._crew:
            self._crew.dismiss()
        self._crew, self._away, self._words = None, {}, None

    def _work(self) -> bool:
        live = [key for key in self._live if key not in self._away]
        self._serve(live)
        rest = [share.work(pressed=len(live) > FEW) for share in self._shares]
        self._send_out()
        self._live = {key: None for key in self._live if key in self._pipeline.pending}
        entered = self._enter_words()
        if self._crew and not (self._away or self._words or self._backlog):
            self._dismiss_crew()
        return bool(live) or any(rest) or entered

    def _serve(self, live: list[str]) -> None:
        if len(live) > FEW:
            self._scribe.write(live)
        self._scribe.close_if_idle()
        waiting, large = [key for key in reversed(live) if key in self._pipeline.pending], []
        while waiting:
            with self._pipeline.together(hasty=len(live) > FEW):
                until = time.monotonic() + TOGETHER_S
                while waiting and time.monotonic() < until:
                    if not self._read_here(key := waiting.pop()):
                        large.append(key)
        if live:
            self._lively_until = time.monotonic() + LIVELY_S
        # Only now, as a worker sees nothing of a transaction that is still open.
        for key in large:
            self._send(key)

    def _settle(self) -> bool:
        debts, until = self._pipeline.debts, time.monotonic() + TOGETHER_S
        if not debts:
            return False
        with self._pipeline.together(hasty=False):
            while debts and time.monotonic() < until:
                with self._guarded(next(iter(debts))):
                    self._pipeline.settle_next()
        return True

    def _read_here(self, key: str) -> bool:
        """False if it is one for a worker."""
        pipeline = self._pipeline
        with self._guarded(key):
            if key in pipeline.pending and (job := pipeline.job(key, OWN_BYTES)):
                large = job.task.unread_bytes > (OWN_BYTES * 2 if self._crew else CREW_FROM_BYTES)
                if large and self._has_read and self._hire():
                    return False
                pipeline.finish(job, lambda: read(job.task, pipeline.store))
                self._has_read = True
        return True

    def _hire(self) -> WorkerPool | None:
        if not self._crew and time.monotonic() >= self._alone_until:
            self._crew = WorkerPool()
        return self._crew

    def _catch_up(self) -> bool:
        if self._pipeline.unjudged:
            self._pipeline.judge_next()
        # The first is read here even if there are workers, so that there is something to show while they start.
        elif not (self._crew and self._has_read) and (key := self._next()):
            if not self._read_here(key):
                self._send(key)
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
        while self._crew and len(self._away) < JOBS_EACH * self._crew.size and (key := self._next()):
            self._send(key)

    def _send(self, key: str) -> None:
        pipeline = self._pipeline
        with self._guarded(key):
            if self._crew and key in pipeline.pending and (job := pipeline.job(key, self._portion(key))):
                self._away[key] = self._submit(self._crew, pipeline.for_elsewhere(job))

    def _portion(self, key: str) -> int:
        return LIVELY_BYTES if time.monotonic() < self._lively_until and key not in self._live else BATCH_BYTES

    def _submit(self, crew: WorkerPool, job: Job, before: Batch | None = None) -> Errand:
        future = crew.submit(worker.read_stretch, self._index.path, job.task, before)
        future.add_done_callback(lambda _: self._wake())
        return Errand(job, future)

    def _take_back(self) -> bool:
        done = [key for key, errand in self._away.items() if errand.future.done()]
        for key in sorted(done, key=lambda key: key not in self._live):
            # The loss of a worker ends the transaction, and would take with it the others that were read well.
            if self._away[key].is_long or key in self._live or self._away[key].future.exception():
                self._take_alone(key)
                return True
        if not done or (len(done) < len(self._away) and time.monotonic() < self._taken_at + GATHER_S):
            return False
        self._taken_at = time.monotonic()
        with self._pipeline.together(hasty=False):
            while done and time.monotonic() < self._taken_at + TOGETHER_S:
                self._take(done.pop(0))
        self._taken_at = 0 if done else self._taken_at
        return True

    def _take_alone(self, key: str) -> None:
        """A worker reads a long log's next stretch while this one is stored, and the hits wait for both."""
        pipeline, errand, following = self._pipeline, self._away[key], None
        if self._crew and not errand.future.exception():
            stretch = errand.future.result()
            if job := pipeline.job_after(errand.job, stretch, self._portion(key)):
                following = self._submit(self._crew, job, stretch)
        with pipeline.together(hasty=errand.is_long):
            self._take(key)
        if following and pipeline.is_current(following.job):
            self._away[key] = following
        elif following:
            following.future.cancel()

    def _take(self, key: str) -> None:
        job, future = self._away.pop(key)
        with self._guarded(key):
            self._pipeline.finish(job, future.result)
        self._crew_doc = self._pipeline.store.blocks.last_doc()
        self._backlog += [key] if key in self._pipeline.pending else []

    def _unsearchable(self) -> int:
        return self._pipeline.store.blocks.last_doc() - self._reach

    def _enter_words(self) -> bool:
        if self._words and not self._words.done():
            return False
        if self._words:
            self._take_words(self._words.result())
        behind = self._unsearchable()
        crew_is_idle = self._crew is not None and not self._away
        if behind > (0 if crew_is_idle else CREW_FROM_BLOCKS) and (crew := self._hire()):
            self._words = crew.submit(worker.index_words, self._index.path, CREW_CHARS)
            self._words.add_done_callback(lambda _: self._wake())
        elif behind and not self._crew and time.monotonic() - self._words_at > WORDS_EVERY_S:
            with self._index.connection() as store:
                self._reach = index_next_blocks(store.db, OWN_CHARS)
            self._words_at = 0 if self._unsearchable() else time.monotonic()
            return True
        return False

    def _take_words(self, reach: int) -> None:
        self._reach, self._words = reach, None
        # Live sessions always leave a few blocks, which must not keep the workers for good.
        caught_up = reach >= self._crew_doc and self._unsearchable() <= CREW_FROM_BLOCKS
        if caught_up and not (self._away or self._backlog):
            self._dismiss_crew()

    @contextmanager
    def _guarded(self, key: str) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, WorkerLost, OutOfFiles):
            # These are not this log's fault.
            raise
        except Exception as error:
            # A fault of ours with one log must not stop the others.
            log.error("Reading the log of session %s failed", key, exc_info=not isinstance(error, MemoryError))
            self._pipeline.give_up(key, f"The viewer failed while reading this log ({type(error).__name__}).")
