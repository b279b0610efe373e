"""Keeps the panes of the open pages current. One group of panes is rendered at a time, and blocks go first."""

import asyncio
import math
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress

from starlette.concurrency import run_in_threadpool

from viewer.render.secrets import current_masks, masking, masks_for
from viewer.render.templating import render
from viewer.scratchpad.memory import Memory
from viewer.scratchpad.view import memory_of
from viewer.services import Services
from viewer.store.store import Store
from viewer.web import panes
from viewer.web.stream.block_renderer import BlockRenderer, Channel

POLL_S = 0.1
# Unchanged panes are rendered this often too, since an agent that falls silent stops counting as working.
MAX_AGE_S = 5.0
# While blocks keep coming, each rendering is followed by a pause of this many times its CPU time.
PAUSE_FACTOR, MAX_PAUSE_S = 9, 0.5


class PaneGroup:
    """Panes that are rendered together, when anything in the index changes or `watch` returns something new."""

    interval_s = 0.4
    # The session that the panes are about, if they are about only one.
    _session_id: str | None = None

    def __init__(
        self, services: Services, render: Callable[[Store], panes.Panes], watch: Callable[[], object] = tuple
    ) -> None:
        # Each pane's latest `<hx-partial>`, by name.
        self.html: dict[str, str] = {}
        self.error: Exception | None = None
        self.clients: set[asyncio.Event] = set()
        self.rendered_at = -math.inf
        self._services, self._render, self._watch = services, render, watch
        self._rendered_version: object = None

    def version(self) -> object:
        return self._services.events.revision, self._watch()

    def is_due(self) -> bool:
        # A stalled client never clears its event. Nothing is rendered for it until it reads again.
        if self.error or all(wake.is_set() for wake in self.clients):
            return False
        age = time.monotonic() - self.rendered_at
        return age >= MAX_AGE_S or (age >= self.interval_s and self.version() != self._rendered_version)

    def refresh(self) -> float:
        """Returns the CPU time that it took. An error ends only the streams that show this group."""
        began = time.thread_time()
        try:
            # The version is read before the snapshot is taken, or a change between the two would count as rendered.
            self.rendered_at, self._rendered_version = time.monotonic(), self.version()
            with self._services.index.snapshot() as store, masking(lambda: masks_for(store, self._session_id)):
                fresh = self._render(store).items()
            self.html = self.html | {name: render("fragments/panes.html", panes={name: html}) for name, html in fresh}
        except Exception as error:
            self.error = error
        return time.thread_time() - began


class SessionPanes(PaneGroup):
    """A session's own panes. The scratchpad's is rendered only when its files or the masks change."""

    interval_s = 0.15
    _session_id: str

    def __init__(self, services: Services, session_id: str, channel: Channel) -> None:
        super().__init__(services, self._session_panes)
        self._session_id, self._channel, self._retries = session_id, channel, 0
        self._memory: Memory | None = None
        self._shown_files: object = None

    def version(self) -> object:
        return self._channel.version, self._retries, self._scratchpad_files()

    def _session_panes(self, store: Store) -> panes.Panes:
        session = store.sessions.get(self._session_id)
        self._memory = memory_of(session) if session else None
        if session is None:
            self._shown_files = None
            return panes.gone_panes()
        fresh = panes.session_panes(self._services, store, session)
        if (files := (self._scratchpad_files(), current_masks().version)) != self._shown_files:
            if self._memory and self._memory.is_settling():
                # Its files are half written, so keep the old pane and try again.
                self._retries += 1
            else:
                self._shown_files = files
                fresh |= panes.scratchpad_pane(self._services, session)
        return fresh

    def _scratchpad_files(self) -> object:
        return (self._memory.path, self._memory.stamps()) if self._memory else ()


class PaneRenderer:
    """Use it from the event loop."""

    def __init__(self, blocks: BlockRenderer) -> None:
        self._blocks = blocks
        self._groups: dict[Hashable, PaneGroup] = {}
        self._subscribed = asyncio.Event()

    @contextmanager
    def subscribe(self, key: Hashable, new: PaneGroup, wake: asyncio.Event) -> Iterator[PaneGroup]:
        """Yields the group that clients share under `key`, or else `new`. Sets `wake` after each rendering."""
        if key not in self._groups or self._groups[key].error:
            self._groups[key] = new
        group = self._groups[key]
        group.clients.add(wake)
        self._subscribed.set()
        try:
            yield group
        finally:
            group.clients.remove(wake)
            if not group.clients and self._groups.get(key) is group:
                del self._groups[key]

    async def run(self) -> None:
        block_jobs = 0
        while True:
            self._subscribed.clear()
            oldest_first = sorted(self._groups.values(), key=lambda group: group.rendered_at)
            if group := next(filter(PaneGroup.is_due, oldest_first), None):
                # Each SQLite query for a block releases the GIL, and would wait 5 ms for a pane to give it back.
                await self._blocks.drain()
                cpu_s = await run_in_threadpool(group.refresh)
                for wake in group.clients:
                    wake.set()
                is_busy, block_jobs = self._blocks.jobs_started != block_jobs, self._blocks.jobs_started
                await asyncio.sleep(min(cpu_s * PAUSE_FACTOR, MAX_PAUSE_S) if is_busy else 0)
            else:
                with suppress(TimeoutError):
                    async with asyncio.timeout(POLL_S if self._groups else None):
                        await self._subscribed.wait()
