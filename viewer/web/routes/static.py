"""Scripts and style sheets."""

import posixpath

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from viewer.render.assets import MEDIA_TYPES, static_files


async def static(request: Request) -> Response:
    """They are in memory, so this runs on the event loop and never waits for a thread."""
    if (data := static_files().get(name := request.path_params["name"])) is None:
        raise HTTPException(404, "There is no such file.")
    return Response(data, media_type=MEDIA_TYPES[posixpath.splitext(name)[1]])


ROUTES = [Route("/static/{build}/{name:path}", static)]
