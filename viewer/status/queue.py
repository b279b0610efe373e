"""Which sessions need the user, which are at work, and the rest."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

from viewer.model.blocks import PlanStep
from viewer.model.calls import Call
from viewer.model.hits import Hit
from viewer.model.sessions import Session
from viewer.store.hits import HitFilter
from viewer.store.store import Store

# How long a serious hit counts as new, and a failure as news if its process is not known to be there.
HIT_IS_NEW = timedelta(hours=24)
FAILURE_IS_NEWS = timedelta(hours=1)
LOOP_FAILURES, LOOP_AMONG = 3, 12
CANDIDATES = 200
FRESH_FOR_S = 1.0


class Cause(NamedTuple):
    # The same for as long as the cause lasts.
    id: str
    kind: Literal["waiting", "failed", "hit", "loop"]
    text: str
    session: str
    block: str | None
    since: datetime | None

    @property
    def url(self) -> str:
        return f"/sessions/{self.session}{f'?block={self.block}' if self.block else ''}"


class Entry(NamedTuple):
    session: Session
    causes: list[Cause]
    plan: list[PlanStep] | None
    hits: int


class Queue(NamedTuple):
    needing: list[Entry]
    working: list[Entry]
    # There were more candidates than were looked at.
    capped: bool = False

    @property
    def entries(self) -> list[Entry]:
        return self.needing + self.working


class QueueCache:
    """One board serves all tabs until something changes or a moment has passed."""

    def __init__(self, snapshot: Callable[[], AbstractContextManager[Store]], revision: Callable[[], int]) -> None:
        self._snapshot, self._revision, self._lock = snapshot, revision, threading.Lock()
        self._made: tuple[int, float, Queue] | None = None

    def current(self) -> Queue:
        with self._lock:
            revision, now = self._revision(), time.monotonic()
            if not self._made or self._made[0] != revision or now - self._made[1] > FRESH_FOR_S:
                with self._snapshot() as store:
                    self._made = (revision, now, queue_of(store))
            return self._made[2]


def queue_of(store: Store) -> Queue:
    now = datetime.now(UTC)
    serious = HitFilter(severities=["high", "critical"], since=(now - HIT_IS_NEW).timestamp(), dismissed=False)
    # By the session at the top of each family. One that only works is here with none.
    causes: dict[str, list[Cause]] = defaultdict(list)
    active, hits = store.sessions.active(CANDIDATES), store.hits.latest(serious, CANDIDATES)
    for session in active:
        own = _causes(store, session, now)
        if own or session.status == "working":
            causes[_top(store, session.id)] += own
    tops = {session: _top(store, session) for session in {hit.session for hit in hits}}
    for hit in hits:
        causes[tops[hit.session]].append(_hit_cause(hit))
    entries = [entry_of(store, session, causes[session.id]) for session in store.sessions.several(causes)]
    # Whoever has waited longest comes first. Working sessions keep their places, so that rows do not jump about.
    needing = sorted((entry for entry in entries if entry.causes), key=_urgency)
    at_work = sorted((entry for entry in entries if not entry.causes), key=lambda entry: str(entry.session.started))
    statuses = Counter(session.logged_status for session in active)
    return Queue(needing, at_work[::-1], capped=max([len(hits), *statuses.values()]) >= CANDIDATES)


def entry_of(store: Store, session: Session, causes: list[Cause] | None = None) -> Entry:
    plans = store.blocks.notes(session.id, "plan", session.last_order, 1)
    hits = store.hits.totals(store.sessions.with_descendants(session.id)).open
    return Entry(session, causes or [], plans[0].plan if plans else None, hits)


def _causes(store: Store, session: Session, now: datetime) -> list[Cause]:
    status, reason, since = session.status_report
    if status == "waiting":
        return [Cause(f"{session.id} waiting", "waiting", f"Waiting {reason}", session.id, None, since)]
    if status == "failed" and not session.parent and _failure_is_news(session, since, now):
        return [Cause(f"{session.id} failed", "failed", f"Failed: {reason}", session.id, None, since)]
    if status == "working" and session.failure_count >= LOOP_FAILURES:
        return _loop(store.calls.last(session.id, LOOP_AMONG))
    return []


def _failure_is_news(session: Session, since: datetime | None, now: datetime) -> bool:
    alive = session.presence is not None and session.presence.alive
    return alive or (since is not None and now - since < FAILURE_IS_NEWS)


def _loop(calls: list[Call]) -> list[Cause]:
    """The latest failure is a loop if the same call has failed again and again, with no success between."""
    acting = [call for call in calls if call.kind != "other" and call.outcome in ("ok", "error")]
    latest = next((call for call in reversed(acting) if call.outcome == "error"), None)
    if latest is None:
        return []
    outcomes = [call.outcome for call in acting if (call.tool, call.target) == (latest.tool, latest.target)]
    if outcomes[-LOOP_FAILURES:] != ["error"] * LOOP_FAILURES:
        return []
    told = f"Keeps failing: {latest.tool} {latest.summary}"
    return [Cause(f"{latest.session} loop", "loop", told, latest.session, latest.block, latest.time)]


def _hit_cause(hit: Hit) -> Cause:
    told = f"{hit.severity.capitalize()} hit {hit.rule}: {hit.tool} {hit.summary}"
    return Cause(f"{hit.session} {hit.block} {hit.rule}", "hit", told, hit.session, hit.block, hit.time)


def _top(store: Store, session: str) -> str:
    """The highest of its ancestors whose log we have."""
    line = [session, *store.sessions.ancestors(session)]
    return line[-1] if len(line) == 1 or store.sessions.get(line[-1]) else line[-2]


def _urgency(entry: Entry) -> tuple[bool, str]:
    waits = [cause for cause in entry.causes if cause.kind == "waiting"]
    return not waits, str((waits or entry.causes)[0].since)
