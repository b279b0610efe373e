"""Whole pages."""

import posixpath
import secrets

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from viewer.limits import LINE_BYTES
from viewer.model.blocks import Place
from viewer.queries.moment import Moment
from viewer.render.templating import MEDIA_TYPES, render, static_files
from viewer.sources.raw_records import RawRecords
from viewer.web import panes
from viewer.web.pager import Pager, render_run
from viewer.web.requests import facet_of, list_cursor, moment_of, services_of, session_of, start_of, whole_number
from viewer.web.routes.streams import BROWSER_COOKIE

RAW_LINES = 200
RAW_LINE_BYTES = 2_000


def home(request: Request) -> Response:
    services = services_of(request)
    with services.index.snapshot() as store:
        shown = panes.home_pane(services, store, list_cursor(request))
    return page(request, "home.html", panes=shown, cursor=request.query_params.get("cursor", ""))


def session(request: Request) -> Response:
    services, wanted = services_of(request), request.query_params.get("block")
    with session_of(request) as (store, found):
        target = store.blocks.get(found.id, wanted) if wanted else None
        facet, moment = facet_of(request), moment_of(request, store, found)
        if moment and target and target.order > moment.of(found).cutoff.order:
            moment = Moment(store, found, target)
        run = Pager.of(store, found, facet, moment).opening(target)
        shown = (
            panes.moment_panes(services, store, moment)
            if moment
            else panes.session_panes(services, store, found, first=True)
        )
        if moment and "hx-request" in request.headers:
            return HTMLResponse(render_run(found, run) + render("fragments/panes.html", panes=shown))
        shown |= panes.sidebar_pane(services, store, found.id)
    shown = shown if moment else shown | panes.scratchpad_pane(services, found)
    context = {"wanted": wanted, "target": target, "facet": facet, "at": moment and moment.block.id}
    return page(request, "session.html", session=found, run=run, panes=shown, **context)


def raw_log(request: Request) -> Response:
    """The log line by line or, with `kind`, its records of one unknown kind; an empty kind is the bad lines."""
    kind, start = request.query_params.get("kind"), start_of(request)
    with session_of(request) as (store, found):
        originals = RawRecords(store, found, services_of(request).settings.places)
        skipped = [] if kind is None else store.sessions.skipped(found.id, kind, RAW_LINES + 1, start)
    following: dict[str, object] | None = None
    if kind is None:
        read, after = originals.lines(_place(request), RAW_LINES, RAW_LINE_BYTES)
        lines = [(place, data, "") for place, data in read]
        following = after and after._asdict()
    else:
        starts = [one.place._replace(length=min(one.place.length, RAW_LINE_BYTES)) for one in skipped[:RAW_LINES]]
        lines = [(one.place, originals.raw(place), one.message) for one, place in zip(skipped, starts, strict=False)]
        following = {"kind": kind, "start": start + RAW_LINES} if len(skipped) > RAW_LINES else None
    shown = [(place, data.decode(errors="replace"), place.length > len(data), note) for place, data, note in lines]
    context = {"kind": kind, "lines": shown, "following": following, "files": originals.files}
    return page(request, "raw.html", session=found, **context)


def raw_record(request: Request) -> Response:
    with session_of(request) as (store, found):
        originals = RawRecords(store, found, services_of(request).settings.places)
    return PlainTextResponse(originals.raw(_place(request)))


async def static(request: Request) -> Response:
    if (data := static_files().get(name := request.path_params["name"])) is None:
        raise HTTPException(404, "There is no such file.")
    return Response(data, media_type=MEDIA_TYPES[posixpath.splitext(name)[1]])


def page(request: Request, template: str, status: int = 200, /, **context: object) -> Response:
    response = HTMLResponse(render(template, **context), status)
    if BROWSER_COOKIE not in request.cookies:
        response.set_cookie(BROWSER_COOKIE, secrets.token_hex(8), max_age=365 * 86400, httponly=True)
    return response


def _place(request: Request) -> Place:
    file, line, offset = (whole_number(request, name, int(name == "line")) for name in ("file", "line", "offset"))
    return Place(file, line, offset, whole_number(request, "length", 0, most=LINE_BYTES) or LINE_BYTES)


ROUTES = [
    Route("/", home),
    Route("/static/{build}/{name:path}", static),
    Route("/sessions/{session}", session),
    Route("/sessions/{session}/raw", raw_log),
    Route("/sessions/{session}/record", raw_record),
]
