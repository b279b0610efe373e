"""All sessions as one table, with sub-agents counted under the session at their top."""

import time
from typing import NamedTuple

from viewer.model.sessions import EXPIRING
from viewer.store.hits import DISMISSED
from viewer.store.search import IN_PROJECT, Scope
from viewer.store.sessions import IS_TOP
from viewer.store.table import Table, where_all

# Each with whether it runs downwards unless told otherwise.
SORTS = {"date": True, "project": False, "agent": False, "failures": True, "hits": True}
ONLY = ("failures", "hits", "kept", "expiring")

_COLUMNS = {
    "date": "updated",
    "project": "project COLLATE NOCASE",
    "agent": "agent",
    "failures": "failed",
    "hits": "hit",
}
_EXPIRES = "kept IS NULL AND expires BETWEEN ? AND ?"


class HistoryRow(NamedTuple):
    session: str
    failures: int
    hits: int
    sub_agents: int


class History(Table):
    def page(
        self, scope: Scope, only: str, sort: str, *, descending: bool, limit: int, start: int
    ) -> tuple[list[HistoryRow], int]:
        """The lines, and how many there are in all. A session is in a span of time if any of it is."""
        where, parameters = where_all(
            {
                IN_PROJECT: scope.project,
                "agent = ?": scope.agent,
                "updated >= ?": scope.since,
                "coalesce(started, updated) < ?": scope.until,
            }
        )
        having = {"failures": "failed", "hits": "hit", "kept": "kept IS NOT NULL", "expiring": _EXPIRES}.get(
            only, "true"
        )
        rows = self._db.execute(
            f"""
            WITH RECURSIVE tree(top, id) AS (
                SELECT id, id FROM sessions WHERE {IS_TOP} AND {where}
                UNION SELECT top, sessions.id FROM tree JOIN sessions ON parent = tree.id
            ), totals AS (
                SELECT top, sum(failures) AS failed, count(*) - 1 AS below,
                    sum((SELECT count(*) FROM hits WHERE session = id AND NOT {DISMISSED})) AS hit
                FROM tree JOIN sessions USING (id) GROUP BY top
            )
            SELECT top, failed, hit, below, count(*) OVER () FROM totals JOIN sessions ON id = top WHERE {having}
            ORDER BY {_COLUMNS[sort]} {"DESC" if descending else "ASC"}, updated DESC, id LIMIT ? OFFSET ?
            """,
            [*parameters, *(_expiring() if only == "expiring" else ()), limit, start],
        ).fetchall()
        if start and not rows:
            return [], self.page(scope, only, sort, descending=descending, limit=1, start=0)[1]
        return [HistoryRow(*row[:-1]) for row in rows], rows[0][-1] if rows else 0

    def count_expiring(self) -> int:
        return int(self._value(f"SELECT count(*) FROM sessions WHERE {_EXPIRES} AND {IS_TOP}", *_expiring()))

    def projects(self) -> list[str]:
        return self._column("SELECT DISTINCT project FROM sessions WHERE project != '' ORDER BY 1 COLLATE NOCASE")


def _expiring() -> list[float]:
    return [time.time() + edge.total_seconds() for edge in EXPIRING]
