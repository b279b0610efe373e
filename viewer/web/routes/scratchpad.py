"""A scratchpad's own page, and its JSON."""

from datetime import datetime
from typing import Any, NamedTuple

from markupsafe import Markup
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from viewer.agents.records import moment
from viewer.model.blocks import Block
from viewer.model.ids import digest
from viewer.model.sessions import Session
from viewer.queries.moment import Cutoff, SessionAt
from viewer.queries.notes import Notes, notes_of
from viewer.render.templating import render
from viewer.scratchpad.view import View, memory_of, view_of
from viewer.store.store import Store
from viewer.web.requests import block_of, services_of, session_of, start_of, whole_number
from viewer.web.routes.pages import page
from viewer.web.routes.streams import page_stream
from viewer.web.stream.feeds import ListFeed


class Shown(NamedTuple):
    session: Session
    pad: View
    notes: Notes
    # The point to which the reader has stepped back, if any: its time, its block, and how many blocks lead up to it.
    at: datetime | None
    block: Block | None
    step: int


def scratchpad_page(request: Request) -> Response:
    context: dict[str, Any] = _shown(request)._asdict() | {"start": start_of(request)}
    if "hx-request" in request.headers:
        return HTMLResponse(render("fragments/scratchpad.html", **context))
    return page(request, "scratchpad.html", **context)


def exact_text(request: Request) -> Response:
    pad = _shown(request).pad
    if pad.section is None:
        raise HTTPException(404, pad.error or "The session has no scratchpad.")
    return PlainTextResponse(pad.section.text)


def as_json(request: Request) -> Response:
    shown = _shown(request)
    return JSONResponse(shown.pad.public() | {"notes": shown.notes.public()})


def stream(request: Request) -> Response:
    """The page asks again with its own budget and time, so the stream only says when."""
    with session_of(request) as (_, session):
        memory = memory_of(session)

    def stamps() -> object:
        return memory and memory.stamps()

    def revision(store: Store) -> dict[str, Markup]:
        now = store.sessions.get(session.id)
        return {"revision": Markup(digest(str(now and now.cursor), str(stamps())))}

    return page_stream(request, ListFeed(services_of(request), revision, stamps))


def _shown(request: Request) -> Shown:
    budget = whole_number(request, "budget", services_of(request).settings.budget, most=10**9)
    with session_of(request) as (store, session):
        at, block = _point(request, store, session)
        order = block.order if block else 0
        step = store.blocks.count_before(session.id, order + 1) if block or at else session.block_count
        then = SessionAt(store, session, Cutoff(order, None, at.timestamp())) if at else None
        notes = notes_of(store, session, then)
    return Shown(session, view_of(memory_of(session), budget, history=True, at=at), notes, at, block, step)


def _point(request: Request, store: Store, session: Session) -> tuple[datetime | None, Block | None]:
    query, step = request.query_params, whole_number(request, "step", session.block_count)
    if query.get("block"):
        block: Block | None = block_of(store, session, query["block"])
    elif query.get("at"):
        # The plus of a zone that was not escaped arrives as a space.
        typed = query["at"].replace(" ", "+") if "T" in query["at"] else query["at"]
        if (at := moment(typed)) is None:
            raise HTTPException(400, "at must be an ISO 8601 time.")
        return at, store.blocks.last_at(session.id, at)
    else:
        block = store.blocks.nth(session.id, max(1, step)) if step < session.block_count else None
    return (block.time or session.started, block) if block else (None, None)


ROUTES = [
    Route("/sessions/{session}/scratchpad", scratchpad_page),
    Route("/sessions/{session}/scratchpad/text", exact_text),
    Route("/sessions/{session}/scratchpad/stream", stream),
    Route("/api/sessions/{session}/scratchpad", as_json),
]
