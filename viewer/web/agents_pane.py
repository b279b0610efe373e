"""The pane that lists a session's sub-agents, of which there can be thousands."""

from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from markupsafe import Markup

from viewer.model.sessions import Session
from viewer.model.status import StatusReport
from viewer.queries.moment import Moment
from viewer.render.ansi import plain
from viewer.render.templating import render, template
from viewer.store.store import Store


class _Row(NamedTuple):
    id: str
    parent_block: str | None
    revision: str
    title: str
    report: StatusReport
    missing: bool
    action: str
    calls: int
    failures: int


def agents_pane(store: Store, session: Session) -> Markup:
    below = store.sessions.descendants(session.id)
    reports = {one.id: one.status_report for one in below}
    failures = _failures_by_child(
        session, below, lambda one: max(one.failure_count, reports[one.id].status == "failed")
    )
    return _render([_row(one, reports[one.id], failures[one.id]) for one in _children(session, below)])


def past_agents_pane(store: Store, moment: Moment) -> Markup:
    below = store.sessions.descendants(moment.session.id)
    failures = _failures_by_child(moment.session, below, lambda one: moment.of(one).session().failure_count)
    rows = [
        _row(
            past.session(),
            StatusReport("working", "", None) if past.changes_later else one.status_report,
            failures[one.id],
        )
        for one in _children(moment.session, below)
        if (past := moment.of(one)).cutoff.order
    ]
    return _render(rows)


def _children(session: Session, below: list[Session]) -> list[Session]:
    children = (one for one in below if one.parent == session.id)
    return sorted(children, key=lambda one: (one.started is None, one.started, one.id))


def _failures_by_child(session: Session, below: list[Session], count: Callable[[Session], int]) -> Counter[str]:
    """Each child's total includes its own sub-agents, so that a failure deep down still shows at the top."""
    by_id, totals = {one.id: one for one in below}, Counter[str]()
    for one in below:
        child = one
        while child.parent and child.parent != session.id:
            child = by_id[child.parent]
        totals[child.id] += count(one)
    return totals


def _row(child: Session, report: StatusReport, failures: int) -> _Row:
    # Secrets become placeholders here rather than in the cached rendering, so that they can always be revealed.
    title, action = plain(child.title), plain(child.action or "") if report.status == "working" else ""
    revision = f"{child.cursor}-{child.block_count}"
    return _Row(
        child.id, child.parent_block, revision, title, report, child.missing, action, child.call_count, failures
    )


def _render(rows: list[_Row]) -> Markup:
    items, failures = Markup("".join(map(_render_row, rows))), sum(row.failures for row in rows)
    return Markup(render("panes/agents.html", items=items, count=len(rows), failures=failures))


@lru_cache(maxsize=8192)
def _render_row(row: _Row) -> str:
    return template("panes/agent_row.html").render(child=row)
