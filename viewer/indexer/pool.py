"""Worker processes, which read the backlog and fill the search index on every core, at low priority.

They are AnyIO's. The standard library's pools share one pipe among their workers, and hang for ever if a worker is
killed while it sends a result.
"""

import gc
import logging
import os
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import anyio

from viewer.model.buffer import ReplayBuffer
from viewer.sources.batch import Batch, Task, read
from viewer.store.connections import Readers
from viewer.store.search_index import index_next_blocks

if TYPE_CHECKING:
    from anyio.from_thread import BlockingPortal

T = TypeVar("T")

# More would only wait for the one process that writes.
MOST_WORKERS = 8
NICENESS = 10
RETRY_S = 30.0

log = logging.getLogger(__name__)


class WorkerLost(Exception):
    pass


class WorkerPool:
    """Starts its processes at the first job. `on_done` is called, from another thread, whenever a job ends."""

    def __init__(self, index: Path, on_done: Callable[[], None]) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self.size = min(cores or 1, MOST_WORKERS)
        self._index, self._on_done, self._failed_at = index, on_done, -RETRY_S
        self._portal: BlockingPortal | None = None
        self._exits = ExitStack()

    @property
    def is_available(self) -> bool:
        return time.monotonic() - self._failed_at >= RETRY_S

    def read(self, task: Task) -> Future[Batch]:
        return self._submit(_read, task)

    def index_blocks(self, most_chars: int) -> Future[int]:
        return self._submit(_index_blocks, most_chars)

    def fail(self) -> None:
        """Call this when a job ended with `WorkerLost`. The pool is then unavailable for a while."""
        log.warning("A worker process ended or could not start, so logs are read more slowly for a while.")
        self.close()
        self._failed_at = time.monotonic()

    def close(self) -> None:
        """Cancel the jobs and end the processes."""
        if self._portal:
            self._portal.call(self._portal.stop, True)
        self._portal = None
        self._exits.close()

    def _submit(self, function: Callable[[Path, Any], T], argument: object) -> Future[T]:
        # Imported here, because most starts need no worker.
        from anyio import from_thread, to_process

        async def run() -> T:
            limiter = to_process.current_default_process_limiter()
            limiter.total_tokens = self.size
            try:
                return await to_process.run_sync(function, self._index, argument, cancellable=True)
            except (anyio.BrokenWorkerProcess, anyio.EndOfStream, OSError) as error:
                raise WorkerLost from error

        if not self._portal:
            # Workers must not import modules from the working directory.
            os.environ["PYTHONSAFEPATH"] = "1"
            self._portal = self._exits.enter_context(from_thread.start_blocking_portal())
        future = self._portal.start_task_soon(run)
        future.add_done_callback(lambda _: self._on_done())
        return future


def collect_garbage_rarely() -> None:
    """Reference counting frees nearly all that indexing allocates, so frequent collections would find nothing."""
    gc.freeze()
    gc.set_threshold(50_000)


@cache
def _prepare_worker(index: Path) -> Readers:
    """Runs once in each worker."""
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    collect_garbage_rarely()
    return Readers(index)


def _read(index: Path, task: Task) -> Batch:
    with _prepare_worker(index).snapshot() as store:
        batch = read(task, store)
    for changes, _ in batch.sessions:
        # The rows hold the blocks already, so sending them twice would only cost time.
        changes.blocks, changes.omitted, changes.events = {}, {}, ReplayBuffer(1, changes.session.last_event)
    return batch


def _index_blocks(index: Path, most_chars: int) -> int:
    with _prepare_worker(index).connection() as store:
        return index_next_blocks(store.db, most_chars)
