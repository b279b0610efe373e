"""Lists of sessions: the home page, the switcher, the history, and their JSON."""

from starlette.responses import Response

from viewer.model.cost import Cost
from viewer.model.sessions import Session
from viewer.queries.cost import cost_of
from viewer.store.history import SORTS, HistoryRow
from viewer.store.store import Store
from viewer.web import panes
from viewer.web.context import Context, fragment
from viewer.web.endpoint import Endpoint
from viewer.web.schemas.search import HistoryJson, HistoryParams, HistoryRowJson
from viewer.web.schemas.sessions import (
    CursorParams,
    SessionJson,
    SessionList,
    SessionListParams,
    SwitcherParams,
    cursor_after,
)

SWITCHER_SESSIONS = 12


def home_page(context: Context, params: CursorParams) -> Response:
    shown = panes.home_pane(context.services, context.store, params.before, params.machine)
    return context.framed("home.html", None, panes=shown, query=params.given)


def switcher(context: Context, params: SwitcherParams) -> Response:
    words = params.q[:200].casefold().split()
    active = [] if words else context.services.queue.current().sessions
    found = list(
        {one.id: one for one in active + context.store.sessions.matching(words, SWITCHER_SESSIONS + 1)}.values()
    )
    return fragment("switcher", sessions=found[:SWITCHER_SESSIONS], more=found[SWITCHER_SESSIONS:])


def sessions(context: Context, params: SessionListParams) -> SessionList:
    """All sessions, latest activity first."""
    found = context.store.sessions.latest(params.limit + 1, params.before, machine=params.machine)
    cursor = cursor_after(found[params.limit - 1]) if found[params.limit :] else None
    return SessionList(sessions=[_json(context.store, one) for one in found[: params.limit]], next=cursor)


def session(context: Context) -> SessionJson:
    """One session."""
    return _json(context.store, context.session)


def history_page(context: Context, params: HistoryParams) -> Response:
    rows, total, found = _history(context.store, params)
    choices = {"projects": context.store.projects.all(), "used_agents": context.store.history.agents()}
    form = {"params": params, "query": params.given, "sorts": SORTS, **choices}
    return context.page(
        "history.html",
        costs=_costs(context, found),
        lines=rows,
        total=total,
        sessions=found,
        progress=context.progress,
        **form,
    )


def history(context: Context, params: HistoryParams) -> HistoryJson:
    """The top-level sessions, with totals that include their sub-agents."""
    rows, total, found = _history(context.store, params)
    costs = _costs(context, found)
    listed = [
        HistoryRowJson.of(costs[row.session], **row._asdict() | {"session": _json(context.store, found[row.session])})
        for row in rows
    ]
    return HistoryJson(history=listed, total=total)


def _history(store: Store, params: HistoryParams) -> tuple[list[HistoryRow], int, dict[str, Session]]:
    rows, total = store.history.page(
        params.scope(store),
        params.only,
        params.sort,
        descending=params.descending,
        limit=params.limit,
        start=params.start,
    )
    return rows, total, store.sessions.by_id(row.session for row in rows)


def _costs(context: Context, found: dict[str, Session]) -> dict[str, Cost]:
    return {key: cost_of(context.store, one, context.services.settings.prices) for key, one in found.items()}


def _json(store: Store, found: Session) -> SessionJson:
    return SessionJson.of_session(found, store.sessions.skipped(found.id) if found.problem_count else [])


ROUTES = [
    Endpoint("/", home_page),
    Endpoint("/switcher", switcher),
    Endpoint("/history", history_page),
    Endpoint("/api/sessions", sessions),
    Endpoint("/api/sessions/{session}", session),
    Endpoint("/api/history", history),
]
