"""Tokens, by request."""

import json
import math
from collections.abc import Iterable
from datetime import datetime

from viewer.model.sessions import Tokens, Usage
from viewer.store.table import IN_LIST, Table, listed


class Requests(Table):
    def save(self, session: str, requests: Iterable[Usage]) -> Tokens:
        """Returns what this adds to the session's totals."""
        added = Tokens()
        for usage in requests:
            known = self._db.execute(
                "SELECT input, output, cache_read, cache_write FROM usage WHERE session = ? AND request = ?",
                [session, usage.request],
            ).fetchone()
            if known:
                added = added.plus(_tokens(known), -1)
            tokens, at = usage.tokens, usage.time and usage.time.timestamp()
            added = added.plus(tokens)
            self._db.execute(
                "REPLACE INTO usage VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, false)",
                [
                    *(session, usage.request, usage.position, at, usage.model),
                    *(tokens.input, tokens.output, tokens.cache_read, tokens.cache_write, usage.cache_write_1h),
                ],
            )
        return added

    def context(self, session: str, points: int, drops: list[int], until: datetime | None) -> list[tuple[int, int]]:
        """The context's size by position: at evenly spread requests, and at those on both sides of each drop."""
        sized = "FROM usage INDEXED BY usage_in_order WHERE session = ?1 AND input + cache_read + cache_write > 0"
        first = self._value(f"SELECT position {sized} ORDER BY position LIMIT 1", session)
        end = until.timestamp() if until else math.inf
        last = self._value(
            f"SELECT position {sized} AND coalesce(at, 0) <= ?2 ORDER BY position DESC LIMIT 1", session, end
        )
        if last is None:
            return []
        spread = [first + (last - first) * index // points for index in range(points + 1)]
        before = f"SELECT position {sized} AND position <= value ORDER BY position DESC LIMIT 1"
        after = f"SELECT position {sized} AND position > value ORDER BY position LIMIT 1"
        wanted = f"SELECT ({before}) FROM json_each(?2) UNION SELECT ({after}) FROM json_each(?3)"
        query = (
            f"SELECT position, input + cache_read + cache_write {sized} AND position IN ({wanted}) AND position <= ?4"
        )
        return sorted(self._db.execute(query, [session, json.dumps(spread + drops), json.dumps(drops), last]))

    def mark_copied(self, session: str, originals: list[str]) -> Tokens:
        """Mark the requests that the other sessions have too, and return the total of the rest."""
        self._db.execute(
            f"UPDATE usage SET copied = request IN (SELECT request FROM usage WHERE session {IN_LIST})"
            " WHERE session = ?",
            [listed(originals), session],
        )
        query = "SELECT total(input), total(output), total(cache_read), total(cache_write) FROM usage"
        return _tokens(self._db.execute(f"{query} WHERE session = ? AND NOT copied", [session]).fetchone())


def _tokens(row: Iterable[float]) -> Tokens:
    return Tokens(**dict(zip(Tokens.model_fields, map(int, row), strict=True)))
