"""Searching for blocks, in all sessions or in one, and for files."""

from functools import partial

from starlette.responses import Response

from viewer.model.blocks import EFFECTS
from viewer.model.machines import LOCAL
from viewer.model.search import Query
from viewer.queries.file_story import FileStory, file_story, files_named
from viewer.queries.find import find
from viewer.queries.search import not_indexed, search
from viewer.sources.raw_records import RawRecords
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
    store, complete = context.store, _is_complete(context, params)
    scope = params.scope(store)
    with_files = params.q.strip() and not any(scope) and not params.start
    files = files_named(store, params.q, FILES_BESIDE_RESULTS + 1) if with_files else []
    return context.page(
        "search.html",
        found=search(store, params.q, scope, params.limit, params.start, whole_first=params.sort != "newest"),
        complete=complete,
        files=files[:FILES_BESIDE_RESULTS],
        more_files=files[FILES_BESIDE_RESULTS:],
        indexing=context.indexing(),
        not_indexed=not_indexed(store),
        projects=store.projects.all(),
        used_agents=store.history.agents(),
        outcomes=OUTCOMES,
        effects=sorted(EFFECTS),
        has_short_word=any(phrase.whole for phrase in Query.parse(params.q).phrases),
        **_form(context, params),
    )


def search_blocks(context: Context, params: SearchParams) -> SearchJson:
    """Full-text search in all sessions, newest first."""
    store, complete = context.store, _is_complete(context, params)
    found = search(store, params.q, params.scope(store), params.limit, params.start, whole_first=params.sort == "whole")
    return SearchJson.of(found, complete=complete, indexing=context.indexing(), not_indexed=not_indexed(store))


def _is_complete(context: Context, params: SearchParams) -> bool:
    """Whether every log has been looked at for the query. If not, the indexer is asked to do that first.

    Call it before reading the store, so that the snapshot of the blocks is no older than that of the search index.
    """
    progress, words = context.progress, Query.parse(params.q).words
    if progress.begun and progress.searchable(context.store) == progress.total:
        return True
    last_doc = context.services.indexer.look_for(words) if words else None
    return last_doc is not None and last_doc <= context.store.search.last_indexed_doc()


def find_text(context: Context, params: FindParams) -> FindJson:
    """The blocks of a session that contain a text."""
    store, top = context.store, context.session
    below = store.sessions.several(store.sessions.with_descendants(top.id)) if params.sub_agents else [top]
    sessions = sorted(below, key=lambda one: (one.id != top.id, one.started.timestamp() if one.started else 0, one.id))
    records = partial(RawRecords, store, places=context.services.settings.places)
    return FindJson.of(find(store, sessions, records, params.q, context.moment(params.at)))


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
