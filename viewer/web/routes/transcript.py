"""Runs of blocks for the page, and the parts of a block that load on demand."""

import base64
import binascii
import json

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from viewer.limits import IMAGE_TYPES, PAGE_BLOCKS, WHOLE_CHARS
from viewer.model.blocks import Block
from viewer.model.sessions import Session
from viewer.render.secrets import masked
from viewer.render.templating import render
from viewer.sources.raw_records import RawRecords, Unavailable
from viewer.web.pager import Pager, render_run
from viewer.web.requests import block_of, facet_of, moment_of, services_of, session_of, whole_number

RAW_CHARS = 100_000


def page(request: Request) -> Response:
    query = request.query_params
    with session_of(request) as (store, session):
        pager = Pager.of(store, session, facet_of(request), moment_of(request, store, session))
        if "before" in query:
            run = pager.run("earlier", pager.before(whole_number(request, "before", 0), PAGE_BLOCKS))
        elif "after" in query:
            run = pager.run("later", pager.after(whole_number(request, "after", 0), PAGE_BLOCKS))
        else:
            run = pager.opening(store.blocks.get(session.id, query.get("around", "")))
    return HTMLResponse(render_run(session, run))


def nested(request: Request) -> Response:
    """A sub-agent's newest blocks, to show inside its parent's transcript."""
    with session_of(request) as (store, session):
        moment = moment_of(request, store, session)
        blocks = Pager.of(store, session, "", moment).before(None, PAGE_BLOCKS)
        children = store.sessions.children(session.id)
        session = moment.of(session).session() if moment else session
    return HTMLResponse(render("fragments/nested.html", session=session, blocks=blocks, children=children))


def body(request: Request) -> Response:
    """A fold's content as stored or, with `whole`, as the log has it."""
    session, block, originals = _block(request)
    whole, trouble = "whole" in request.query_params, None
    if whole:
        try:
            originals.restore(block)
        except Unavailable as error:
            trouble = str(error)
    most = WHOLE_CHARS if whole else None
    return HTMLResponse(render("fragments/body.html", session=session, block=block, most=most, trouble=trouble))


def text(request: Request) -> Response:
    _, block, originals = _block(request)
    originals.restore(block)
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


def _block(request: Request) -> tuple[Session, Block, RawRecords]:
    with session_of(request) as (store, session):
        block = block_of(store, session, request.path_params["block"])
        if moment := moment_of(request, store, session):
            block = moment.of(session).revert(block)
        return session, block, RawRecords(store, session, services_of(request).settings.places)


ROUTES = [
    Route("/sessions/{session}/nested", nested),
    Route("/sessions/{session}/blocks", page),
    Route("/sessions/{session}/blocks/{block}/body", body),
    Route("/sessions/{session}/blocks/{block}/text", text),
    Route("/sessions/{session}/blocks/{block}/raw", raw),
    Route("/sessions/{session}/blocks/{block}/images/{number:int}", image),
]
