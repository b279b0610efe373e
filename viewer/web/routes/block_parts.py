"""The parts of a block that load on demand."""

import base64
import json

from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse, Response

from viewer.limits import IMAGE_TYPES, WHOLE_CHARS
from viewer.model.blocks import Block
from viewer.queries.compaction import compacted_by
from viewer.render.secrets import masked, revealed
from viewer.sources.raw_records import Unavailable
from viewer.web.context import Context, fragment
from viewer.web.endpoint import Endpoint
from viewer.web.schemas.blocks import (
    BlockBodyParams,
    BlockTextParams,
    MomentParams,
)

RAW_CHARS = 100_000


def body(context: Context, params: BlockBodyParams) -> Response:
    """A fold's content as stored or, with `whole`, as the log has it."""
    block, trouble = _block(context, params), None
    if params.whole:
        try:
            context.records.restore(block)
        except Unavailable as error:
            trouble = str(error)
    most = WHOLE_CHARS if params.whole else None
    return fragment("body", session=context.session, block=block, most=most, trouble=trouble)


def text(context: Context, params: BlockTextParams) -> Response:
    context.records.restore(block := _block(context, params))
    called = f"{block.tool} {block.target}" if block.type == "tool_call" else None
    whole = "\n".join(filter(None, [called, block.text, *(diff.text for diff in block.diffs or []), block.output]))
    return PlainTextResponse(masked(whole) if params.masked else whole)


def raw(context: Context, params: MomentParams) -> Response:
    block = _block(context, params)
    records = [json.dumps(record, indent=2, ensure_ascii=False) for record in context.records.records(block)]
    places = [*block.records, *block.records[-1:] * len(records)]
    return fragment("raw", session=context.session, records=list(zip(places, records, strict=False)), most=RAW_CHARS)


def image(context: Context, params: MomentParams) -> Response:
    try:
        media_type, encoded = context.records.result(_block(context, params)).images[context.path["number"]]
        data = base64.b64decode(encoded)
    except (IndexError, ValueError):
        raise HTTPException(404, "The log holds no such image.") from None
    if media_type not in IMAGE_TYPES or not data:
        raise HTTPException(415, "Only PNG, JPEG, GIF and WebP images are shown.")
    return Response(data, media_type=media_type)


def compacted(context: Context) -> Response:
    content = compacted_by(context.store, context.session, context.block(context.path["block"]))
    return fragment("loss", session=context.session, loss=content)


def secret(context: Context) -> Response:
    if (value := revealed(context.path["key"])) is None:
        raise HTTPException(404, "Reload the page to reveal this.")
    return PlainTextResponse(value)


def _block(context: Context, params: MomentParams) -> Block:
    block, past = context.block(context.path["block"]), context.session_at(params.at)
    return past.revert(block) if past else block


ROUTES = [
    Endpoint("/sessions/{session}/blocks/{block}/body", body),
    Endpoint("/sessions/{session}/blocks/{block}/text", text),
    Endpoint("/sessions/{session}/blocks/{block}/raw", raw),
    Endpoint("/sessions/{session}/blocks/{block}/images/{number:int}", image),
    Endpoint("/sessions/{session}/blocks/{block}/lost", compacted),
    Endpoint("/secrets/{key}", secret),
]
