"""A process that reads and stores new lines while very many sessions are at work.

The pipeline's thread waits for it, so there is still one writer. What it buys is an interpreter left free for drawing.
"""

import logging
import time
from concurrent.futures import Future
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from viewer.agents.adapter import Rewritten
from viewer.indexer.commit import Commit, Update
from viewer.indexer.pipeline import Pipeline
from viewer.indexer.pool import WorkerPool
from viewer.sources.batch import Checkpoint, Task, read
from viewer.sources.catalog import Source
from viewer.store.index import open_writer

# It is started when more sessions than this wait at once, and ends when it has been idle for a while.
CROWD, IDLE_S = 10, 10.0
AT_ONCE, MOST_BYTES = 12, 200_000
PATIENCE_S, RETRY_S = 10.0, 30.0

log = logging.getLogger(__name__)
_writer = cache(partial(open_writer, checkpoint_pages=1500))


class Scribe:
    def __init__(self, pipeline: Pipeline, index: Path) -> None:
        self._pipeline, self._index = pipeline, index
        self._hired: tuple[WorkerPool, Future[None]] | None = None
        self._used_at = self._failed_at = -RETRY_S

    def write(self, keys: list[str]) -> None:
        """Those that it could not deal with stay pending."""
        pipeline, now = self._pipeline, time.monotonic()
        if not self._hired and len(keys) > CROWD and now - self._failed_at >= RETRY_S:
            crew = WorkerPool(urgent=True)
            # Until it has started, and loaded this module, the server goes on by itself.
            self._hired, self._used_at = (crew, crew.submit(_greet)), now
        # While the rules have changed, no hit may be put off.
        if not (self._hired and self._hired[1].done()) or pipeline.unjudged:
            return
        sources, self._used_at = pipeline.only_grown(keys), now
        submit = partial(self._hired[0].submit, _write_lines, self._index, pipeline.replay_events)
        for future in [submit(sources[start : start + AT_ONCE]) for start in range(0, len(sources), AT_ONCE)]:
            try:
                written = future.result(PATIENCE_S)
            except Exception as error:
                log.info("The process for new lines failed (%r), so the server reads them itself.", error)
                self.close()
                self._failed_at = time.monotonic()
                pipeline.doubt(source.key for source in sources)
                return
            for one in written:
                pipeline.written(*one)

    def close_if_idle(self) -> None:
        if time.monotonic() - self._used_at > IDLE_S:
            self.close()

    def close(self) -> None:
        if self._hired:
            self._hired[0].dismiss()
        self._hired = None


def _greet() -> None:
    pass


def _write_lines(
    index: Path, replay_events: int, sources: list[Source]
) -> list[tuple[str, Update, dict[str, list[float]]]]:
    """In the scribe: read and commit what was appended to some sources. Returns those that needed no more."""
    store, written = _writer(index), []
    with store.transaction():
        for source in sources:
            task = Task(source, Checkpoint.of(store, source.key), False, replay_events, MOST_BYTES)
            # Anything out of the ordinary is left for the server, which meets it again and deals with it.
            with suppress(Rewritten):
                if task.checkpoint and task.unread_bytes <= MOST_BYTES and (stretch := read(task, store)).last:
                    commit = Commit(store, None, replay_events)
                    commit.take(source, stretch)
                    written.append((source.key, commit.finish(), commit.call_times))
    return written
