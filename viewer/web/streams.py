"""The routes that stay open."""

import asyncio
import sqlite3
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import suppress

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from viewer.limits import STREAMS, STREAMS_PER_BROWSER
from viewer.model.events import Cursor
from viewer.store.index import is_damage
from viewer.web import panes
from viewer.web.feeds import Feed, JsonFeed, ListFeed, PageFeed
from viewer.web.requests import facet_of, follower_of, hit_filter, list_cursor, session_of, whole_number

BROWSER_COOKIE = "session_viewer_browser"
HEARTBEAT_S = 5.0
TICK_S = 0.1
READ_WAIT_S = 2.0


def home(request: Request) -> Response:
    follower, before = follower_of(request), list_cursor(request)
    feed = ListFeed(follower, lambda store: panes.home_pane(follower, store, before))
    return page_stream(request, feed)


def rules(request: Request) -> Response:
    follower = follower_of(request)
    feed = ListFeed(follower, lambda store: panes.rules_panes(follower, store, request.query_params))
    with follower.index.snapshot() as store:
        # A bad filter must be refused before the stream begins.
        hit_filter(request.query_params, store, dismissed=False)
        whole_number(request, "start", 0)
    return page_stream(request, feed)


def page(request: Request) -> Response:
    feed = PageFeed(follower_of(request), request.path_params["session"], _cursor(request), facet_of(request))
    return page_stream(request, feed)


def events(request: Request) -> Response:
    with session_of(request) as (_, session):
        return _stream(request, JsonFeed(follower_of(request), session.id, _cursor(request)), None)


def _cursor(request: Request) -> Cursor | None:
    # A page reconnects to the address that it first used, so the header must win.
    given = request.headers.get("last-event-id") or request.query_params.get("after")
    return Cursor.parse(given) if given else None


def page_stream(request: Request, feed: Feed) -> Response:
    return _stream(request, feed, request.cookies.get(BROWSER_COOKIE))


def _stream(request: Request, feed: Feed, browser: str | None) -> Response:
    held: Counter[str | None] = request.app.state.streams
    if held.total() >= STREAMS:
        raise HTTPException(503, f"The limit of {STREAMS} open streams is reached.")
    return StreamingResponse(_within_budget(feed, held, browser), media_type="text/event-stream")


async def _within_budget(feed: Feed, held: Counter[str | None], browser: str | None) -> AsyncIterator[str]:
    """A browser opens six connections to a server at most. Its further windows get what is new and come again."""
    yield ": connected\n\n"
    stays = browser is None or held[browser] < STREAMS_PER_BROWSER
    held[browser] += stays
    nudged, loop = asyncio.Event(), asyncio.get_running_loop()

    def nudge() -> None:
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(nudged.set)

    try:
        with feed.follower.hub.listening(feed.session_id, nudge):
            await _until_read(feed)
            nudged.set()
            async for text in _messages(feed, nudged, stays):
                yield text
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise
        feed.follower.report_damage()
    finally:
        held[browser] -= stays
        if not held[browser]:
            del held[browser]


async def _until_read(feed: Feed) -> None:
    """A tab that comes back to a restarted viewer should catch up once, with all that was logged meanwhile."""
    deadline = time.monotonic() + READ_WAIT_S
    while feed.session_id and feed.follower.is_behind(feed.session_id) and time.monotonic() < deadline:
        if feed.follower.hub.closed:
            return
        await asyncio.sleep(0.01)


async def _messages(feed: Feed, nudged: asyncio.Event, stays: bool) -> AsyncIterator[str]:
    beat_at = time.monotonic()
    while not feed.follower.hub.closed:
        changed = nudged.is_set()
        nudged.clear()
        # Blocks go out before the panes are drawn, because they are what the reader is waiting for.
        if changed and (text := await run_in_threadpool(feed.events)):
            yield text
        if feed.state_is_due(changed) and (text := await run_in_threadpool(feed.state)):
            yield text
        if not stays:
            return
        if time.monotonic() - beat_at >= HEARTBEAT_S:
            beat_at = time.monotonic()
            yield feed.heartbeat
        with suppress(TimeoutError):
            async with asyncio.timeout(TICK_S):
                await nudged.wait()


ROUTES = [
    Route("/stream", home),
    Route("/rules/stream", rules),
    Route("/sessions/{session}/stream", page),
    Route("/api/sessions/{session}/events", events),
]
