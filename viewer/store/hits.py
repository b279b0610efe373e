"""The hits that the current rules find."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import json, structs

from viewer.model.calls import Call
from viewer.model.hits import Hit
from viewer.model.ids import digest
from viewer.store.rows import decoded
from viewer.store.table import IN_LIST, Table, listed, where_all
from viewer.store.user_data import Dismissal

_HITS = json.Decoder(Hit)
DISMISSED = (
    "EXISTS (SELECT 1 FROM dismissed d WHERE (d.session, d.block, d.rule) = (hits.session, hits.block, hits.rule))"
)


class HitFilter(NamedTuple):
    """None is no condition."""

    sessions: list[str] | None = None
    rule: str | None = None
    severities: list[str] | None = None
    agent: str | None = None
    since: float | None = None
    dismissed: bool | None = None
    before: float | None = None
    block: str | None = None

    def sql(self) -> tuple[str, list[object]]:
        conditions: dict[str, object] = {
            f"session {IN_LIST}": None if self.sessions is None else listed(self.sessions),
            "rule = ?": self.rule,
            f"severity {IN_LIST}": None if self.severities is None else listed(self.severities),
            "session IN (SELECT id FROM sessions WHERE agent = ?)": self.agent,
            "at >= ?": self.since,
            "at < ?": self.before,
            "block = ?": self.block,
            f"{DISMISSED} = ?": self.dismissed,
        }
        return where_all(conditions)


class Hits(Table):
    def replace(self, sessions: list[str], start: float, end: float, hits: Iterable[tuple[Call, int, Hit]]) -> None:
        """Replace the hits in a span of time. Each comes with its call and its rank among that call's hits."""
        span = f"session {IN_LIST} AND at BETWEEN ? AND ?"
        self._db.execute(f"DELETE FROM hits WHERE {span}", [listed(sessions), start, end])
        self._db.executemany(
            "INSERT INTO hits VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (
                (call.session, call.at, call.order, rank, call.block, hit.rule, hit.severity, json.encode(hit))
                for call, rank, hit in hits
            ),
        )

    def set_dismissed(self, dismissals: list[Dismissal]) -> None:
        self._db.execute("DELETE FROM dismissed")
        self._db.executemany("INSERT INTO dismissed VALUES (?, ?, ?)", dismissals)

    def has(self, hit: Dismissal) -> bool:
        return bool(self._value("SELECT 1 FROM hits WHERE session = ? AND block = ? AND rule = ?", *hit))

    def latest(self, wanted: HitFilter, limit: int, start: int = 0) -> list[Hit]:
        """Newest call first, and one call's hits best first."""
        return self._select(wanted, "at DESC, session DESC, ord DESC, rank", limit, start)

    def in_order(self, sessions: list[str]) -> list[Hit]:
        return self._select(HitFilter(sessions), "at, session, ord, rank", -1, 0)

    def is_dismissed(self, hit: Dismissal) -> bool:
        return bool(self._value("SELECT 1 FROM dismissed WHERE session = ? AND block = ? AND rule = ?", *hit))

    def before(self, sessions: list[str], time: float) -> list[Hit]:
        """Oldest call first."""
        return self._select(HitFilter(sessions, before=time), "at, session, ord, rank", -1, 0)

    def on_call(self, session: str, block: str) -> list[Hit]:
        return self._select(HitFilter([session], block=block), "rank", -1, 0)

    def orders(self, session: str) -> list[int]:
        return self._column(f"SELECT ord FROM hits WHERE session = ? AND NOT {DISMISSED}", session)

    def flags(self, session: str, first: int, until: float, limit: int) -> list[tuple[int, str, str, str]]:
        """Order, block, rule and severity of the open hits from an order on, up to a time."""
        where = f"session = ? AND ord >= ? AND +at <= ? AND NOT {DISMISSED}"
        query = f"SELECT ord, block, rule, severity FROM hits WHERE {where} ORDER BY ord, rank LIMIT ?"
        return self._db.execute(query, [session, first, until, limit]).fetchall()

    def neighbour(self, session: str, order: int, *, back: bool) -> str | None:
        beyond = "ord < ? ORDER BY ord DESC" if back else "ord > ? ORDER BY ord"
        block: str | None = self._value(
            f"SELECT block FROM hits WHERE session = ? AND NOT {DISMISSED} AND {beyond}", session, order
        )
        return block

    def count(self, wanted: HitFilter) -> int:
        where, parameters = wanted.sql()
        return int(self._value(f"SELECT count(*) FROM hits WHERE {where}", *parameters))

    def version(self, wanted: HitFilter) -> str:
        """Changes when the hits do."""
        where, parameters = wanted.sql()
        query = f"SELECT rule, severity, count(*), total(ord) FROM hits WHERE {where} GROUP BY rule, severity"
        return digest(str([*map(tuple, self._db.execute(query, parameters))]))

    def count_by_rule(self) -> dict[str, int]:
        return dict(self._db.execute(f"SELECT rule, count(*) FROM hits WHERE NOT {DISMISSED} GROUP BY rule"))

    def _select(self, wanted: HitFilter, order: str, limit: int, start: int) -> list[Hit]:
        where, parameters = wanted.sql()
        query = f"SELECT data, {DISMISSED} FROM hits WHERE {where} ORDER BY {order} LIMIT ? OFFSET ?"
        rows = self._db.execute(query, [*parameters, limit, start])
        return [structs.replace(decoded(data, _HITS), dismissed=bool(gone)) for data, gone in rows]
