"""The tokens that each request to a model used."""

import json
import math
import sqlite3
from collections.abc import Collection
from typing import NamedTuple

from msgspec.structs import astuple

from viewer.model.sessions import AVERAGED, Tokens, Usage
from viewer.store.table import IN_LIST, Table, listed

_SUMS = ", ".join(f"total({name}) AS {name}" for name in Tokens.__struct_fields__)
_TOTALS = f"SELECT {_SUMS} FROM usage"


class RequestGroup(NamedTuple):
    """The totals of requests that have the same price per token."""

    model: str | None
    at: float | None
    requests: int
    cache_write_1h: int
    tokens: Tokens


class Requests(Table):
    def save(self, session: str, requests: Collection[Usage]) -> Tokens:
        """Returns what this adds to the session's totals."""
        if not requests:
            return Tokens()
        names = listed(usage.request for usage in requests)
        before = self._db.execute(f"{_TOTALS} WHERE session = ? AND request {IN_LIST}", [session, names]).fetchone()
        rows = [
            (session, request, position, time and time.timestamp(), model, *astuple(tokens), hour, False)
            for request, position, time, model, tokens, hour in requests
        ]
        self._insert("REPLACE INTO usage", rows)
        counts = zip(*(astuple(usage.tokens) for usage in requests), strict=True)
        return Tokens(*map(sum, counts)).plus(_tokens(before), -1)

    def alike(self, sessions: list[str]) -> list[RequestGroup]:
        """Groups requests by model, day and thousands of tokens in the context, which are what prices depend on."""
        rows = self._db.execute(
            f"SELECT model, min(at) AS first_at, count(*) AS requests, total(cache_write_1h) AS written_1h, {_SUMS}"
            f" FROM usage WHERE session {IN_LIST} AND NOT copied"
            " GROUP BY model, CAST(at / 86400 AS INTEGER), (input + cache_read + cache_write + 999) / 1000",
            [listed(sessions)],
        )
        return [
            RequestGroup(row["model"], row["first_at"], row["requests"], int(row["written_1h"]), _tokens(row))
            for row in rows
        ]

    def context(
        self, session: str, points: int, drops: list[int], position: int | None = None, time: float = math.inf
    ) -> list[tuple[int, int]]:
        """The context's size by position: at evenly spread requests, and at those on both sides of each drop.

        It ends at a position or, with none, at a time.
        """
        sized = "FROM usage INDEXED BY usage_in_order WHERE session = ?1 AND input + cache_read + cache_write > 0"
        sized += f" AND position != {AVERAGED}"
        first = self._value(f"SELECT position {sized} ORDER BY position LIMIT 1", session)
        until, end = ("coalesce(at, 0)", time) if position is None else ("position", position)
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
        self._db.execute(
            f"UPDATE usage SET copied = request IN (SELECT request FROM usage WHERE session {IN_LIST})"
            " WHERE session = ?",
            [listed(originals), session],
        )
        return _tokens(self._db.execute(f"{_TOTALS} WHERE session = ? AND NOT copied", [session]).fetchone())


def _tokens(row: sqlite3.Row) -> Tokens:
    return Tokens(**{name: int(row[name]) for name in Tokens.__struct_fields__})
