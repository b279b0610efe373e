"""The order of the indexer's work: live sessions first, then the backlog, newest first, then the search index."""

import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future
from typing import Any, Literal, TypeVar

from viewer.indexer.pipeline import Job, Pipeline
from viewer.indexer.pool import WorkerLost, WorkerPool
from viewer.indexer.scans import Scans
from viewer.sources.batch import Batch
from viewer.store.connections import Readers
from viewer.store.search_index import index_next_blocks, merge_segments

T = TypeVar("T")

# A commit costs more than a line does, so sources share a transaction for this long.
TRANSACTION_S = 0.03
SCAN_S = 0.05
# Workers take a moment to start, and are not worth it for less than this.
POOL_FROM_BYTES, POOL_FROM_BLOCKS = 8_000_000, 4_000
# Enough to keep a worker busy while this process reads or waits for the disk.
JOBS_PER_WORKER = 8
# How much text goes into the search index at a time: here, where live sessions wait for it, and in a worker.
SEARCH_CHARS, WORKER_SEARCH_CHARS = 300_000, 4_000_000
# Each write to the search index adds a segment, so new lines are collected for a moment first.
SEARCH_EVERY_S = 0.2


class Scheduler:
    def __init__(self, pipeline: Pipeline, index: Readers | None, wake: threading.Event | None = None) -> None:
        """`wake` is set when a worker has a result. A temporary store has no `index`: no workers and no search."""
        self._pipeline, self._index, self._wake = pipeline, index, wake or threading.Event()
        self._pool = index and WorkerPool(index.path, self._wake.set)
        # Keys of sources. The backlog's next is its last.
        self._live: dict[str, None] = {}
        self._backlog: list[str] = []
        self._is_backlog_large = False
        self._jobs: dict[str, tuple[Job, Future[Batch]]] = {}
        # The search index has the blocks up to this `doc`.
        self._searchable_to, self._search_due = 0, 0.0
        self._search_job: Future[int] | None = None
        # The search index is merged once a large backlog is in it, when there is nothing else to do.
        self._merge: Literal["due", "begun"] | None = None
        if index:
            with index.snapshot() as store:
                self._searchable_to = store.search.last_indexed_doc()
        self.scans = Scans(pipeline)
        self.enqueue(pipeline.pending)

    def prioritise(self, keys: Iterable[str]) -> None:
        """Treat these sources as live, if they are pending, until they have been read to their end."""
        self._live |= dict.fromkeys(key for key in keys if key in self._pipeline.pending)

    def enqueue(self, keys: Collection[str]) -> None:
        if keys:
            sources = self._pipeline.catalog.sources
            self._backlog += keys
            self._backlog.sort(key=self._pipeline.modified_ns)
            self._is_backlog_large = sum(sources[key].size for key in self._backlog if key in sources) > POOL_FROM_BYTES

    def step(self) -> bool:
        """One batch of each live source, then one short piece of each other work. Returns whether there was any."""
        futures: list[Future[Any] | None] = [self._search_job, *(future for _, future in self._jobs.values())]
        if any(future and future.done() and not _has_result(future) for future in futures):
            self._abandon_jobs()
        worked = [
            self._read_live(),
            self._check_families(),
            self._scan(),
            self._read_backlog(),
            self._index_for_search(),
        ]
        if self._pool and not (self._pipeline.pending or self._search_job):
            self._pool.close()
        return any(worked) or self._merge_search_index()

    def run_to_end(self, on_step: Callable[[], None] = lambda: None) -> None:
        """For the commands, which follow no files."""
        while self._pipeline.pending or self._pipeline.unchecked or self._unsearchable():
            self._wake.clear()
            if not self.step():
                self._wake.wait(SEARCH_EVERY_S)
            on_step()

    def close(self) -> None:
        if self._pool:
            self._pool.close()

    def _read_live(self) -> bool:
        pipeline, keys = self._pipeline, list(self._live)
        while keys:
            with pipeline.transaction() as commit:
                for key in _for_a_transaction(keys):
                    # Reading it here is quicker than waiting for a worker, whose result is then dropped.
                    self._jobs.pop(key, None)
                    if key in pipeline.pending:
                        pipeline.read_next(commit, key)
        worked, self._live = bool(self._live), {key: None for key in self._live if key in pipeline.pending}
        return worked

    def _check_families(self) -> bool:
        pipeline = self._pipeline

        def is_due() -> bool:
            waits_for_backlog = next(iter(pipeline.unchecked.values()), None)
            return waits_for_backlog is not None and not (waits_for_backlog and (self._backlog or self._jobs))

        if not is_due():
            return False
        with pipeline.transaction() as commit:
            until = time.monotonic() + TRANSACTION_S
            while is_due() and time.monotonic() < until:
                pipeline.check_next(commit)
        return True

    def _scan(self) -> bool:
        """Look through unread logs for the words of a search."""
        worked = self.scans.step(SCAN_S, self._live, self._searchable_to)
        if wanted := self.scans.wanted:
            others = [key for key in self._backlog if key not in wanted]
            self._backlog = others + sorted(filter(self._is_waiting, wanted), key=self._pipeline.modified_ns)
            self._submit_jobs()
        return worked

    def _read_backlog(self) -> bool:
        """Store what workers have read or, if they have no job, read the next sources here."""
        pipeline, taken = self._pipeline, []
        finished = [key for key, (_, future) in self._jobs.items() if _has_result(future)]
        # Each commit rewrites the same pages of many tables and indexes, so results are stored several at a time.
        if len(finished) < len(self._jobs) // 2:
            return False
        if not (finished or (not self._jobs and self._has_backlog() and self.scans.allows(self._backlog[-1]))):
            return False
        with pipeline.transaction(backlog=True) as commit:
            for key in _for_a_transaction(finished[::-1] or self._backlog):
                if finished:
                    job, future = self._jobs.pop(key)
                    pipeline.finish(commit, job, future.result)
                elif self._is_waiting(key):
                    pipeline.read_next(commit, key)
                taken.append(key)
                if not (finished or (self._backlog and self.scans.allows(self._backlog[-1]))):
                    break
        # After the commit, because a worker sees nothing of an open transaction. A long log that is the last one left
        # goes back into the backlog afterwards, and so is read here, which saves sending its batches between processes.
        self._submit_jobs()
        self._backlog += filter(self._is_waiting, taken)
        return True

    def _submit_jobs(self) -> None:
        pool = self._pool
        if not (pool and pool.is_available and self._is_backlog_large):
            return
        while self._backlog and self.scans.allows(self._backlog[-1]) and len(self._jobs) < JOBS_PER_WORKER * pool.size:
            if self._is_waiting(key := self._backlog[-1]):
                if (job := self._pipeline.job(key)) is None:
                    break
                self._jobs[key] = (job, pool.read(job.task))
            self._backlog.pop()

    def _has_backlog(self) -> bool:
        # Finding that a file holds another session now makes a source pending that nobody has enqueued.
        if not self._backlog:
            self._backlog = list(filter(self._is_waiting, self._pipeline.pending))
        return bool(self._backlog)

    def _is_waiting(self, key: str) -> bool:
        return key in self._pipeline.pending and key not in self._jobs and key not in self._live

    def _index_for_search(self) -> bool:
        if self._search_job and _has_result(self._search_job):
            self._searchable_to, self._search_job = self._search_job.result(), None
        if self._search_job or not (self._index and self._pool and (behind := self._unsearchable())):
            return False
        if behind > POOL_FROM_BLOCKS and self._pool.is_available:
            self._search_job, self._merge = self._pool.index_blocks(WORKER_SEARCH_CHARS), "due"
            return False
        is_awaited = self.scans.awaits_indexing(self._searchable_to)
        # During a large backlog, blocks are collected for a worker, so that this process goes on reading.
        is_for_worker = self._is_backlog_large and self._pool.is_available and (self._backlog or self._jobs)
        if (is_for_worker and not is_awaited) or time.monotonic() < self._search_due:
            return False
        with self._index.connection() as store:
            self._searchable_to = index_next_blocks(store.db, SEARCH_CHARS)
        self._search_due = 0 if self._unsearchable() else time.monotonic() + SEARCH_EVERY_S
        return True

    def _merge_search_index(self) -> bool:
        if not (self._merge and self._index) or self._pipeline.pending or self._unsearchable():
            return False
        with self._index.connection() as store:
            self._merge = "begun" if merge_segments(store.db, begin=self._merge == "due") else None
        return True

    def _unsearchable(self) -> int:
        return self._pipeline.store.blocks.last_doc() - self._searchable_to if self._index else 0

    def _abandon_jobs(self) -> None:
        """Their sources are still pending, and are read here."""
        if self._pool:
            self._pool.fail()
        self._backlog += self._jobs
        self._jobs, self._search_job = {}, None


def _has_result(future: Future[T]) -> bool:
    """An error that the job itself raised counts as its result."""
    return future.done() and not isinstance(future.exception(), WorkerLost)


def _for_a_transaction(stack: list[T]) -> Iterator[T]:
    """Pop items from the end until the transaction's time is up."""
    until = time.monotonic() + TRANSACTION_S
    while stack and time.monotonic() < until:
        yield stack.pop()
