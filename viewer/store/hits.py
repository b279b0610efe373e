"""The hits that the current rules find."""

from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

from msgspec import json, structs

from viewer.model.calls import Call
from viewer.model.hits import Hit, HitGroup
from viewer.model.ids import digest
from viewer.store.checks import Span
from viewer.store.machines import SESSION_ON_MACHINE
from viewer.store.rows import decoded
from viewer.store.table import IN_LIST, Table, listed, where_all
from viewer.store.user_data import Dismissal

# How many of a group's hits are loaded.
GROUP_SAMPLE = 10
_NEWEST_FIRST = "at DESC, session DESC, ord DESC, rank"
_HITS = json.Decoder(Hit)
DISMISSED = (
    "EXISTS (SELECT 1 FROM dismissed d WHERE (d.session, d.block, d.rule) = (hits.session, hits.block, hits.rule))"
)
_IN_GROUP = "(hits.session, hits.cause) = (g.session, g.cause)"
_OPEN_IN_GROUP = f"hits INDEXED BY hits_by_cause WHERE {_IN_GROUP} AND NOT {DISMISSED}"
_DISMISSED_IN_GROUP = f"""dismissed d CROSS JOIN hits INDEXED BY hits_by_rule USING (session, block, rule)
    WHERE d.session = g.session AND {_IN_GROUP}"""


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
    # Of the hit's session. Unlike a call's time, its activity cannot be dated ahead.
    active_since: float | None = None
    cause: str | None = None
    machine: str | None = None

    def sql(self) -> tuple[str, list[object]]:
        # The plus keeps SQLite from choosing the index by severity over the one by session.
        severity = "severity" if self.sessions is None else "+severity"
        conditions: dict[str, object] = {
            f"session {IN_LIST}": None if self.sessions is None else listed(self.sessions),
            "rule = ?": self.rule,
            f"{severity} {IN_LIST}": None if self.severities is None else listed(self.severities),
            "session IN (SELECT id FROM sessions WHERE agent = ?)": self.agent,
            SESSION_ON_MACHINE: self.machine,
            "at >= ?": self.since,
            "at < ?": self.before,
            "(SELECT updated FROM sessions WHERE id = session) >= ?": self.active_since,
            "block = ?": self.block,
            "cause = ?": self.cause,
            f"{DISMISSED} = ?": self.dismissed,
        }
        return where_all(conditions)


class Flag(NamedTuple):
    """What marks a hit on its call's row."""

    order: int
    block: str
    rule: str
    severity: str


class HitTotals(NamedTuple):
    open: int
    dismissed: int
    # Changes when the hits do.
    version: str


class Hits(Table):
    def replace(self, sessions: list[str], span: Span, hits: list[tuple[Call, int, Hit]]) -> set[str]:
        """Replace the hits in a span. Each comes with its call and its rank among that call's hits.

        Returns the sessions that had or now have a hit in the span.
        """
        query = f"DELETE FROM hits WHERE session {IN_LIST} AND at BETWEEN ? AND ? RETURNING session"
        had = self._column(query, listed(sessions), *span)
        self._insert(
            "INSERT INTO hits (session, at, ord, rank, block, rule, severity, cause, data)",
            [
                (hit.session, call.at, call.order, rank, hit.block, hit.rule, hit.severity, hit.cause, json.encode(hit))
                for call, rank, hit in hits
            ],
        )
        return {*had, *(call.session for call, _, _ in hits)}

    def mark_incomplete(self, sessions: Iterable[str], reasons: Iterable[str]) -> None:
        self._insert("INSERT OR IGNORE INTO incomplete (session, reason)", list(product(sessions, reasons)))

    def mark_complete(self, sessions: list[str]) -> list[str]:
        """Returns those that were incomplete."""
        return self._column(f"DELETE FROM incomplete WHERE session {IN_LIST} RETURNING session", listed(sessions))

    def incomplete(self, sessions: list[str] | None = None) -> list[str]:
        """Why hits of these sessions, or of any, may be missing."""
        where, parameters = HitFilter(sessions).sql()
        return self._column(f"SELECT DISTINCT reason FROM incomplete WHERE {where} ORDER BY reason", *parameters)

    def set_dismissed(self, dismissals: list[Dismissal]) -> None:
        self._db.execute("DELETE FROM dismissed")
        self._db.executemany("INSERT INTO dismissed VALUES (?, ?, ?)", dismissals)

    def has(self, hit: Dismissal) -> bool:
        return bool(self._value("SELECT 1 FROM hits WHERE session = ? AND block = ? AND rule = ?", *hit))

    def latest(self, wanted: HitFilter, limit: int, start: int = 0) -> list[Hit]:
        """Newest call first, and one call's hits best first."""
        index = "" if wanted.sessions is None else "INDEXED BY hits_in_time"
        return self._select(self._narrowed(wanted, f"hits {index} WHERE", start + limit), _NEWEST_FIRST, limit, start)

    def open_groups(self, wanted: HitFilter, limit: int, start: int = 0) -> list[HitGroup]:
        """The open hits by cause, the cause with the newest hit first. `wanted` is applied to that hit."""
        index = "" if wanted.sessions is None else "INDEXED BY hit_groups_in_time"
        groups = f"hit_groups g {index} WHERE EXISTS (SELECT 1 FROM {_OPEN_IN_GROUP}) AND"
        where, parameters = self._narrowed(wanted._replace(dismissed=None), groups, start + limit).sql()
        query = f"""
            SELECT session, cause, hits - (SELECT count(*) FROM {_DISMISSED_IN_GROUP}) AS size,
                (SELECT block FROM {_OPEN_IN_GROUP} ORDER BY at, ord LIMIT 1) AS first_block
            FROM {groups} {where} ORDER BY {_NEWEST_FIRST} LIMIT ? OFFSET ?"""
        rows = self._db.execute(query, [*parameters, limit, start]).fetchall()
        return [HitGroup(self._sample(row["session"], row["cause"]), row["size"], row["first_block"]) for row in rows]

    def with_repeats(self, hit: Dismissal) -> list[Dismissal]:
        """The hit, and the open hits of its cause before it. Later ones are left out, as the user has not seen them."""
        query = f"""
            SELECT hits.session, hits.block, hits.rule FROM hits AS one CROSS JOIN hits USING (session, cause)
            WHERE (one.session, one.block, one.rule) = (?, ?, ?) AND (hits.at, hits.ord) < (one.at, one.ord)
            AND NOT {DISMISSED}"""
        return [hit, *(Dismissal(**row) for row in self._db.execute(query, hit))]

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

    def flags(self, session: str, first: int, until: float, limit: int) -> list[Flag]:
        """The open hits from an order on, up to a time."""
        where = f"session = ? AND ord >= ? AND +at <= ? AND NOT {DISMISSED}"
        query = f"SELECT ord AS 'order', block, rule, severity FROM hits WHERE {where} ORDER BY ord, rank LIMIT ?"
        return [Flag(**row) for row in self._db.execute(query, [session, first, until, limit])]

    def neighbour(self, session: str, order: int, *, back: bool) -> str | None:
        beyond = "ord < ? ORDER BY ord DESC" if back else "ord > ? ORDER BY ord"
        block: str | None = self._value(
            f"SELECT block FROM hits WHERE session = ? AND NOT {DISMISSED} AND {beyond}", session, order
        )
        return block

    def count(self, wanted: HitFilter) -> int:
        where, parameters = wanted.sql()
        return int(self._value(f"SELECT count(*) FROM hits WHERE {where}", *parameters))

    def totals(self, sessions: list[str]) -> HitTotals:
        """Reads the running totals and the dismissals, so its cost does not depend on the number of hits."""
        where, parameters = HitFilter(sessions).sql()
        every = self._db.execute(f"SELECT * FROM hit_totals WHERE {where}", parameters).fetchall()
        tables = "dismissed CROSS JOIN hits USING (session, block, rule)"
        dismissed = self._db.execute(f"SELECT session, rule, ord FROM {tables} WHERE {where}", parameters).fetchall()
        version = digest(str([tuple(row) for row in every + dismissed]))
        return HitTotals(sum(row["hits"] for row in every) - len(dismissed), len(dismissed), version)

    def count_by_rule(self) -> dict[str, int]:
        query = f"SELECT rule, count(*) AS hits FROM hits WHERE NOT {DISMISSED} GROUP BY rule"
        return {row["rule"]: row["hits"] for row in self._db.execute(query)}

    def _narrowed(self, wanted: HitFilter, rows: str, count: int) -> HitFilter:
        """Adds the time of the `count`th newest row, which an index gives, so that only later rows are sorted."""
        where, parameters = wanted.sql()
        oldest = self._value(f"SELECT at FROM {rows} {where} ORDER BY at DESC LIMIT 1 OFFSET ?", *parameters, count - 1)
        return wanted if oldest is None or count < 1 else wanted._replace(since=oldest)

    def _sample(self, session: str, cause: str) -> list[Hit]:
        query = f"SELECT data FROM hits WHERE session = ? AND cause = ? AND NOT {DISMISSED} ORDER BY at DESC, ord DESC"
        return [decoded(data, _HITS) for data in self._column(f"{query} LIMIT ?", session, cause, GROUP_SAMPLE)]

    def _select(self, wanted: HitFilter, order: str, limit: int, start: int) -> list[Hit]:
        where, parameters = wanted.sql()
        query = f"SELECT data, {DISMISSED} AS dismissed FROM hits WHERE {where} ORDER BY {order} LIMIT ? OFFSET ?"
        rows = self._db.execute(query, [*parameters, limit, start])
        return [structs.replace(decoded(row["data"], _HITS), dismissed=bool(row["dismissed"])) for row in rows]
