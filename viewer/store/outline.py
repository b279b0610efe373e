"""Queries over all the blocks of a session, which read no block's text."""

from operator import attrgetter

from msgspec import Struct, json

from viewer.store.rows import decoded
from viewer.store.table import IN_LIST, Table, listed


class Step(Struct, array_like=True, gc=False):
    id: str
    order: int
    at: float | None
    type: str
    facets: str
    seconds: float | None
    own: int


_STEPS = json.Decoder(list[Step])


class Outline(Table):
    def steps(self, session: str) -> list[Step]:
        # Fetched as one JSON value. Each row would release the GIL, and regaining it can take 5 ms.
        steps = "CAST(json_group_array(json_array(id, ord, at, type, facets, seconds, own)) AS BLOB)"
        found: list[Step] = decoded(self._value(f"SELECT {steps} FROM blocks WHERE session = ?", session), _STEPS)
        return sorted(found, key=attrgetter("order"))

    def slowest(self, sessions: list[str], limit: int) -> list[tuple[str, str]]:
        """Session and block ids. Plumbing is left out, since the calls that it serves account for its time."""
        return self._ids("type = 'tool_call' AND shown_seconds > 0 ORDER BY shown_seconds DESC", sessions, limit)

    def failures(self, sessions: list[str]) -> list[tuple[str, str]]:
        return self._ids("instr(facets, ' failures ') ORDER BY at, session, ord", sessions, -1)

    def last_order(self, session: str, position: int | None, time: float) -> int:
        """The order of the last block that had appeared by a position or, with none, by a time."""
        had, by = ("at", time) if position is None else ("appeared", position)
        return int(self._value(f"SELECT max(ord) FROM blocks WHERE session = ? AND {had} <= ?", session, by) or 0)

    def revised(self, session: str, order: int, position: int | None, time: float) -> list[int]:
        """The orders, up to `order`, of the blocks that changed after a position or, with none, after a time."""
        changed, after = ("revised_at", time) if position is None else ("revised", position)
        query = f"SELECT ord FROM blocks WHERE session = ? AND ord <= ? AND {changed} > ?"
        return self._column(query, session, order, after)

    def tally(self, session: str, order: int, apart_from: list[int]) -> tuple[int, int, int]:
        """Counts the calls, the plumbing among them and the failures, up to an order."""
        tests = ("type IN ('tool_call', 'question')", "instr(facets, ' plumbing ')", "instr(facets, ' failures ')")
        counted = ", ".join(f"count(*) FILTER (WHERE {test})" for test in tests)
        query = f"SELECT {counted} FROM blocks WHERE session = ? AND ord <= ? AND own AND NOT ord {IN_LIST}"
        calls, plumbing, failures = self._db.execute(query, [session, order, listed(apart_from)]).fetchone()
        return calls, plumbing, failures

    def time_by(self, session: str, order: int) -> float | None:
        query = "SELECT at FROM blocks WHERE session = ? AND ord <= ? AND at IS NOT NULL ORDER BY ord DESC LIMIT 1"
        at: float | None = self._value(query, session, order)
        return at

    def _ids(self, where: str, sessions: list[str], limit: int) -> list[tuple[str, str]]:
        query = f"SELECT session, id FROM blocks b WHERE session {IN_LIST} AND own AND {where} LIMIT ?"
        return [(row["session"], row["id"]) for row in self._db.execute(query, [listed(sessions), limit])]
