"""The history page's table: one row for each top-level session, with its sub-agents counted in."""

import math
import time
from typing import NamedTuple

from viewer.model.sessions import EXPIRING
from viewer.store.hits import DISMISSED
from viewer.store.machines import IS_ON_MACHINE
from viewer.store.projects import IN_PROJECT, IS_TOP
from viewer.store.search import Scope
from viewer.store.table import Table, where_all

# The columns to sort by, each with whether its default order is descending.
SORTS = {"date": True, "project": False, "agent": False, "failures": True, "hits": True}
ONLY = ("failures", "hits", "kept", "expiring")

_COLUMNS = {
    "date": "updated",
    "project": "coalesce((SELECT label FROM projects WHERE location = sessions.location), folder_name) COLLATE NOCASE",
    "agent": "agent",
    "failures": "family_failures",
    "hits": "family_hits",
}
_EXPIRES = "kept IS NULL AND expires BETWEEN ? AND ?"
_FILTERS = {"failures": "family_failures", "hits": "family_hits", "kept": "kept IS NOT NULL", "expiring": _EXPIRES}


class HistoryRow(NamedTuple):
    session: str
    failures: int
    hits: int
    sub_agents: int


class History(Table):
    def page(
        self, scope: Scope, only: str, sort: str, *, descending: bool, limit: int, start: int
    ) -> tuple[list[HistoryRow], int]:
        """One page of rows, and the number of rows on all pages. A family matches a span in which it was active."""
        where, parameters = where_all(
            {f"id IN {IN_PROJECT}": scope.project, "agent = ?": scope.agent, IS_ON_MACHINE: scope.machine}
        )
        active, span = _activity_in(scope)
        rows = self._db.execute(
            f"""
            WITH RECURSIVE tree(top, id) AS (
                SELECT id, id FROM sessions WHERE {IS_TOP} AND listed AND {where}
                UNION SELECT top, sessions.id FROM tree JOIN sessions ON parent = tree.id
            ), totals AS (
                SELECT top, sum(failures) AS family_failures, count(*) - 1 AS sub_agents,
                    sum((SELECT count(*) FROM hits WHERE session = id AND NOT {DISMISSED})) AS family_hits
                FROM tree JOIN sessions USING (id) GROUP BY top HAVING max({active})
            )
            SELECT top, family_failures, family_hits, sub_agents, count(*) OVER () AS total
            FROM totals JOIN sessions ON id = top WHERE {_FILTERS.get(only, "true")}
            ORDER BY {_COLUMNS[sort]} {"DESC" if descending else "ASC"}, updated DESC, id LIMIT ? OFFSET ?
            """,
            [*parameters, *span, *(_expiry_window() if only == "expiring" else ()), limit, start],
        ).fetchall()
        if start and not rows:
            # Past the last page, there is no row to carry the total.
            return [], self.page(scope, only, sort, descending=descending, limit=1, start=0)[1]
        page = [HistoryRow(row["top"], row["family_failures"], row["family_hits"], row["sub_agents"]) for row in rows]
        return page, rows[0]["total"] if rows else 0

    def count_expiring(self) -> int:
        return int(self._value(f"SELECT count(*) FROM sessions WHERE {_EXPIRES} AND {IS_TOP}", *_expiry_window()))

    def agents(self) -> list[str]:
        """Those that have a session."""
        return self._column("SELECT DISTINCT agent FROM sessions")


def _activity_in(scope: Scope) -> tuple[str, list[float]]:
    """The condition, with its parameters, that a session added or changed a block of its own in the scope's span."""
    if scope.since is None and scope.until is None:
        return "true", []
    span = [-math.inf if scope.since is None else scope.since, math.inf if scope.until is None else scope.until]
    # The first test saves looking at the blocks of most sessions.
    condition = """CASE WHEN updated >= ? AND coalesce(started, updated) < ? THEN EXISTS (
        SELECT 1 FROM blocks WHERE session = sessions.id AND own
        AND (at >= ? AND at < ? OR revised_at >= ? AND revised_at < ?)
    ) END"""
    return condition, span * 3


def _expiry_window() -> list[float]:
    return [time.time() + edge.total_seconds() for edge in EXPIRING]
