"""Tool calls in the order of the log's time. A fork's inherited calls are stored, but never listed."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

from viewer.model.blocks import Block
from viewer.model.calls import Call
from viewer.store.machines import SESSION_ON_MACHINE
from viewer.store.rows import Rows, decoded
from viewer.store.table import IN_LIST, Table, listed

_FOREVER = float("inf")


class Calls(Table):
    def save(self, session: str, rows: Rows) -> list[float]:
        """Returns the times that they have now and had before."""
        gone = f"DELETE FROM calls WHERE session = ? AND ord {IN_LIST} RETURNING at"
        times = self._column(gone, session, listed(rows.changed_calls)) if rows.changed_calls else []
        self._insert("REPLACE INTO calls", [row for row in rows.calls if row[2] is not None])
        for _, order, at, *rest in rows.calls:
            if at is None:
                # A call with no time keeps its place behind the one before it.
                at = self.time_before(session, order)
                self._insert("REPLACE INTO calls", [(session, order, at, *rest)])
            times.append(at)
        return times

    def time_before(self, session: str, order: int) -> float:
        query = "SELECT at FROM calls WHERE session = ? AND ord < ? ORDER BY ord DESC LIMIT 1"
        return float(self._value(query, session, order) or 0)

    def last(
        self, session: str, limit: int, start: float = 0, before: float = _FOREVER, *, arguments: bool = False
    ) -> list[Call]:
        """Oldest first."""
        where = "session = ? AND at >= ? AND at < ? ORDER BY at DESC, ord DESC LIMIT ?"
        return list(self._select(where, [session, start, before, limit], arguments))[::-1]

    def last_shown(self, session: str, limit: int) -> list[Call]:
        """Oldest first, without plumbing."""
        where = "session = ? AND plumbing IS NULL ORDER BY at DESC, ord DESC LIMIT ?"
        return list(self._select(where, [session, limit], False))[::-1]

    def callers(self, sessions: list[str], start: float, before: float) -> list[str]:
        """Those of the sessions that made a call between two times."""
        call = "SELECT 1 FROM calls WHERE own AND session = value AND at >= ? AND at < ?"
        return self._column(f"SELECT value FROM json_each(?) WHERE EXISTS ({call})", listed(sessions), start, before)

    def up_to(self, session: str, order: int, start: float, limit: int, *, arguments: bool) -> list[Call]:
        """Newest first."""
        where = "session = ? AND +ord <= ? AND at >= ? ORDER BY at DESC, ord DESC LIMIT ?"
        return list(self._select(where, [session, order, start, limit], arguments))

    def earliest(self, session: str, after: int, others: list[int]) -> float:
        """The least time among the calls after an order, and some others."""
        query = f"SELECT at FROM calls WHERE own AND session = ? AND (+ord > ? OR +ord {IN_LIST}) ORDER BY at LIMIT 1"
        at = self._value(query, session, after, listed(others))
        return _FOREVER if at is None else float(at)

    def newest(self, limit: int, machine: str | None = None) -> list[Call]:
        """Of all sessions, newest first, without plumbing. One dated ahead counts at its session's last activity."""
        shown = "SELECT rowid FROM calls WHERE own AND plumbing IS NULL"
        shown += f" AND (? IS NULL OR {SESSION_ON_MACHINE})"
        latest = "SELECT * FROM (" + shown + " AND at {} ? ORDER BY at DESC, rowid DESC LIMIT ?)"
        order = "min(at, (SELECT updated FROM sessions WHERE id = session)) DESC, at DESC, rowid DESC"
        where = f"rowid IN ({latest.format('<=')} UNION ALL {latest.format('>')}) ORDER BY {order} LIMIT ?"
        return list(self._select(where, [machine, machine, time.time(), limit] * 2 + [limit], False))

    def between(self, sessions: list[str], start: float, end: float, *, arguments: bool) -> Iterator[Call]:
        if len(sessions) == 1:
            return self._select(
                "session = ? AND at BETWEEN ? AND ? ORDER BY at, ord", [*sessions, start, end], arguments
            )
        where = f"session {IN_LIST} AND at BETWEEN ? AND ? ORDER BY at, session, ord"
        return self._select(where, [listed(sessions), start, end], arguments)

    def secret_moves(self, sessions: list[str], before: float) -> list[Call]:
        """The calls that read a new secret or moved one, in no order."""
        moves = f"SELECT session, ord FROM secret_moves WHERE session {IN_LIST}"
        return list(self._select(f"(session, ord) IN ({moves}) AND +at < ?", [listed(sessions), before], True))

    def in_orders(self, session: str, first: int, last: int) -> list[Call]:
        return list(self._select("session = ? AND ord BETWEEN ? AND ?", [session, first, last], False))

    def get(self, session: str, block: Block) -> Call | None:
        return next(self._select("session = ? AND ord = ?", [session, block.order], True), None)

    def counts(self, session: str, before: float) -> Counter[str]:
        query = "SELECT tool, count(*) AS calls FROM calls WHERE own AND session = ? AND at < ? GROUP BY tool"
        return Counter({row["tool"]: row["calls"] for row in self._db.execute(query, [session, before])})

    def _select(self, where: str, parameters: list[Any], arguments: bool) -> Iterator[Call]:
        # Arguments can be whole files. Without a target they are still needed, for the summary.
        args = "args" if arguments else "iif(has_target, NULL, args)"
        for row in self._db.execute(f"SELECT at, facts, {args} AS args FROM calls WHERE own AND {where}", parameters):
            tool, verdict, *rest = decoded(row["facts"])
            yield Call(tool, row["at"], verdict, decoded(row["args"]) if row["args"] else {}, *rest)
