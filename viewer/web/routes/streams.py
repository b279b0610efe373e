"""The routes that stay open."""

from collections import Counter
from contextlib import aclosing

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from viewer.limits import STREAMS, STREAMS_PER_BROWSER
from viewer.model.events import Cursor
from viewer.web import panes
from viewer.web.file_limit import max_streams
from viewer.web.requests import facet_of, hit_filter, list_cursor, services_of, session_of, start_of
from viewer.web.stream.connections import Connections
from viewer.web.stream.feeds import BlockFeed, JsonFeed, ListFeed, PageFeed

BROWSER_COOKIE = "session_viewer_browser"


def home(request: Request) -> Response:
    services, before = services_of(request), list_cursor(request)
    feed = ListFeed(services, lambda store: panes.home_pane(services, store, before))
    return page_stream(request, feed)


def rules(request: Request) -> Response:
    services = services_of(request)
    feed = ListFeed(services, lambda store: panes.rules_panes(services, store, request.query_params))
    with services.index.snapshot() as store:
        # A bad filter must be refused before the stream begins.
        hit_filter(request.query_params, store, dismissed=False)
        start_of(request)
    return page_stream(request, feed)


def page(request: Request) -> Response:
    feed = PageFeed(services_of(request), request.path_params["session"], _cursor(request), facet_of(request))
    return page_stream(request, feed)


def events(request: Request) -> Response:
    with session_of(request) as (_, session):
        return _Stream(JsonFeed(services_of(request), session.id, _cursor(request)), None)


def _cursor(request: Request) -> Cursor | None:
    # A page reconnects to the address that it first used, so the header must win.
    given = request.headers.get("last-event-id") or request.query_params.get("after")
    return Cursor.parse(given) if given else None


def page_stream(request: Request, feed: BlockFeed | ListFeed) -> Response:
    return _Stream(feed, request.cookies.get(BROWSER_COOKIE))


class _Stream(Response):
    """Streams are counted here, on the event loop, so that many which come at once cannot pass the limit."""

    def __init__(self, feed: BlockFeed | ListFeed, browser: str | None) -> None:
        super().__init__()
        self._feed, self._browser = feed, browser

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        state, browser = scope["app"].state, self._browser
        if not hasattr(state, "switchboard"):
            state.switchboard = Connections(self._feed.services)
        held: Counter[str | None] = state.streams
        if held.total() >= (most := max_streams()):
            cause = " It is this low because of the system's limit on open files (ulimit -n)." if most < STREAMS else ""
            raise HTTPException(503, f"The limit of {most:,} open streams is reached.{cause}")
        # A browser opens six connections to a server at most, so its further windows must not hold one.
        stays = browser is None or held[browser] < STREAMS_PER_BROWSER
        held[browser] += stays
        try:
            async with aclosing(state.switchboard.messages(self._feed, stays=stays)) as messages:
                await StreamingResponse(messages, media_type="text/event-stream")(scope, receive, send)
        finally:
            held[browser] -= stays
            if not held[browser]:
                del held[browser]


ROUTES = [
    Route("/stream", home),
    Route("/rules/stream", rules),
    Route("/sessions/{session}/stream", page),
    Route("/api/sessions/{session}/events", events),
]
