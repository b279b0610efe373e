"""The routes that answer with server-sent events."""

from contextlib import aclosing

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from viewer.limits import STREAMS, STREAMS_PER_BROWSER
from viewer.model.events import Cursor
from viewer.web import panes
from viewer.web.context import BROWSER_COOKIE, Context
from viewer.web.endpoint import Endpoint
from viewer.web.file_limit import max_streams
from viewer.web.schemas.blocks import BlockJson, CatchUpJson, EventParams, PageStreamParams
from viewer.web.schemas.hits import RulesPageParams
from viewer.web.schemas.sessions import CursorParams
from viewer.web.stream.connections import Connections
from viewer.web.stream.feeds import Feed
from viewer.web.stream.pane_renderer import PaneGroup


def home(context: Context, params: CursorParams) -> Response:
    services, alerts = context.services, context.services.alerts
    group = PaneGroup(
        services,
        lambda store: panes.home_pane(services, store, params.before, params.machine),
        watch=lambda: (alerts.addresses, alerts.trouble),
    )
    return _Stream(group, None, context.request.cookies.get(BROWSER_COOKIE))


def rules(context: Context, params: RulesPageParams) -> Response:
    services = context.services
    return page_stream(context.request, PaneGroup(services, lambda store: panes.rules_panes(services, store, params)))


def page(context: Context, params: PageStreamParams) -> Response:
    feed = Feed("html", context.path["session"], _cursor(context, params), params.show)
    return page_stream(context.request, feed)


def sidebar(context: Context) -> Response:
    return page_stream(context.request, None)


def events(context: Context, params: EventParams) -> Response:
    """A session's changes, as server-sent events. The schema describes the data of one event."""
    return _Stream(Feed("json", context.session.id, _cursor(context, params)), None, None)


def _cursor(context: Context, params: EventParams) -> Cursor | None:
    # A page reconnects to the address that it first used, so the header must win.
    given = context.request.headers.get("last-event-id") or params.after
    return Cursor.parse(given) if given else None


def page_stream(request: Request, source: Feed | PaneGroup | None) -> Response:
    """The source's changes, and the sidebar's."""
    return _Stream(source, request.path_params.get("session", ""), request.cookies.get(BROWSER_COOKIE))


class _Stream(Response):
    """Streams are counted here, on the event loop, so that many which come at once cannot pass the limit."""

    def __init__(self, source: Feed | PaneGroup | None, sidebar: str | None, browser: str | None) -> None:
        super().__init__()
        self._source, self._sidebar, self._browser = source, sidebar, browser

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        connections: Connections = scope["app"].state.connections
        held, browser = connections.by_browser, self._browser
        if held.total() >= (most := max_streams()):
            cause = " It is this low because of the system's limit on open files (ulimit -n)." if most < STREAMS else ""
            raise HTTPException(503, f"The limit of {most:,} open streams is reached.{cause}")
        # A browser opens at most six connections to a server, so its further windows poll instead of holding one.
        stays_open = browser is None or held[browser] < STREAMS_PER_BROWSER
        held[browser] += stays_open
        try:
            async with aclosing(connections.messages(self._source, self._sidebar, stays_open=stays_open)) as messages:
                # Without this header, nginx holds messages back until its buffer is full.
                response = StreamingResponse(messages, 200, {"X-Accel-Buffering": "no"}, "text/event-stream")
                await response(scope, receive, send)
        finally:
            held[browser] -= stays_open
            if not held[browser]:
                del held[browser]


ROUTES = [
    Endpoint("/stream", home),
    Endpoint("/rules/stream", rules),
    Endpoint("/sidebar/stream", sidebar),
    Endpoint("/sessions/{session}/sidebar/stream", sidebar),
    Endpoint("/sessions/{session}/stream", page),
    Endpoint("/api/sessions/{session}/events", events, content={"text/event-stream": [BlockJson, CatchUpJson]}),
]
