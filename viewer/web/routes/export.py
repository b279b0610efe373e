"""Downloading a session as a file."""

from collections.abc import Iterator

from starlette.responses import Response, StreamingResponse

from viewer.export.document import format_for, pieces
from viewer.export.selection import select
from viewer.web.context import Context
from viewer.web.endpoint import Endpoint
from viewer.web.schemas.export import ExportParams


def export(context: Context, params: ExportParams) -> Response:
    """A session, a range of its blocks or one hit, as an HTML or Markdown file."""
    session, format, places = context.session, format_for(params.format), context.services.settings.places
    selection = select(context.store, places, session, params.first, params.last, params.hit)
    # The body is streamed after this function returns, so it takes over the snapshot.
    snapshot = context.resources.pop_all()

    def body() -> Iterator[str]:
        with snapshot:
            yield from pieces(selection, format, masked=params.secrets == "masked")

    name = f"session-{session.id}{'-hit' if params.hit else ''}.{format.ENDINGS[0]}"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(body(), headers=headers, media_type=format.MEDIA_TYPE)


ROUTES = [Endpoint("/api/sessions/{session}/export", export, content={"text/html": [], "text/markdown": []})]
