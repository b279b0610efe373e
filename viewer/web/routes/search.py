"""Searching for blocks, in all sessions or in one, and for files."""

from starlette.responses import Response

from viewer.model.machines import LOCAL
from viewer.queries.file_story import FileStory, file_story, files_named
from viewer.queries.find import find
from viewer.queries.search import NOT_INDEXED, search
from viewer.web.context import Context
from viewer.web.endpoint import Endpoint
from viewer.web.schemas.search import (
    OUTCOMES,
    FilesPageParams,
    FindJson,
    FindParams,
    SearchJson,
    SearchParams,
    StoryJson,
    StoryParams,
)

FILES_BESIDE_RESULTS, FILES = 5, 200


def search_page(context: Context, params: SearchParams) -> Response:
    store, scope = context.store, params.scope(context.store)
    with_files = params.q.strip() and not any(scope) and not params.start
    files = files_named(store, params.q, FILES_BESIDE_RESULTS + 1) if with_files else []
    return context.page(
        "search.html",
        found=search(store, params.q, scope, params.limit, params.start),
        files=files[:FILES_BESIDE_RESULTS],
        more_files=files[FILES_BESIDE_RESULTS:],
        indexing=context.indexing(),
        not_indexed=NOT_INDEXED,
        projects=store.projects.all(),
        used_agents=store.history.agents(),
        outcomes=OUTCOMES,
        **_form(context, params),
    )


def search_blocks(context: Context, params: SearchParams) -> SearchJson:
    """Full-text search in all sessions, newest first."""
    found = search(context.store, params.q, params.scope(context.store), params.limit, params.start)
    return SearchJson.of(found, indexing=context.indexing(), not_indexed=NOT_INDEXED)


def find_text(context: Context, params: FindParams) -> FindJson:
    """The blocks of one session that contain a text."""
    return FindJson.of(
        find(context.store, context.session.id, context.records, params.q, context.session_at(params.at))
    )


def files_page(context: Context, params: FilesPageParams) -> Response:
    if params.path:
        return context.page("story.html", **_story(context, params)._asdict(), **_form(context, params))
    files = files_named(context.store, params.q, FILES + 1, params.machine)
    return context.page("files.html", files=files[:FILES], more=files[FILES:], **_form(context, params))


def story(context: Context, params: StoryParams) -> StoryJson:
    """The calls that read or changed a file, newest first."""
    found = _story(context, params)
    machine = None if found.machine == LOCAL else found.machine
    return StoryJson.of(found, machine=machine, story=found.calls, total=len(found.touches))


def _story(context: Context, params: StoryParams) -> FileStory:
    page = slice(params.start, params.start + params.limit)
    return file_story(
        context.store, params.path, params.session, page, changes_only=bool(params.only), machine=params.machine
    )


def _form(context: Context, params: SearchParams | StoryParams) -> dict[str, object]:
    within = context.store.sessions.get(params.session or "")
    return {"params": params, "query": params.given, "within": within, "progress": context.progress}


ROUTES = [
    Endpoint("/search", search_page),
    Endpoint("/files", files_page),
    Endpoint("/api/search", search_blocks),
    Endpoint("/api/files", story),
    Endpoint("/api/sessions/{session}/find", find_text),
]
