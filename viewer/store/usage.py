"""Tokens, by request."""

from collections.abc import Iterable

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
