"""A session's log, line by line."""

from starlette.responses import Response, StreamingResponse

from viewer.web.context import Context
from viewer.web.endpoint import Endpoint
from viewer.web.schemas.blocks import RawLogParams, RecordParams

LINES = 200
SHOWN_LINE_CHARS = 2_000
# More is read than is shown, so that a secret which crosses the cut is recognised.
READ_LINE_BYTES = 4 * SHOWN_LINE_CHARS + 1_000


def raw_log(context: Context, params: RawLogParams) -> Response:
    session, records, kind = context.session, context.records, params.kind
    following: dict[str, object] | None
    if kind is None:
        read, after = records.lines(params.place, LINES, READ_LINE_BYTES)
        lines, following = [(place, data, "") for place, data in read], after and after._asdict()
    else:
        skipped = context.store.sessions.skipped(session.id, kind, LINES + 1, params.start)
        starts = [one.place._replace(length=min(one.place.length, READ_LINE_BYTES)) for one in skipped[:LINES]]
        lines = [(one.place, records.raw(place), one.message) for one, place in zip(skipped, starts, strict=False)]
        following = {"kind": kind, "start": params.start + LINES} if skipped[LINES:] else None
    texts = [(place, data.decode(errors="replace").rstrip(), len(data), note) for place, data, note in lines]
    shown = [
        (place, text, place.length > size or len(text) > SHOWN_LINE_CHARS, note) for place, text, size, note in texts
    ]
    variables = {"kind": kind, "following": following, "files": records.files, "room": SHOWN_LINE_CHARS}
    return context.session_page("raw.html", lines=shown, **variables)


def record(context: Context, params: RecordParams) -> Response:
    return StreamingResponse(context.records.chunks(params.place), media_type="text/plain")


ROUTES = [Endpoint("/sessions/{session}/raw", raw_log), Endpoint("/sessions/{session}/record", record)]
