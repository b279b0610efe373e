"""The Starlette application."""

import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from markupsafe import Markup
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response

from viewer.config import Settings
from viewer.errors import InputError
from viewer.follow.tail import OutOfFiles
from viewer.render.templating import render
from viewer.services import open_services
from viewer.sources.raw_records import Unavailable
from viewer.store.connections import is_damage
from viewer.web.context import Context, NoSession
from viewer.web.endpoint import json_response
from viewer.web.guard import Guard
from viewer.web.public_url import PublicUrl
from viewer.web.schemas.base import ErrorJson
from viewer.web.stream.connections import Connections

_EXPECTED_ERRORS = (HTTPException, InputError, ClientDisconnect, Unavailable, sqlite3.DatabaseError)


def create_app(settings: Settings) -> Starlette:
    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        with open_services(settings) as services:
            # Imported while the indexer's process starts, so that the two do not wait for each other.
            from viewer.web.routes.table import ROUTES

            app.router.routes = [*ROUTES]
            app.state.services, app.state.connections = services, Connections(services)
            async with app.state.connections.running():
                yield

    proxied = [Middleware(PublicUrl, url=settings.public_url)] if settings.public_url else []
    return Starlette(
        lifespan=lifespan,
        middleware=[
            *proxied,
            Middleware(Guard, host=settings.host, token=settings.token, public_url=settings.public_url),
        ],
        exception_handlers=dict.fromkeys(_EXPECTED_ERRORS, _error_response),
    )


def _error_response(request: Request, error: Exception) -> Response:
    context = Context(request)
    status, reason = _status_and_reason(error)
    if isinstance(error, sqlite3.DatabaseError) and is_damage(error):
        context.services.indexer.report_damage()
        reason += " It is being rebuilt from the logs."
    if request.scope["path"].startswith("/api/"):
        return json_response(ErrorJson(error=reason), status)
    if context.is_htmx:
        return HTMLResponse(render("fragments/error.html", reason=reason), status)
    # A link to a session may be opened before its log is indexed. That log is then read next, and the page retries.
    progress = context.progress
    coming = isinstance(error, NoSession) and (progress.done < progress.total or not progress.begun)
    if coming:
        context.services.indexer.want(context.path["session"])
    # The index may be what failed, so the sidebar's list is left to the page's stream.
    return context.framed("error.html", Markup(), status, reason=reason, retry=coming or status == 503, coming=coming)


def _status_and_reason(error: Exception) -> tuple[int, str]:
    match error:
        case HTTPException():
            return error.status_code, error.detail
        case sqlite3.DatabaseError():
            return 503, f"The index cannot be read ({error})."
        case OutOfFiles():
            return 503, str(error)
        case Unavailable():
            return 410, str(error)
    return 400, str(error)
