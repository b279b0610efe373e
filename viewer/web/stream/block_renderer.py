"""Renders new blocks on a background thread, once for all the clients that have the same feed."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from starlette.concurrency import run_in_threadpool

from viewer.model.events import Cursor
from viewer.model.sessions import Session
from viewer.services import Services
from viewer.web.stream.feeds import Feed, advance

# A client this many events behind takes about a tenth of a second to catch up.
FAR_BEHIND = 100
DRAIN_S = 0.02


class Channel:
    """The clients of one session."""

    def __init__(self) -> None:
        self.clients: set[asyncio.Event] = set()
        # Counts the notifications that the session may have changed.
        self.version = 0
        # The running jobs, by feed and version. They belong to the channel, as the next one counts from 0 again.
        self.jobs: dict[tuple[Feed, int], asyncio.Task[tuple[str, Feed]]] = {}
        self.cleanup = ExitStack()
        self._loop = asyncio.get_running_loop()

    def notify(self) -> None:
        """May be called from any thread."""
        self._loop.call_soon_threadsafe(self._wake_clients)

    def _wake_clients(self) -> None:
        self.version += 1
        for wake in self.clients:
            wake.set()


class BlockRenderer:
    """Use it from the event loop. It has one thread, since more would only compete for the GIL."""

    def __init__(self, services: Services) -> None:
        self.jobs_started = 0
        self._services, self._thread = services, ThreadPoolExecutor(1, "blocks")
        self._channels: dict[str, Channel] = {}

    @contextmanager
    def subscribe(self, session_id: str, wake: asyncio.Event) -> Iterator[Channel]:
        """Sets `wake` whenever the session may have changed."""
        channel = self._channels.setdefault(session_id, Channel())
        if not channel.clients:
            channel.cleanup.enter_context(self._services.events.listening(session_id, channel.notify))
        channel.clients.add(wake)
        try:
            yield channel
        finally:
            channel.clients.remove(wake)
            if not channel.clients:
                self._channels.pop(session_id).cleanup.close()

    async def render(self, feed: Feed, channel: Channel) -> tuple[str, Feed]:
        """Joins a running job only if it began at the same version of the channel, as an older one may miss a line."""
        if (key := (feed, channel.version)) not in channel.jobs:
            self.jobs_started += 1
            job = channel.jobs[key] = asyncio.create_task(self._run(feed))
            job.add_done_callback(lambda _: channel.jobs.pop(key))
            # All its clients may have left when it fails, and asyncio would then log the error.
            job.add_done_callback(lambda job: job.cancelled() or job.exception())
        return await asyncio.shield(channel.jobs[key])

    async def drain(self) -> None:
        """Waits for the jobs that are queued now, but briefly, so that a long queue does not starve the panes."""
        await asyncio.wait([asyncio.wrap_future(self._thread.submit(tuple))], timeout=DRAIN_S)

    async def _run(self, feed: Feed) -> tuple[str, Feed]:
        result = await asyncio.wrap_future(self._thread.submit(self._advance_if_near, feed))
        # A client that is far behind catches up on another thread, so that the others do not wait for it.
        return result or await run_in_threadpool(self._advance, feed)

    def _advance_if_near(self, feed: Feed) -> tuple[str, Feed] | None:
        with self._services.index.snapshot() as store:
            session = store.sessions.get(feed.session_id)
            if session and feed.cursor and _is_far_behind(feed.cursor, session):
                return None
            return advance(feed, self._services.events, store, session)

    def _advance(self, feed: Feed) -> tuple[str, Feed]:
        with self._services.index.snapshot() as store:
            return advance(feed, self._services.events, store, store.sessions.get(feed.session_id))


def _is_far_behind(cursor: Cursor, session: Session) -> bool:
    return cursor.epoch != session.epoch or session.last_event > cursor.number + FAR_BEHIND
