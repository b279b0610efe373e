"""The JSON routes. docs/api.md describes them."""

from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from viewer.indexer.state import Progress
from viewer.limits import PAGE_BLOCKS
from viewer.model.sessions import Session
from viewer.rules.history import ToolHistory
from viewer.store.store import Store
from viewer.version import __version__
from viewer.web.requests import (
    block_of,
    cursor_after,
    limit_of,
    list_cursor,
    moment_of,
    services_of,
    session_of,
    whole_number,
)

SESSIONS_PER_PAGE = 200


def health(request: Request) -> JSONResponse:
    services = services_of(request)
    progress = services.indexer.state.progress
    with services.index.snapshot() as store:
        indexing = indexing_of(store, progress)
    return JSONResponse({"version": __version__, "indexing": indexing, "trouble": services.indexer.state.trouble})


def indexing_of(store: Store, progress: Progress) -> dict[str, int]:
    """`progress` is from before the snapshot, so that all which it counts as done is in there."""
    return {"total": progress.total, "done": progress.done, "searchable": progress.searchable(store)}


def sessions(request: Request) -> JSONResponse:
    limit = limit_of(request, SESSIONS_PER_PAGE)
    with services_of(request).index.snapshot() as store:
        found = store.sessions.latest(limit + 1, list_cursor(request))
        following = cursor_after(found[limit - 1]) if len(found) > limit else None
        return JSONResponse({"sessions": [public_session(store, one) for one in found[:limit]], "next": following})


def session(request: Request) -> JSONResponse:
    with session_of(request) as (store, found):
        return JSONResponse(public_session(store, found))


def blocks(request: Request) -> JSONResponse:
    limit, before = limit_of(request, PAGE_BLOCKS), request.query_params.get("before")
    with session_of(request) as (store, found):
        order = block_of(store, found, before).order if before else None
        moment = moment_of(request, store, found)
        page = moment.of(found).before(order, limit) if moment else store.blocks.before(found.id, order, limit)
        earlier = store.blocks.count_before(found.id, page[0].order) if page else 0
        shown = [block.public() for block in page]
        return JSONResponse({"blocks": shown, "event_id": str(found.cursor), "earlier": earlier})


def tools(request: Request) -> JSONResponse:
    size, query = services_of(request).settings.history, request.query_params
    within = whole_number(request, "within_seconds", 0) if query.get("within_seconds") else None
    with session_of(request) as (store, found):
        moment = moment_of(request, store, found)
        history = ToolHistory(size, moment.of(found).calls(size) if moment else store.calls.last(found.id, size))
    calls = history.search(query.get("tool"), within, query.get("verdict"))
    return JSONResponse({"tools": [call.public() for call in calls]})


def hits(request: Request) -> JSONResponse:
    with session_of(request) as (store, found):
        if moment := moment_of(request, store, found):
            listed = moment.hits(services_of(request).rules.evaluator)
        else:
            listed = store.hits.in_order(store.sessions.with_descendants(found.id))
    return JSONResponse({"hits": [hit.public() for hit in listed]})


def public_session(store: Store, found: Session) -> dict[str, Any]:
    return found.public(store.sessions.skipped(found.id) if found.problem_count else [])


ROUTES = [
    Route("/api/health", health),
    Route("/api/sessions", sessions),
    Route("/api/sessions/{session}", session),
    Route("/api/sessions/{session}/blocks", blocks),
    Route("/api/sessions/{session}/tools", tools),
    Route("/api/sessions/{session}/hits", hits),
]
