"""The tokens that each request to a model used."""

import json
import math
import sqlite3
from bisect import bisect_left
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from msgspec.structs import astuple

from viewer.model.sessions import AVERAGED, Tokens, Usage
from viewer.store.table import IN_LIST, Table, listed

DAY_S = 86400
# The sizes of a request's context above which some model's list price rises.
PRICE_STEPS = (32_000, 100_000, 128_000, 199_999, 200_000, 256_000, 272_000, 512_000, 524_288)

_SUMS = ", ".join(f"total({name}) AS {name}" for name in Tokens.__struct_fields__)
_TOTALS = f"SELECT {_SUMS} FROM usage"
_COUNTS = "input, output, cache_read, cache_write, cache_write_1h, logged"
_COLUMNS = f"session, request, position, copied, at, model, tier, bracket, {_COUNTS}"


class RequestGroup(NamedTuple):
    """The totals of requests that have the same price per token."""

    # Empty if the log names none.
    model: str
    tier: str
    # 0 if the log gives no time.
    at: float
    requests: int
    tokens: Tokens
    cache_write_1h: int
    # The agent's own figure in dollars.
    logged: float | None

    @classmethod
    def of(cls, row: Sequence[Any]) -> "RequestGroup":
        """From the columns model, tier, at, requests, the five counts and logged."""
        model, tier, at, requests, fresh, output, read, written, hour, logged = row
        tokens = Tokens(int(fresh), int(output), int(read), int(written))
        return cls(model, tier, at, requests, tokens, int(hour), logged)


class Request(NamedTuple):
    position: int
    group: RequestGroup


class Requests(Table):
    def save(self, session: str, requests: Collection[Usage]) -> Tokens:
        """Returns what this adds to the session's totals."""
        if not requests:
            return Tokens()
        names = listed(usage.request for usage in requests)
        before = self._db.execute(f"{_TOTALS} WHERE session = ? AND request {IN_LIST}", [session, names]).fetchone()
        rows = [
            (
                *(session, request, position, False, time.timestamp() if time else 0, model or "", tier),
                *(bisect_left(PRICE_STEPS, tokens.context), *astuple(tokens), hour, dollars),
            )
            for request, position, time, model, tokens, hour, tier, dollars in requests
        ]
        self._insert(f"REPLACE INTO usage ({_COLUMNS})", rows)
        counts = zip(*(astuple(usage.tokens) for usage in requests), strict=True)
        return Tokens(*map(sum, counts)).plus(_tokens(before), -1)

    def name_model(self, session: str, model: str) -> None:
        self._change("model", "?2", "session = ?1 AND model = ''", session, model)

    def totals(self, sessions: list[str]) -> list[RequestGroup]:
        sums = ", ".join(f"total({name})" for name in _COUNTS.split(", ")[:-1])
        query = f"SELECT model, tier, at, sum(requests), {sums}, sum(logged) FROM usage_totals"
        query += f" WHERE session {IN_LIST} AND requests GROUP BY at, model, tier, bracket, is_logged"
        return [RequestGroup.of(row) for row in self._db.execute(query, [listed(sessions)])]

    def each(self, session: str) -> list[Request]:
        """The session's own, in the order of its log."""
        query = f"SELECT position, model, tier, at, 1, {_COUNTS} FROM usage WHERE session = ? AND NOT copied"
        rows = self._db.execute(f"{query} ORDER BY position, at", [session])
        return [Request(row[0], RequestGroup.of(row[1:])) for row in rows]

    def index_id(self) -> str:
        return str(self._value("SELECT id FROM identity"))

    def last_serials(self) -> list[int]:
        """Of requests and of sessions."""
        return [
            self._value("SELECT seq FROM sqlite_sequence WHERE name = ?", name) or 0 for name in ("usage", "sessions")
        ]

    def saved_between(self, after: int, until: int) -> list[list[Any]]:
        """By serial, without copies: the session, the request, and the columns from `at` on."""
        row = f"json_array(session, request, at, model, tier, bracket, {_COUNTS})"
        query = f"SELECT json_group_array({row}) FROM usage WHERE serial > ? AND serial <= ? AND NOT copied"
        rows: list[list[Any]] = json.loads(self._value(query, after, until))
        return rows

    def holding_copies(self) -> list[str]:
        return self._column("SELECT DISTINCT session FROM usage INDEXED BY usage_copied WHERE copied")

    def context(
        self, session: str, points: int, drops: list[int], position: int | None = None, time: float = math.inf
    ) -> list[tuple[int, int]]:
        """The context's size by position: at evenly spread requests, and at those on both sides of each drop.

        It ends at a position or, with none, at a time.
        """
        sized = "FROM usage INDEXED BY usage_in_order WHERE session = ?1 AND input + cache_read + cache_write > 0"
        sized += f" AND position != {AVERAGED}"
        first = self._value(f"SELECT position {sized} ORDER BY position LIMIT 1", session)
        until, end = ("at", time) if position is None else ("position", position)
        last = self._value(f"SELECT position {sized} AND {until} <= ?2 ORDER BY position DESC LIMIT 1", session, end)
        if last is None:
            return []
        spread = [first + (last - first) * index // points for index in range(points + 1)]
        before = f"SELECT position {sized} AND position <= value ORDER BY position DESC LIMIT 1"
        after = f"SELECT position {sized} AND position > value ORDER BY position LIMIT 1"
        wanted = f"SELECT ({before}) FROM json_each(?2) UNION SELECT ({after}) FROM json_each(?3)"
        columns = "position, input + cache_read + cache_write AS tokens"
        query = f"SELECT {columns} {sized} AND position IN ({wanted}) AND +position <= ?4"
        rows = self._db.execute(query, [session, json.dumps(spread + drops), json.dumps(drops), last])
        return sorted((row["position"], row["tokens"]) for row in rows)

    def mark_copied(self, session: str, originals: list[str]) -> Tokens:
        """Mark the requests that the other sessions have too, and return the total of the rest."""
        shared = f"request IN (SELECT request FROM usage WHERE session {IN_LIST})"
        self._change("copied", "NOT copied", f"session = ? AND copied != ({shared})", session, listed(originals))
        return _tokens(self._db.execute(f"{_TOTALS} WHERE session = ? AND NOT copied", [session]).fetchone())

    def _change(self, column: str, value: str, where: str, *parameters: object) -> None:
        """Rows are replaced and never updated, so that they get a new serial and the triggers keep the totals."""
        values = _COLUMNS.replace(column, value)
        self._db.execute(f"REPLACE INTO usage ({_COLUMNS}) SELECT {values} FROM usage WHERE {where}", parameters)


def _tokens(row: sqlite3.Row) -> Tokens:
    return Tokens(**{name: int(row[name]) for name in Tokens.__struct_fields__})
