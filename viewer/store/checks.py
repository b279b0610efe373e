"""The work that a commit leaves for a session's whole family: linking sub-agents, and checking calls against the rules.

It is stored in the same transaction as its cause, so a crash loses none.
"""

import math
from typing import NamedTuple

from viewer.store.table import IN_LIST, Table, listed


class Span(NamedTuple):
    """A span of the log's time, in seconds since 1970, with both ends included."""

    since: float = 0
    until: float = math.inf


class Checks(Table):
    def add_unlinked(self, owner: str) -> None:
        self._db.execute("INSERT OR IGNORE INTO unlinked (owner) VALUES (?)", [owner])

    def take_unlinked(self, sessions: list[str]) -> list[str]:
        return self._column(f"DELETE FROM unlinked WHERE owner {IN_LIST} RETURNING owner", listed(sessions))

    def add_unchecked(self, session: str, span: Span) -> None:
        self._db.execute(
            "INSERT INTO unchecked (session, since, until) VALUES (?, ?, ?) ON CONFLICT DO UPDATE"
            " SET since = min(since, excluded.since), until = max(until, excluded.until)",
            [session, *span],
        )

    def take_unchecked(self, sessions: list[str]) -> Span | None:
        """One span that covers all their unchecked calls."""
        query = f"DELETE FROM unchecked WHERE session {IN_LIST} RETURNING since, until"
        rows = self._db.execute(query, [listed(sessions)]).fetchall()
        return Span(min(row["since"] for row in rows), max(row["until"] for row in rows)) if rows else None

    def use_rules(self, digest: str) -> None:
        """Mark all calls as unchecked if other rules checked them, and otherwise those whose check was incomplete."""
        same = self._value("SELECT digest FROM rules") == digest
        sessions = "SELECT session FROM incomplete" if same else "SELECT id AS session FROM sessions"
        self._db.execute(
            f"REPLACE INTO unchecked (session, since, until) SELECT session, ?, ? FROM ({sessions})", Span()
        )
        if not same:
            self._db.execute("UPDATE rules SET digest = ?", [digest])

    def sessions(self, *, links_only: bool = False) -> list[str]:
        """Those with work waiting, latest activity first."""
        waiting = "SELECT owner AS session FROM unlinked UNION SELECT session FROM unchecked WHERE NOT ?"
        query = f"SELECT session FROM ({waiting}) LEFT JOIN sessions ON id = session ORDER BY updated DESC"
        return self._column(query, links_only)
