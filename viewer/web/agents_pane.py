"""The pane that lists a session's sub-agents, of which there can be thousands."""

from functools import lru_cache
from typing import NamedTuple

from markupsafe import Markup

from viewer.model.sessions import Session
from viewer.model.status import StatusReport
from viewer.queries.moment import Moment
from viewer.queries.sub_agents import by_child
from viewer.render.ansi import plain
from viewer.render.phrases import log_damage
from viewer.render.secrets import current_masks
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
    damage: str


def agents_pane(store: Store, session: Session) -> Markup:
    below = store.sessions.descendants(session.id)
    groups, reports = by_child(session, below), {one.id: one.status_report for one in below}
    rows = []
    for child in _children(session, below):
        # A child's row counts its own sub-agents too, so that a failure deep down still shows at the top.
        failures = sum(max(one.failure_count, reports[one.id].status == "failed") for one in groups[child.id])
        rows.append(_row(child, reports[child.id], failures, log_damage(groups[child.id])))
    return _render(rows, log_damage(below))


def past_agents_pane(store: Store, moment: Moment) -> Markup:
    below = store.sessions.descendants(moment.session.id)
    groups, rows = by_child(moment.session, below), []
    for child in _children(moment.session, below):
        if (past := moment.of(child)).cutoff.order:
            failures = sum(moment.of(one).session().failure_count for one in groups[child.id])
            report = StatusReport("working", "", None) if past.changes_later else child.status_report
            rows.append(_row(past.session(), report, failures, log_damage(groups[child.id])))
    return _render(rows, log_damage(below))


def _children(session: Session, below: list[Session]) -> list[Session]:
    children = (one for one in below if one.parent == session.id)
    return sorted(children, key=lambda one: (one.started is None, one.started, one.id))


def _row(child: Session, report: StatusReport, failures: int, damage: str) -> _Row:
    # Secrets become placeholders here rather than in the cached rendering, so that they can always be revealed.
    title, action = plain(child.title), plain(child.action or "") if report.status == "working" else ""
    # An open sub-agent is loaded again when this changes. Its status decides whether its last call is running.
    revision = f"{child.cursor}-{child.block_count}-{report.status}{current_masks().version}"
    counts = (child.shown_call_count, failures)
    return _Row(child.id, child.parent_block, revision, title, report, child.missing, action, *counts, damage)


def _render(rows: list[_Row], damage: str) -> Markup:
    items, failures = Markup("".join(map(_render_row, rows))), sum(row.failures for row in rows)
    return Markup(render("panes/agents.html", items=items, count=len(rows), failures=failures, damage=damage))


@lru_cache(maxsize=8192)
def _render_row(row: _Row) -> str:
    return template("panes/agent_row.html").render(child=row)
