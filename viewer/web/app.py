"""The Starlette application."""

import sqlite3
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from viewer.config import Settings
from viewer.errors import InputError
from viewer.follow.tail import OutOfFiles
from viewer.render.templating import render
from viewer.services import open_services
from viewer.sources.raw_records import Unavailable
from viewer.store.index import is_damage
from viewer.web.guard import Guard
from viewer.web.requests import NoSession, services_of
from viewer.web.routes import api, controls, pages, rules, scratchpad, search, session_tools, streams, transcript


def create_app(settings: Settings) -> Starlette:
    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        with open_services(settings) as services:
            app.state.services, app.state.streams = services, Counter()
            yield

    return Starlette(
        lifespan=lifespan,
        routes=[
            *pages.ROUTES,
            *transcript.ROUTES,
            *streams.ROUTES,
            *api.ROUTES,
            *controls.ROUTES,
            *rules.ROUTES,
            *scratchpad.ROUTES,
            *search.ROUTES,
            *session_tools.ROUTES,
        ],
        middleware=[Middleware(Guard, host=settings.host, token=settings.token)],
        exception_handlers=dict.fromkeys((HTTPException, InputError, Unavailable, sqlite3.DatabaseError), _explain),
    )


def _explain(request: Request, error: Exception) -> Response:
    services, status, reason = services_of(request), 410, str(error)
    if isinstance(error, HTTPException):
        status, reason = error.status_code, error.detail
    elif isinstance(error, InputError):
        status = 503 if isinstance(error, OutOfFiles) else 400
    elif isinstance(error, sqlite3.DatabaseError):
        status, reason = 503, f"The index cannot be read ({error})."
        if is_damage(error):
            services.indexer.report_damage()
            reason += " It is being rebuilt from the logs."
    if request.url.path.startswith("/api/"):
        return JSONResponse({"error": reason}, status)
    if "hx-request" in request.headers:
        return HTMLResponse(render("fragments/error.html", reason=reason), status)
    total, done, begun = services.indexer.state.progress
    # A link to an old session may be opened before its log has had its turn.
    coming = isinstance(error, NoSession) and (done < total or not begun)
    if coming:
        services.indexer.want(request.path_params["session"])
    return pages.page(request, "error.html", status, reason=reason, retry=coming or status == 503, coming=coming)
