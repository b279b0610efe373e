"""The tables of `personal.sqlite` that hooks use: decisions, the context that agents were given, and paired keys."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

from viewer.store.user_data import UserData

DecisionOutcome = Literal["checked", "warned", "asked", "held", "blocked", "expired", "allowed", "refused", "retried"]
# A note that a call was checked and matched no rule is deleted at this age, as is a given context. Decisions stay.
CHECKS_LAST = timedelta(days=30)
MOST_KEYS = 100


class Decision(NamedTuple):
    """It holds a digest of the call's command or path, and never the text."""

    # Our own id for the call, which may get several decisions.
    call: str
    agent: str
    # The top-level session.
    session: str
    # What is needed to find the call in the log.
    block: str
    exact: bool
    fingerprint: str
    called: float
    outcome: DecisionOutcome
    rule: str
    # What the person said with a refusal.
    message: str
    time: float


class GivenContext(NamedTuple):
    time: float
    text: str

    @property
    def when(self) -> datetime:
        return datetime.fromtimestamp(self.time, UTC)


class HookData(UserData):
    def add_decisions(self, decisions: Sequence[Decision]) -> None:
        old = time.time() - CHECKS_LAST.total_seconds()
        with self._transaction(write=True) as db:
            old_checks = "outcome = 'checked' AND agent = ? AND called < ?"
            db.executemany(f"DELETE FROM decisions WHERE {old_checks}", {(one.agent, old) for one in decisions})
            db.executemany(f"REPLACE INTO decisions VALUES ({', '.join('?' * len(Decision._fields))})", decisions)

    def decisions(self, session: str, start: float, end: float) -> list[Decision]:
        query = "SELECT * FROM decisions WHERE session = ? AND called BETWEEN ? AND ?"
        with self._transaction(write=False) as db:
            return [Decision(**row) for row in db.execute(query, [session, start, end])]

    def has_decisions(self, session: str, outcome: DecisionOutcome | None = None) -> bool:
        query = "SELECT 1 FROM decisions WHERE session = ? AND outcome = coalesce(?, outcome) LIMIT 1"
        with self._transaction(write=False) as db:
            return bool(db.execute(query, [session, outcome]).fetchone())

    def first_check(self, agent: str) -> float | None:
        query = "SELECT min(called) FROM decisions WHERE outcome = 'checked' AND agent = ?"
        with self._transaction(write=False) as db:
            first: float | None = db.execute(query, [agent]).fetchone()[0]
        return first

    def set_context(self, session: str, given: GivenContext) -> None:
        with self._transaction(write=True) as db:
            db.execute("DELETE FROM contexts WHERE time < ?", [given.time - CHECKS_LAST.total_seconds()])
            db.execute("REPLACE INTO contexts VALUES (?, ?, ?)", [session, *given])

    def context(self, session: str) -> GivenContext | None:
        with self._transaction(write=False) as db:
            row = db.execute("SELECT time, text FROM contexts WHERE session = ?", [session]).fetchone()
        return GivenContext(**row) if row else None

    def key_hashes(self) -> list[str]:
        with self._transaction(write=False) as db:
            return [row["hash"] for row in db.execute("SELECT hash FROM paired_keys")]

    def add_key_hash(self, key_hash: str) -> None:
        oldest = "SELECT hash FROM paired_keys ORDER BY time DESC LIMIT -1 OFFSET ?"
        with self._transaction(write=True) as db:
            db.execute("REPLACE INTO paired_keys VALUES (?, ?)", [key_hash, time.time()])
            db.execute(f"DELETE FROM paired_keys WHERE hash IN ({oldest})", [MOST_KEYS])
