"""Looking through all sessions: the search, the history, and a file's story."""

from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from viewer.limits import QUERY_CHARS
from viewer.model.touches import full_path
from viewer.queries.file_story import file_calls
from viewer.queries.filters import OUTCOMES, scope_of
from viewer.queries.search import NOT_INDEXED, Results, search
from viewer.store.history import ONLY, SORTS, HistoryRow
from viewer.store.store import Store
from viewer.store.touches import FileUse, Touched
from viewer.web.requests import choice, limit_of, services_of, start_of
from viewer.web.routes.api import indexing_of, public_session
from viewer.web.routes.pages import page

RESULTS, LINES, CHAPTERS = 50, 100, 30
# Each row here costs far more than one of a plain list.
MOST_ROWS = 1_000
FILES_BESIDE_RESULTS, FILES = 5, 200


def search_page(request: Request) -> Response:
    services, query = services_of(request), request.query_params
    progress, typed = services.indexer.state.progress, query.get("q", "")
    with services.index.snapshot() as store:
        found = _search(request, store, RESULTS)
        with_files = typed.strip() and not any(scope_of(query, store)) and not query.get("start")
        files = _files_named(store, typed, FILES_BESIDE_RESULTS + 1) if with_files else []
        context = _choices(request, store) | {"indexing": indexing_of(store, progress)}
    shown = {"files": files[:FILES_BESIDE_RESULTS], "more_files": files[FILES_BESIDE_RESULTS:], "size": RESULTS}
    return page(request, "search.html", found=found, outcomes=OUTCOMES, not_indexed=NOT_INDEXED, **shown, **context)


def search_api(request: Request) -> Response:
    services, limit = services_of(request), limit_of(request, RESULTS, MOST_ROWS)
    progress = services.indexer.state.progress
    with services.index.snapshot() as store:
        found, indexing = _search(request, store, limit), indexing_of(store, progress)
    results = [result.public() for result in found.results]
    return JSONResponse({"results": results, "next": found.next, "indexing": indexing, "not_indexed": NOT_INDEXED})


def history_page(request: Request) -> Response:
    with services_of(request).index.snapshot() as store:
        lines, total = _history(request, store, LINES)
        sessions, context = store.sessions.by_id(line.session for line in lines), _choices(request, store)
    sort, descending = _sorting(request)
    context |= {"sort": sort, "descending": descending, "sorts": SORTS, "size": LINES}
    return page(request, "history.html", lines=lines, total=total, sessions=sessions, **context)


def history_api(request: Request) -> Response:
    with services_of(request).index.snapshot() as store:
        lines, total = _history(request, store, limit_of(request, LINES, MOST_ROWS))
        sessions = store.sessions.by_id(line.session for line in lines)
        listed = [line._asdict() | {"session": public_session(store, sessions[line.session])} for line in lines]
    return JSONResponse({"history": listed, "total": total})


def files_page(request: Request) -> Response:
    query, start = request.query_params, start_of(request)
    with services_of(request).index.snapshot() as store:
        context = _choices(request, store)
        if not query.get("path"):
            files = _files_named(store, query.get("q", ""), FILES + 1)
            return page(request, "files.html", files=files[:FILES], more=files[FILES:], **context)
        path, touches = _touches(request, store)
        told = file_calls(store, path, touches[start : start + CHAPTERS])
    return page(request, "story.html", path=path, touches=touches, calls=told, size=CHAPTERS, **context)


def story_api(request: Request) -> Response:
    start, limit = start_of(request), limit_of(request, CHAPTERS, MOST_ROWS)
    with services_of(request).index.snapshot() as store:
        path, touches = _touches(request, store)
        story = [chapter.public() for chapter in file_calls(store, path, touches[start : start + limit])]
    return JSONResponse({"path": path, "story": story, "total": len(touches)})


def _search(request: Request, store: Store, limit: int) -> Results:
    query = request.query_params
    return search(store, query.get("q", ""), scope_of(query, store), limit, start_of(request))


def _files_named(store: Store, typed: str, limit: int) -> list[FileUse]:
    """Quotes make a phrase in a search, and are no part of the path."""
    return store.touches.named(typed.strip().strip('"')[:QUERY_CHARS], limit)


def _sorting(request: Request) -> tuple[str, bool]:
    sort, order = choice(request, "sort", SORTS) or "date", choice(request, "order", ("up", "down"))
    return sort, order == "down" if order else SORTS[sort]


def _history(request: Request, store: Store, limit: int) -> tuple[list[HistoryRow], int]:
    (sort, descending), scope = _sorting(request), scope_of(request.query_params, store)
    only, start = choice(request, "only", ONLY), start_of(request)
    return store.history.page(scope, only, sort, descending=descending, limit=limit, start=start)


def _touches(request: Request, store: Store) -> tuple[str, list[Touched]]:
    query = request.query_params
    if not 0 < len(query.get("path", "")) <= 4 * QUERY_CHARS:
        raise HTTPException(400, "path must be a file's whole path.")
    path = full_path(query["path"], None)
    touches = store.touches.story(path, scope_of(query, store).sessions)
    changes_only = choice(request, "only", ("changes",))
    return path, [touched for touched in touches if not changes_only or touched.hows != ["read"]]


def _choices(request: Request, store: Store) -> dict[str, Any]:
    """What the forms of these pages offer, and what was chosen."""
    query = {name: value for name, value in request.query_params.items() if value}
    return {
        "query": query,
        "start": start_of(request),
        "projects": store.history.projects(),
        "within": store.sessions.get(query.get("session", "")),
        "progress": services_of(request).indexer.state.progress,
    }


ROUTES = [
    Route("/search", search_page),
    Route("/history", history_page),
    Route("/files", files_page),
    Route("/api/search", search_api),
    Route("/api/history", history_api),
    Route("/api/files", story_api),
]
