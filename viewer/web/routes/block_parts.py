"""The parts of a block that load on demand."""

from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse, Response

from viewer.limits import IMAGE_TYPES, WHOLE_CHARS
from viewer.model.blocks import Block
from viewer.queries.compaction import compacted_by
from viewer.render.ansi import masked_start
from viewer.render.secrets import current_masks, revealed, without_placeholders
from viewer.sources.block_content import decoded_image, indented_records, plain_text
from viewer.sources.raw_records import Unavailable
from viewer.web.chunked import chunked_response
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
    whole = plain_text(
        context.records, _block(context, params), _masked if params.masked else None, current_masks().version
    )
    return chunked_response(whole, "text/plain")


def raw(context: Context, params: MomentParams) -> Response:
    records = indented_records(context.records, _block(context, params), RAW_CHARS)
    return fragment("raw", session=context.session, records=records)


def image(context: Context, params: MomentParams) -> Response:
    try:
        media_type, data = decoded_image(context.records, _block(context, params), context.path["number"])
    except (IndexError, ValueError):
        raise HTTPException(404, "The log holds no such image.") from None
    if media_type not in IMAGE_TYPES or not data:
        raise HTTPException(415, "Only PNG, JPEG, GIF and WebP images are shown.")
    return chunked_response(data, media_type)


def compacted(context: Context) -> Response:
    content = compacted_by(context.store, context.session, context.block(context.path["block"]))
    return fragment("loss", session=context.session, loss=content)


def secret(context: Context) -> Response:
    if (value := revealed(context.path["key"])) is None:
        raise HTTPException(404, "Reload the page to reveal this.")
    return PlainTextResponse(value)


def _masked(text: str) -> str:
    return without_placeholders(masked_start(text))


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
