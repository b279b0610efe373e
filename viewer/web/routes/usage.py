"""Usage: tokens and cost over all sessions, and turn by turn within one."""

from datetime import datetime, timedelta
from itertools import islice

from starlette.responses import Response

from viewer.model.sessions import Session
from viewer.queries.cost import cost_of, total_of
from viewer.store.usage_sums import Selection, Sums
from viewer.usage.breakdown import Breakdown, ranked
from viewer.usage.budgets import today_in
from viewer.usage.chart import chart_of
from viewer.usage.quotas import latest_quotas
from viewer.usage.report import Report, Row, recorded_projects
from viewer.usage.tables import as_csv
from viewer.web.context import Context, fragment
from viewer.web.endpoint import Endpoint
from viewer.web.schemas.usage import (
    QuotaJson,
    QuotaList,
    SessionUsageJson,
    TurnCostJson,
    UsageJson,
    UsagePageParams,
    UsageParams,
)

PAGE_ROWS, LISTED_TURNS, LISTED_WASTE = 50, 500, 20
# Waste is found by reading every request of a session, so the page looks only at the dearest.
WASTE_SESSIONS = 20
_RANGES = {"Today": 1, "7 days": 7, "30 days": 30}


def usage_page(context: Context, params: UsagePageParams) -> Response:
    settings, now = context.services.settings, datetime.now(params.tzinfo).astimezone(params.tzinfo)
    with context.services.usage.sums() as sums:
        report = _report(context, sums, params)
        days = report.rows("day")
        rows = days[::-1] if params.by == "day" else report.rows(params.by, params.start + PAGE_ROWS + 1)
        recorded = sums.recorded(context.services.usage.served)
        projects = {project for location, project in recorded_projects(sums).items() if location in recorded.locations}
        spent_today = _spent_today(context, sums) if settings.daily_budget else None
    shown = rows[params.start : params.start + PAGE_ROWS]
    return context.page(
        "usage.html",
        params=params,
        query=params.given,
        total=total_of(row.cost for row in days),
        chart=chart_of(days),
        lines=shown,
        page_rows=PAGE_ROWS,
        more=len(rows) > params.start + PAGE_ROWS,
        sessions=context.store.sessions.by_id(row.key or "" for row in shown) if params.by == "session" else {},
        ranges={label: str(now.date() - timedelta(days=length - 1)) for label, length in _RANGES.items()},
        now=now,
        projects=sorted(projects, key=lambda project: project.label.casefold()),
        used_agents=recorded.agents,
        used_machines=recorded.machines,
        quotas=latest_quotas(context.store),
        settings=settings,
        spent_today=spent_today,
        progress=context.progress,
    )


def waste(context: Context, params: UsageParams) -> Response:
    with context.services.usage.sums() as sums:
        rows, span = _report(context, sums, params).rows("session"), params.selection(sums, Selection()).span
    sessions = _dearest_with_logs(context, rows)
    found = ranked([one for session in sessions for one in _breakdown(context, session).waste(*span)])
    return fragment("waste", waste=found, most=LISTED_WASTE, looked_at=len(sessions), of=len(rows))


def usage(context: Context, params: UsageParams) -> UsageJson:
    """Tokens and cost by day, project, model, agent, machine or session. It includes sessions whose logs are gone."""
    return UsageJson.of_rows(params.by, _rows(context, params))


def usage_csv(context: Context, params: UsageParams) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="usage-by-{params.by}.csv"'}
    return Response(as_csv(params.by, _rows(context, params)), headers=headers, media_type="text/csv")


def quotas(context: Context) -> QuotaList:
    """How much of its subscription Codex had used when it last said so."""
    return QuotaList(quotas=[QuotaJson.of(quota, machine=machine) for machine, quota in latest_quotas(context.store)])


def session_usage_page(context: Context) -> Response:
    breakdown = _breakdown(context, context.session)
    turns = breakdown.turns()
    dearest = sorted(range(len(turns)), key=lambda number: -(turns[number].cost.dollars or 0))[:LISTED_TURNS]
    return context.session_page(
        "session_usage.html",
        total=total_of(turn.cost for turn in turns),
        turns=[turns[number] for number in sorted(dearest)],
        turn_count=len(turns),
        waste=breakdown.waste(),
        most=LISTED_WASTE,
    )


def session_usage(context: Context) -> SessionUsageJson:
    """What each turn of a session cost, with its sub-agents, and estimates of what was wasted."""
    breakdown = _breakdown(context, context.session)
    turns = [TurnCostJson.of(cost, block=prompt and prompt.id) for prompt, cost in breakdown.turns()]
    total = cost_of(context.store, context.session, context.services.settings.prices)
    return SessionUsageJson.of(total, turns=turns, waste=breakdown.waste())


def _report(context: Context, sums: Sums, params: UsageParams) -> Report:
    selection = params.selection(sums, context.services.usage.served)
    return Report(sums, selection, context.services.settings.prices, params.tzinfo)


def _rows(context: Context, params: UsageParams) -> list[Row]:
    with context.services.usage.sums() as sums:
        return _report(context, sums, params).rows(params.by)


def _spent_today(context: Context, sums: Sums) -> float:
    today = today_in(context.services.usage.served)
    return Report(sums, today, context.services.settings.prices).total().dollars or 0


def _breakdown(context: Context, session: Session) -> Breakdown:
    return Breakdown(context.store, session, context.services.settings.prices)


def _dearest_with_logs(context: Context, rows: list[Row]) -> list[Session]:
    found = (context.store.sessions.get(row.key or "") for row in rows)
    return list(islice(filter(None, found), WASTE_SESSIONS))


ROUTES = [
    Endpoint("/usage", usage_page),
    Endpoint("/usage/waste", waste),
    Endpoint("/usage.csv", usage_csv),
    Endpoint("/sessions/{session}/usage", session_usage_page),
    Endpoint("/api/usage", usage),
    Endpoint("/api/quotas", quotas),
    Endpoint("/api/sessions/{session}/usage", session_usage),
]
