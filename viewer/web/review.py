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
from viewer.live.keeper import LastCopy
from viewer.live.originals import Originals
from viewer.past.find import find
from viewer.past.loss import loss_at
from viewer.past.summary import summary_of
from viewer.past.timeline import COLUMNS, LANES, timeline_of
from viewer.render.templating import render
from viewer.web.courtesy import giving_way
from viewer.web.pages import page
from viewer.web.requests import block_of, choice, follower_of, moment_of, session_of

KEPT_WAIT_S = 5


@giving_way()
def summary_page(request: Request) -> Response:
    with session_of(request) as (store, session):
        summary = summary_of(store, session)
    return page(request, "summary.html", session=session, summary=summary)


def summary_api(request: Request) -> Response:
    with session_of(request) as (store, session):
        return JSONResponse(summary_of(store, session).public())


@giving_way()
def timeline(request: Request) -> Response:
    with session_of(request) as (store, session):
        hits = set(store.hits.orders(session.id))
        # A sub-agent's hit is marked at the call that started it.
        for child in store.sessions.children(session.id):
            call = store.blocks.get(session.id, child.parent_block or "")
            if call and any(map(store.hits.orders, store.sessions.with_descendants(child.id))):
                hits.add(call.order)
        state = (session.id, session.cursor, hits)
        drawn_for, html = getattr(request.app.state, "timeline", (None, ""))
        if drawn_for != state:
            picture = timeline_of(store.outline.steps(session.id), hits)
            html = render("fragments/timeline.html", timeline=picture, lanes=LANES, columns=COLUMNS)
            # Whoever digs opens one session again and again.
            request.app.state.timeline = (state, html)
    return HTMLResponse(html)


@giving_way()
def find_api(request: Request) -> Response:
    with session_of(request) as (store, session):
        originals = Originals(store, session, follower_of(request).settings.places)
        moment = moment_of(request, store, session)
        found = find(
            store, session.id, originals, request.query_params.get("q", ""), moment.of(session) if moment else None
        )
    return JSONResponse(to_builtins(found) | {"matches": [match._asdict() for match in found.matches]})


def lost(request: Request) -> Response:
    with session_of(request) as (store, session):
        marker = block_of(store, session, request.path_params["block"])
        loss = loss_at(store, session, marker)
    return HTMLResponse(render("fragments/loss.html", session=session, loss=loss))


def export(request: Request) -> Response:
    query, places = request.query_params, follower_of(request).settings.places
    format, masked = (
        format_for(query.get("format") or "html"),
        choice(request, "secrets", ("masked", "shown")) != "shown",
    )
    with ExitStack() as stack:
        store, session = stack.enter_context(session_of(request))
        selection = select(store, places, session, *(query.get(name, "") for name in ("from", "to", "hit")))
        snapshot = stack.pop_all()

    def body() -> Iterator[str]:
        with snapshot:
            yield from pieces(selection, format, masked=masked)

    disposition = f'attachment; filename="session-{session.id}{"-hit" if query.get("hit") else ""}.{format.ENDINGS[0]}"'
    return StreamingResponse(body(), headers={"Content-Disposition": disposition}, media_type=format.MEDIA_TYPE)


def keep(request: Request) -> Response:
    keeper, wanted = follower_of(request).keeper, request.method == "PUT"
    even_last = bool(choice(request, "last_copy", ("delete",)))
    with session_of(request) as (_, session):
        pass
    try:
        keeper.keep(session.id) if wanted else keeper.unkeep(session.id, even_last=even_last)
    except InputError as error:
        raise HTTPException(409 if isinstance(error, LastCopy) else 503, str(error)) from None
    # The answer waits for the index, so that whoever asks next is told the same.
    deadline = time.monotonic() + KEPT_WAIT_S
    while bool(session.kept) != wanted and time.monotonic() < deadline:
        time.sleep(0.02)
        with follower_of(request).index.snapshot() as store:
            if (now := store.sessions.get(session.id)) is None:
                break
        session = now
    return Response(status_code=204)


ROUTES = [
    Route("/sessions/{session}/summary", summary_page),
    Route("/sessions/{session}/timeline", timeline),
    Route("/sessions/{session}/blocks/{block}/lost", lost),
    Route("/api/sessions/{session}/summary", summary_api),
    Route("/api/sessions/{session}/find", find_api),
    Route("/api/sessions/{session}/export", export),
    Route("/api/sessions/{session}/keep", keep, methods=["PUT", "DELETE"]),
]
