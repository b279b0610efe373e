"""A session's scratchpad, now or at an earlier point."""

from datetime import datetime
from typing import NamedTuple

from markupsafe import Markup
from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse, Response

from viewer.model.blocks import Block
from viewer.model.ids import digest
from viewer.queries.moment import Cutoff, SessionAt
from viewer.queries.notes import Notes, notes_of
from viewer.scratchpad.view import View, memory_of, view_of
from viewer.store.store import Store
from viewer.web.context import Context, fragment
from viewer.web.endpoint import Endpoint
from viewer.web.routes.streams import page_stream
from viewer.web.schemas.scratchpad import ScratchpadJson, ScratchpadPageParams, ScratchpadParams
from viewer.web.stream.pane_renderer import PaneGroup


class Shown(NamedTuple):
    pad: View
    notes: Notes
    # The point to which the user has stepped back, if any: its time, its block, and the number of that block.
    at: datetime | None
    block: Block | None
    step: int


def scratchpad_page(context: Context, params: ScratchpadPageParams) -> Response:
    variables = _shown(context, params)._asdict() | {"start": params.start}
    if context.is_htmx:
        return fragment("scratchpad", session=context.session, **variables)
    return context.session_page("scratchpad.html", **variables)


def exact_text(context: Context, params: ScratchpadParams) -> Response:
    pad = _shown(context, params).pad
    if pad.section is None:
        raise HTTPException(404, pad.error or "The session has no scratchpad.")
    return PlainTextResponse(pad.section.text)


def scratchpad(context: Context, params: ScratchpadParams) -> ScratchpadJson:
    """A session's scratchpad and working notes."""
    shown = _shown(context, params)
    return ScratchpadJson.of_view(shown.pad, shown.notes)


def stream(context: Context) -> Response:
    """Sends only a revision. When that changes, the page fetches the scratchpad with its own budget and time."""
    session, memory = context.session, memory_of(context.session)

    def stamps() -> object:
        return memory and memory.stamps()

    def revision(store: Store) -> dict[str, Markup]:
        now = store.sessions.get(session.id)
        return {"revision": Markup(digest(str(now and now.cursor), str(stamps())))}

    return page_stream(context.request, PaneGroup(context.services, revision, stamps))


def _shown(context: Context, params: ScratchpadParams) -> Shown:
    store, session, (at, block) = context.store, context.session, _point(context, params)
    budget = context.services.settings.budget if params.budget is None else params.budget
    order = block.order if block else 0
    step = store.blocks.count_before(session.id, order + 1) if block or at else session.block_count
    notes = notes_of(store, session, SessionAt(store, session, Cutoff(order, None, at.timestamp())) if at else None)
    return Shown(view_of(memory_of(session), budget, history=True, at=at), notes, at, block, step)


def _point(context: Context, params: ScratchpadParams) -> tuple[datetime | None, Block | None]:
    blocks, session, block = context.store.blocks, context.session, None
    if params.block:
        block = context.block(params.block)
    elif params.at:
        return params.at, blocks.last_at(session.id, params.at)
    elif params.step is not None and params.step < session.block_count:
        block = blocks.nth(session.id, max(1, params.step))
    return (block.time or session.started, block) if block else (None, None)


ROUTES = [
    Endpoint("/sessions/{session}/scratchpad", scratchpad_page),
    Endpoint("/sessions/{session}/scratchpad/text", exact_text),
    Endpoint("/sessions/{session}/scratchpad/stream", stream),
    Endpoint("/api/sessions/{session}/scratchpad", scratchpad),
]
