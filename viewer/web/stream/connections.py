"""The open streams: what each is sent, and when."""

import asyncio
import sqlite3
import time
from collections.abc import AsyncGenerator
from contextlib import ExitStack, aclosing
from functools import partial

from starlette.concurrency import run_in_threadpool

from viewer.services import Services
from viewer.store.index import is_damage
from viewer.web.stream.batcher import Batcher
from viewer.web.stream.feeds import BlockFeed, ListFeed, PageFeed
from viewer.web.stream.pane_renderer import TICK_S, PaneRenderer

HEARTBEAT_S = 5.0
READ_WAIT_S = 2.0


class Connections:
    """For the event loop's thread."""

    def __init__(self, services: Services) -> None:
        self._services, self._hub = services, services.events
        self._courier = Batcher(services.index)
        self._painter = PaneRenderer(services, self._courier)

    async def messages(self, feed: BlockFeed | ListFeed, *, stays: bool) -> AsyncGenerator[str]:
        """A client that does not stay gets what is new, and comes again."""
        yield ": connected\n\n"
        turns = self._blocks(feed) if isinstance(feed, BlockFeed) else self._lists(feed)
        beat_at = time.monotonic()
        try:
            async with aclosing(turns):
                async for text, is_current in turns:
                    if time.monotonic() - beat_at >= HEARTBEAT_S:
                        beat_at, text = time.monotonic(), text + feed.heartbeat
                    if text:
                        yield text
                    if is_current and not stays:
                        return
        except sqlite3.DatabaseError as error:
            if is_damage(error):
                self._services.indexer.report_damage()
            # The client will come again, and a page that it asks for meanwhile says what is wrong.
            elif not isinstance(error, sqlite3.OperationalError):
                raise

    async def _lists(self, feed: ListFeed) -> AsyncGenerator[tuple[str, bool]]:
        while not self._hub.closed:
            yield await run_in_threadpool(feed.state) if feed.state_is_due() else "", True
            await asyncio.sleep(TICK_S)

    async def _blocks(self, feed: BlockFeed) -> AsyncGenerator[tuple[str, bool]]:
        """Each text comes with whether the client then has all that it should."""
        woken, nudged, view = _Alarm(), True, None

        def nudge() -> None:
            nonlocal nudged
            nudged = True
            woken.set()
            if view:
                view.touch()

        with ExitStack() as stack:
            stack.callback(woken.stop)
            stack.enter_context(self._hub.listening(feed.session_id, partial(self._courier.call, nudge)))
            await self._until_read(feed.session_id)
            if isinstance(feed, PageFeed):
                view = stack.enter_context(self._painter.viewing(feed.session_id, woken.set))
            while not self._hub.closed:
                woken.clear()
                fetching, nudged = nudged, False
                text = await self._courier.fetch(feed) if fetching else ""
                yield text + (view.message() if view else ""), not view or view.is_drawn
                await woken.wait()

    async def _until_read(self, session: str) -> None:
        """A tab that comes back to a restarted viewer should catch up once, with all that was logged meanwhile."""
        deadline = time.monotonic() + READ_WAIT_S
        while self._services.indexer.is_behind(session) and time.monotonic() < deadline and not self._hub.closed:
            await asyncio.sleep(0.01)


class _Alarm(asyncio.Event):
    """Also goes off by itself, in time for the heartbeat. That is much cheaper than a timeout on every wait."""

    def __init__(self) -> None:
        super().__init__()
        self._ring()

    def stop(self) -> None:
        self._timer.cancel()

    def _ring(self) -> None:
        self.set()
        self._timer = asyncio.get_running_loop().call_later(HEARTBEAT_S / 5, self._ring)
