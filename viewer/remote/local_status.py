"""The sender's look at its own machine's processes, with the same probes as a viewer's."""

import time
from collections.abc import Iterable

from msgspec.structs import replace

from viewer.agents.registry import ADAPTERS
from viewer.indexer.pipeline import Pipeline
from viewer.indexer.polling import ACTIVE_EVERY_S, Interval
from viewer.limits import SUMMARY_CHARS
from viewer.model.sessions import WAITING_FOR
from viewer.model.status import Presence
from viewer.sources.catalog import Source
from viewer.status.presence import PresenceMonitor

# Small, to keep the sender's memory low and its live lines prompt.
_BATCH_BYTES, _CACHE_KB = 64 * 1024, 256
_LISTED_ENDINGS = 200


class LocalStatus:
    """Some probes need a log's pending calls. Only those agents' recent logs are read, into a temporary index."""

    def __init__(self, pipeline: Pipeline, roots: list[str]) -> None:
        self._pipeline, self._monitor, self._due = pipeline, PresenceMonitor(roots), Interval(ACTIVE_EVERY_S)
        pipeline.store.db.execute(f"PRAGMA cache_size = -{_CACHE_KB}")
        self._monitor.begin(pipeline.catalog.sources, pipeline.store)
        self.present = _for_sending(self._monitor.present)

    def notice(self, keys: Iterable[str]) -> None:
        """Take in the sources that the pipeline has just marked as pending."""
        for key in keys:
            source = self._pipeline.catalog.sources.get(key)
            if not (_is_needed(source) if source else self._pipeline.store.sessions.stored_form(key)):
                del self._pipeline.pending[key]
            self._monitor.notice([key])

    def step(self) -> Source | None:
        """Read one batch, and look at the processes if that is due. Returns the source if it was read to its end."""
        pipeline, sources = self._pipeline, self._pipeline.catalog.sources
        key = max(pipeline.pending, key=lambda key: sources[key].modified_ns if key in sources else 0, default="")
        if key:
            with pipeline.transaction(backlog=True) as commit:
                pipeline.read_next(commit, key, _BATCH_BYTES)
        if self._due.has_passed() and self._monitor.look(pipeline.store, pipeline.pending):
            self.present = _for_sending(self._monitor.present)
        return None if key in pipeline.pending else sources.get(key)


def _for_sending(present: dict[str, Presence]) -> dict[str, Presence]:
    """Only the latest endings, so that it does not grow for ever. A reason can be any text from a status file."""
    ended = sorted((key for key, one in present.items() if not one.alive), key=lambda key: str(present[key].since))
    old = set(ended[:-_LISTED_ENDINGS])
    return {key: replace(one, reason=one.reason[:SUMMARY_CHARS]) for key, one in present.items() if key not in old}


def _is_needed(source: Source) -> bool:
    probe = ADAPTERS[source.agent].probe
    return bool(probe and probe.needs_logs) and time.time() - source.modified_ns / 1e9 < WAITING_FOR.total_seconds()
