"""Runs of blocks for the page, and the parts of a block that load on demand."""

import base64
import binascii
import json
from typing import Literal, NamedTuple

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from viewer.limits import PAGE_BLOCKS
from viewer.live.originals import Originals, Unavailable
from viewer.model.blocks import Block
from viewer.model.sessions import Session
from viewer.render.secrets import masked
from viewer.store.store import Store
from viewer.web.requests import block_of, facet_of, follower_of, session_of, whole_number
from viewer.web.templating import render

# More than this would stall the tab. The rest is one link away, as plain text.
WHOLE_CHARS = 1_000_000
RAW_CHARS = 100_000
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


class Run(NamedTuple):
    """Blocks for the page's script to merge in, and whether there are more on either side."""

    mode: Literal["live", "earlier", "later", "reset"]
    blocks: list[Block]
    earlier: bool = False
    later: bool = False


def run_of(
    store: Store, session: Session, mode: Literal["earlier", "later", "reset"], blocks: list[Block], facet: str
) -> Run:
    if not blocks:
        return Run(mode, [])
    earlier = store.blocks.before(session.id, blocks[0].order, 1, facet)
    return Run(mode, blocks, bool(earlier), bool(store.blocks.after(session.id, blocks[-1].order, 1, facet)))


def opening_run(store: Store, session: Session, facet: str, around: Block | None = None) -> Run:
    after = store.blocks.after(session.id, around.order, PAGE_BLOCKS // 2, facet) if around else []
    before = store.blocks.before(session.id, around.order + 1 if around else None, PAGE_BLOCKS - len(after), facet)
    return run_of(store, session, "reset", before + after, facet)


def render_run(session: Session | None, run: Run) -> str:
    return render("fragments/run.html", session=session, run=run)


def page(request: Request) -> Response:
    facet = facet_of(request)
    with session_of(request) as (store, session):
        if "before" in request.query_params:
            blocks = store.blocks.before(session.id, whole_number(request, "before", 0), PAGE_BLOCKS, facet)
            run = run_of(store, session, "earlier", blocks, facet)
        elif "after" in request.query_params:
            blocks = store.blocks.after(session.id, whole_number(request, "after", 0), PAGE_BLOCKS, facet)
            run = run_of(store, session, "later", blocks, facet)
        else:
            run = opening_run(store, session, facet)
    return HTMLResponse(render_run(session, run))


def nested(request: Request) -> Response:
    """A sub-agent's newest blocks, to show inside its parent's transcript."""
    with session_of(request) as (store, session):
        blocks = store.blocks.before(session.id, None, PAGE_BLOCKS)
        children = store.sessions.children(session.id)
    return HTMLResponse(render("fragments/nested.html", session=session, blocks=blocks, children=children))


def body(request: Request) -> Response:
    """A fold's content as stored or, with `whole`, as the log has it."""
    session, block, originals = _block(request)
    whole, trouble = "whole" in request.query_params, None
    if whole:
        try:
            _restore(block, originals)
        except Unavailable as error:
            trouble = str(error)
    most = WHOLE_CHARS if whole else None
    return HTMLResponse(render("fragments/body.html", session=session, block=block, most=most, trouble=trouble))


def text(request: Request) -> Response:
    _, block, originals = _block(request)
    _restore(block, originals)
    called = f"{block.tool} {block.target}" if block.type == "tool_call" else None
    whole = "\n".join(filter(None, [called, block.text, *(diff.text for diff in block.diffs or []), block.output]))
    return PlainTextResponse(masked(whole) if "masked" in request.query_params else whole)


def raw(request: Request) -> Response:
    session, block, originals = _block(request)
    records = [json.dumps(record, indent=2, ensure_ascii=False) for record in originals.records(block)]
    places = [*block.records, *block.records[-1:] * len(records)]
    shown = list(zip(places, records, strict=False))
    return HTMLResponse(render("fragments/raw.html", session=session, records=shown, most=RAW_CHARS))


def image(request: Request) -> Response:
    _, block, originals = _block(request)
    try:
        media_type, encoded = originals.result(block).images[request.path_params["number"]]
        data = base64.b64decode(encoded)
    except (IndexError, ValueError, binascii.Error):
        raise HTTPException(404, "The log holds no such image.") from None
    if media_type not in IMAGE_TYPES or not data:
        raise HTTPException(415, "Only PNG, JPEG, GIF and WebP images are shown.")
    return Response(data, media_type=media_type)


def _block(request: Request) -> tuple[Session, Block, Originals]:
    with session_of(request) as (store, session):
        block = block_of(store, session, request.path_params["block"])
        return session, block, Originals(store, session, follower_of(request).settings.places)


def _restore(block: Block, originals: Originals) -> None:
    if block.output_omitted or any(diff.omitted_lines for diff in block.diffs or []):
        result = originals.result(block)
        block.output, block.diffs = result.output or block.output, result.diffs or block.diffs
    if block.output_file:
        block.output = originals.saved_output(block)


ROUTES = [
    Route("/sessions/{session}/nested", nested),
    Route("/sessions/{session}/blocks", page),
    Route("/sessions/{session}/blocks/{block}/body", body),
    Route("/sessions/{session}/blocks/{block}/text", text),
    Route("/sessions/{session}/blocks/{block}/raw", raw),
    Route("/sessions/{session}/blocks/{block}/images/{number:int}", image),
]
