"""The times at which sessions were seen to wait for the user, in seconds since 1970."""

import time
from collections.abc import Mapping

from viewer.store.table import Table

Interval = tuple[float, float]


class Waits(Table):
    def record(self, waiting: Mapping[str, float], now: float) -> None:
        """`waiting` has all the sessions that wait now, each with the start of its wait. Other open waits end now."""
        self._db.execute("UPDATE waits SET until = ?, open = false WHERE open", [now])
        self._insert("REPLACE INTO waits", [(session, since, now, True) for session, since in waiting.items()])

    def begin(self) -> None:
        """Close the waits of an earlier run at when they were last seen, and drop those of sessions that are gone."""
        self._db.execute("UPDATE waits SET open = false WHERE open")
        self._db.execute("DELETE FROM waits WHERE session NOT IN (SELECT id FROM sessions)")

    def of(self, session: str) -> list[Interval]:
        query = "SELECT since, iif(open, ?, until) FROM waits WHERE session = ? ORDER BY since"
        return [(since, until) for since, until in self._db.execute(query, [time.time(), session])]
