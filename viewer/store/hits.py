"""The hits that the current rules find."""

from collections.abc import Iterable

from viewer.model.calls import Call, Hit
from viewer.store.table import IN_LIST, Table, listed


class Hits(Table):
    def replace(self, sessions: list[str], start: float, end: float, hits: Iterable[tuple[Call, int, Hit]]) -> None:
        """Replace the hits in a span of time. Each comes with its call and its rank among that call's hits."""
        self._db.execute(
            f"DELETE FROM hits WHERE session {IN_LIST} AND at BETWEEN ? AND ?", [listed(sessions), start, end]
        )
        self._db.executemany(
            "INSERT INTO hits VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (
                (call.session, call.at, call.order, rank, call.block, hit.rule, hit.severity, hit.model_dump_json())
                for call, rank, hit in hits
            ),
        )

    def latest(self, sessions: list[str], limit: int, start: int = 0) -> list[Hit]:
        """Newest call first, and one call's hits best first."""
        return self._select(sessions, "at DESC, session DESC, ord DESC, rank", limit, start)

    def in_order(self, sessions: list[str]) -> list[Hit]:
        return self._select(sessions, "at, session, ord, rank", -1, 0)

    def count(self, sessions: list[str]) -> int:
        return int(self._value(f"SELECT count(*) FROM hits WHERE session {IN_LIST}", listed(sessions)))

    def _select(self, sessions: list[str], order: str, limit: int, start: int) -> list[Hit]:
        query = f"SELECT data FROM hits WHERE session {IN_LIST} ORDER BY {order} LIMIT ? OFFSET ?"
        return [Hit.model_validate_json(data) for data in self._column(query, listed(sessions), limit, start)]
