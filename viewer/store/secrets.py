"""The fingerprints of the secrets that were recognised in each block, and the calls that moved one."""

import threading

from cachetools import LRUCache, cached

from viewer.model.calls import Call
from viewer.model.secrets import Fingerprint
from viewer.secrets.fingerprints import Known
from viewer.store.checks import Span
from viewer.store.rows import Rows
from viewer.store.table import IN_LIST, Table, listed, where_all


class Secrets(Table):
    def save(self, session: str, rows: Rows) -> None:
        if rows.changed_blocks:
            orders = listed(rows.changed_blocks)
            self._db.execute(f"DELETE FROM secrets WHERE session = ? AND ord {IN_LIST}", [session, orders])
        self._insert("REPLACE INTO secrets", rows.secrets)

    def any(self, sessions: list[str] | None = None) -> bool:
        where, parameters = where_all({f"session {IN_LIST}": None if sessions is None else listed(sessions)})
        return bool(self._value(f"SELECT 1 FROM secrets WHERE {where} LIMIT 1", *parameters))

    def replace_moves(self, sessions: list[str], span: Span, calls: list[Call]) -> list[float]:
        """Record which calls of a span moved a secret. Returns their times, and those of the calls that did before."""
        query = f"DELETE FROM secret_moves WHERE session {IN_LIST} AND at BETWEEN ? AND ? RETURNING at"
        times: list[float] = self._column(query, listed(sessions), *span)
        self._insert("REPLACE INTO secret_moves", [(call.session, call.order, call.at) for call in calls])
        return times + [call.at for call in calls]

    def version(self, sessions: list[str] | None) -> str:
        """The same for the same set of fingerprints, and empty for none. None stands for all sessions."""
        where, parameters = _of(sessions)
        total = self._value(f"SELECT sum(DISTINCT digest % 4294967291) FROM secrets WHERE {where}", *parameters)
        return f"{total:x}" if total else ""

    @cached(LRUCache(64), key=lambda self, sessions, version: version, lock=threading.Lock())
    def known(self, sessions: list[str] | None, version: str) -> Known:
        """Shared between threads, so do not add to it."""
        where, parameters = _of(sessions)
        rows = self._db.execute(f"SELECT DISTINCT shape, length, digest FROM secrets WHERE {where}", parameters)
        return Known(Fingerprint(*row) for row in rows)

    def holders(self, sessions: list[str]) -> list[tuple[str, int]]:
        """The session and order of each block with a secret."""
        query = f"SELECT DISTINCT session, ord FROM secrets WHERE session {IN_LIST}"
        return [(row["session"], row["ord"]) for row in self._db.execute(query, [listed(sessions)])]


def _of(sessions: list[str] | None) -> tuple[str, list[object]]:
    return where_all({f"session {IN_LIST}": None if sessions is None else listed(sessions), "length > ?": 0})
