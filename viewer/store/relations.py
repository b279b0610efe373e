"""The facts by which sub-agents are linked to the calls that started them, and forks to their originals."""

from collections.abc import Iterable

from viewer.model.changes import Link
from viewer.store.table import IN_LIST, Table, listed


class Relations(Table):
    def add_links(self, links: list[Link]) -> None:
        self._insert("INSERT OR IGNORE INTO links (key, session, block)", links)

    def links(self, sessions: list[str]) -> list[Link]:
        query = f"SELECT key, session, block FROM links WHERE session {IN_LIST} ORDER BY session, rowid"
        return [Link(**row) for row in self._db.execute(query, [listed(sessions)])]

    def add_anchors(self, session: str, anchors: list[str]) -> None:
        if anchors:
            self._insert("INSERT OR IGNORE INTO anchors (session, anchor)", [(session, anchor) for anchor in anchors])
            openings = f"SELECT opening FROM sessions WHERE opening {IN_LIST}"
            elsewhere = f"SELECT anchor FROM anchors WHERE anchor IN ({openings}) AND session != ?"
            self._db.execute(f"UPDATE anchors SET shared = 1 WHERE anchor IN ({elsewhere})", [listed(anchors), session])

    def holders(self, anchor: str) -> list[str]:
        """The sessions that contain this turn."""
        return self._column("SELECT session FROM anchors WHERE anchor = ? ORDER BY session", anchor)

    def shared_openings(self, session: str) -> list[str]:
        """The turns that the session has in common with another, and that are some session's first turn."""
        tables = "anchors INDEXED BY anchors_shared CROSS JOIN sessions ON anchor = opening"
        return self._column(f"SELECT DISTINCT anchor FROM {tables} WHERE session = ? AND shared", session)

    def any_has(self, sessions: list[str], blocks: Iterable[str], requests: Iterable[str]) -> bool:
        """Whether any of the sessions has any of these blocks or requests."""
        query = (
            f"SELECT 1 FROM blocks INDEXED BY blocks_by_id WHERE session {IN_LIST} AND id {IN_LIST}"
            f" UNION ALL SELECT 1 FROM usage WHERE session {IN_LIST} AND request {IN_LIST} LIMIT 1"
        )
        return bool(self._value(query, listed(sessions), listed(blocks), listed(sessions), listed(requests)))
