"""Looking back over one session: its summary and timeline, finding text in it, exporting it and keeping it."""

import time
from collections.abc import Iterator
from contextlib import ExitStack

from msgspec import to_builtins
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from viewer.errors import InputError
from viewer.export.document import format_for, pieces
from viewer.export.selection import select
from viewer.keep.service import LastCopy
from viewer.model.sessions import Session
from viewer.queries.compaction import compacted_by
from viewer.queries.find import find
from viewer.queries.summary import summary_of
from viewer.queries.timeline import COLUMNS, LANES, orders_with_hits, timeline_of
from viewer.render.templating import render
from viewer.sources.raw_records import RawRecords
from viewer.store.index import Index
from viewer.store.store import Store
from viewer.web.requests import block_of, choice, moment_of, services_of, session_of
from viewer.web.routes.pages import page

KEPT_WAIT_S = 5


class _LastTimeline:
    """Drawing one reads the whole session, and whoever digs opens the same session again and again."""

    def __init__(self) -> None:
        self._drawn: tuple[object, str] = (None, "")

    def html_for(self, store: Store, session: Session) -> str:
        hits = orders_with_hits(store, session.id)
        state, (drawn_for, html) = (session.id, session.cursor, hits), self._drawn
        if drawn_for != state:
            picture = timeline_of(store.outline.steps(session.id), hits)
            html = render("fragments/timeline.html", timeline=picture, lanes=LANES, columns=COLUMNS)
            self._drawn = (state, html)
        return html


_last_timeline = _LastTimeline()


def summary_page(request: Request) -> Response:
    with session_of(request) as (store, session):
        summary = summary_of(store, session)
    return page(request, "summary.html", session=session, summary=summary)


def summary_api(request: Request) -> Response:
    with session_of(request) as (store, session):
        return JSONResponse(summary_of(store, session).public())


def timeline(request: Request) -> Response:
    with session_of(request) as (store, session):
        return HTMLResponse(_last_timeline.html_for(store, session))


def find_api(request: Request) -> Response:
    with session_of(request) as (store, session):
        originals = RawRecords(store, session, services_of(request).settings.places)
        moment = moment_of(request, store, session)
        then = moment.of(session) if moment else None
        found = find(store, session.id, originals, request.query_params.get("q", ""), then)
    return JSONResponse(to_builtins(found) | {"matches": [match._asdict() for match in found.matches]})


def lost(request: Request) -> Response:
    with session_of(request) as (store, session):
        marker = block_of(store, session, request.path_params["block"])
        loss = compacted_by(store, session, marker)
    return HTMLResponse(render("fragments/loss.html", session=session, loss=loss))


def export(request: Request) -> Response:
    query, places = request.query_params, services_of(request).settings.places
    format = format_for(query.get("format") or "html")
    masked = choice(request, "secrets", ("masked", "shown")) != "shown"
    with ExitStack() as stack:
        store, session = stack.enter_context(session_of(request))
        selection = select(store, places, session, *(query.get(name, "") for name in ("from", "to", "hit")))
        snapshot = stack.pop_all()

    def body() -> Iterator[str]:
        with snapshot:
            yield from pieces(selection, format, masked=masked)

    name = f"session-{session.id}-hit" if query.get("hit") else f"session-{session.id}"
    headers = {"Content-Disposition": f'attachment; filename="{name}.{format.ENDINGS[0]}"'}
    return StreamingResponse(body(), headers=headers, media_type=format.MEDIA_TYPE)


def keep(request: Request) -> Response:
    services, wanted = services_of(request), request.method == "PUT"
    even_last = bool(choice(request, "last_copy", ("delete",)))
    with session_of(request) as (_, session):
        session_id = session.id
    try:
        if wanted:
            services.indexer.keep(session_id)
        else:
            services.indexer.unkeep(session_id, even_last=even_last)
    except InputError as error:
        raise HTTPException(409 if isinstance(error, LastCopy) else 503, str(error)) from None
    _wait_for_index(services.index, session_id, kept=wanted)
    return Response(status_code=204)


def _wait_for_index(index: Index, session_id: str, *, kept: bool) -> None:
    """So that whoever asks next is told the same."""
    deadline = time.monotonic() + KEPT_WAIT_S
    while time.monotonic() < deadline:
        with index.snapshot() as store:
            session = store.sessions.get(session_id)
        if session is None or bool(session.kept) == kept:
            return
        time.sleep(0.02)


ROUTES = [
    Route("/sessions/{session}/summary", summary_page),
    Route("/sessions/{session}/timeline", timeline),
    Route("/sessions/{session}/blocks/{block}/lost", lost),
    Route("/api/sessions/{session}/summary", summary_api),
    Route("/api/sessions/{session}/find", find_api),
    Route("/api/sessions/{session}/export", export),
    Route("/api/sessions/{session}/keep", keep, methods=["PUT", "DELETE"]),
]
