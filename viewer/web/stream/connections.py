"""The open streams. A client has a cursor and no queue: when it is woken, it is sent whatever is new by then."""

import asyncio
import sqlite3
import time
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager

from viewer.services import Services
from viewer.store.connections import is_damage
from viewer.web import panes
from viewer.web.stream import sse
from viewer.web.stream.block_renderer import BlockRenderer, Channel
from viewer.web.stream.feeds import Feed
from viewer.web.stream.pane_renderer import PaneGroup, PaneRenderer, SessionPanes

HEARTBEAT_S = 5.0
READ_WAIT_S = 4.0


class Connections:
    """Use it from the event loop."""

    def __init__(self, services: Services) -> None:
        # How many streams each browser holds open, by its cookie.
        self.by_browser: Counter[str | None] = Counter()
        self._services, self._blocks = services, BlockRenderer(services)
        self._panes = PaneRenderer(self._blocks)
        self._clients: set[asyncio.Event] = set()
        self._heartbeats, self._closed = 0, False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(self._panes.run()), asyncio.create_task(self._send_heartbeats())]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()

    def close(self) -> None:
        """Ends every stream."""
        self._closed = True
        self._wake_all()

    async def messages(
        self, source: Feed | PaneGroup | None, sidebar: str | None, *, stays_open: bool
    ) -> AsyncGenerator[str]:
        """`sidebar` is the session to mark in the sidebar's list, empty for none, or None to send no list.

        A stream that does not stay open ends as soon as its client is up to date. The client then polls.
        """
        yield ": connected\n\n"
        feed = source if isinstance(source, Feed) else None
        wake, heartbeats, version = asyncio.Event(), self._heartbeats, None
        sent_panes: dict[str, str] = {}
        with self._ending_on_index_errors(), ExitStack() as subscriptions:
            channel, groups = await self._subscribe(source, wake, subscriptions)
            if sidebar is not None:
                listed = PaneGroup(self._services, lambda store: panes.sidebar_pane(self._services, store, None))
                groups.append(subscriptions.enter_context(self._panes.subscribe("sidebar", listed, wake)))
            while not self._closed:
                wake.clear()
                text = ""
                if feed and channel and version != channel.version:
                    version = channel.version
                    text, feed = await self._blocks.render(feed, channel)
                text += _pane_message(groups, sent_panes, sidebar)
                is_up_to_date = all(group.html for group in groups)
                if heartbeats != self._heartbeats:
                    heartbeats = self._heartbeats
                    text += sse.message("", "beat") if groups else ": still here\n\n"
                if text:
                    yield text
                if is_up_to_date and not stays_open:
                    return
                await wake.wait()

    async def _subscribe(
        self, source: Feed | PaneGroup | None, wake: asyncio.Event, subscriptions: ExitStack
    ) -> tuple[Channel | None, list[PaneGroup]]:
        services, keep = self._services, subscriptions.enter_context
        self._clients.add(wake)
        subscriptions.callback(self._clients.remove, wake)
        if not isinstance(source, Feed):
            return None, [keep(self._panes.subscribe(source, source, wake))] if source else []
        channel = keep(self._blocks.subscribe(source.session_id, wake))
        # After a restart, wait for what was logged meanwhile, so that a tab catches up in one step.
        deadline = time.monotonic() + READ_WAIT_S
        while services.indexer.is_behind(source.session_id) and time.monotonic() < deadline and not self._closed:
            await asyncio.sleep(0.01)
        if source.format == "json":
            return channel, []
        own = SessionPanes(services, source.session_id, channel)
        return channel, [keep(self._panes.subscribe(channel, own, wake))]

    @contextmanager
    def _ending_on_index_errors(self) -> Iterator[None]:
        """The client then reconnects, and a page that it asks for meanwhile says what is wrong."""
        try:
            yield
        except sqlite3.DatabaseError as error:
            if is_damage(error):
                self._services.indexer.report_damage()
            elif not isinstance(error, sqlite3.OperationalError):
                raise

    async def _send_heartbeats(self) -> None:
        while True:
            await asyncio.sleep(HEARTBEAT_S)
            self._heartbeats += 1
            self._wake_all()

    def _wake_all(self) -> None:
        for wake in self._clients:
            wake.set()


def _pane_message(groups: list[PaneGroup], sent: dict[str, str], current: str | None) -> str:
    """One message with the panes that differ from `sent`, which it updates."""
    changed: dict[str, str] = {}
    for group in groups:
        if group.error:
            raise group.error
        changed |= {name: html for name, html in group.html.items() if sent.get(name) != html}
    sent |= changed
    if current and "sidebar" in changed:
        # All sessions share one rendering of the sidebar, and differ only in which link is marked.
        link = f'<a href="/sessions/{current}"'
        changed["sidebar"] = changed["sidebar"].replace(link, f'{link} aria-current="page"')
    return sse.message("\n".join(changed.values())) if changed else ""
