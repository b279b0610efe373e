"""Which sessions need the user, which have finished a turn, and which are at work."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from viewer.model.blocks import PlanStep
from viewer.model.hits import HitGroup
from viewer.model.sessions import Session
from viewer.status.causes import Cause, causes_of, hit_cause
from viewer.status.collisions import Collision, collisions_in
from viewer.status.turns import Turn, latest_unread
from viewer.store.hits import HitFilter
from viewer.store.store import Store

# How long a high or critical hit needs the user.
HIT_IS_RECENT = timedelta(hours=24)
CANDIDATES = 200
FRESH_FOR_S = 1.0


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
    # Every unread turn, latest first, including those of the sessions that need the user.
    finished: Sequence[Turn] = ()
    finished_capped: bool = False
    collisions: Sequence[Collision] = ()
    # The working sessions, sub-agents included, by the id of the session at the top of their family.
    working_members: Mapping[str, Sequence[Session]] = {}

    @property
    def your_turn(self) -> list[Turn]:
        needing = {entry.session.id for entry in self.needing}
        return [turn for turn in self.finished if turn.session.id not in needing]

    def on(self, machine: str | None) -> "Queue":
        """The part that a value of the machine filter selects."""
        return self._replace(
            needing=[entry for entry in self.needing if entry.session.is_on(machine)],
            working=[entry for entry in self.working if entry.session.is_on(machine)],
            finished=[turn for turn in self.finished if turn.session.is_on(machine)],
            collisions=[one for one in self.collisions if one.sessions[0].is_on(machine)],
        )

    @property
    def sessions(self) -> list[Session]:
        """Each once, in the order of the home page."""
        return [item.session for group in (self.needing, self.your_turn, self.working) for item in group]


class QueueCache:
    """All tabs share one queue, which is built again after any change, and at least every second."""

    def __init__(
        self,
        snapshot: Callable[[], AbstractContextManager[Store]],
        revision: Callable[[], int],
        budget_causes: Callable[[], Sequence[Cause]] = tuple,
    ) -> None:
        self._budget_causes = budget_causes
        self._snapshot, self._revision, self._lock = snapshot, revision, threading.Lock()
        self._made: tuple[int, float, Queue] | None = None

    def current(self) -> Queue:
        with self._lock:
            revision, now = self._revision(), time.monotonic()
            if not self._made or self._made[0] != revision or now - self._made[1] > FRESH_FOR_S:
                with self._snapshot() as store:
                    self._made = (revision, now, queue_of(store, self._budget_causes()))
            return self._made[2]


def queue_of(store: Store, budget_causes: Sequence[Cause] = ()) -> Queue:
    now = datetime.now(UTC)
    # By the session at the top of each family. One that only works is here with none.
    causes: dict[str, list[Cause]] = defaultdict(list)
    members: dict[str, list[Session]] = defaultdict(list)
    active, hits = store.sessions.active(CANDIDATES), _serious_hits(store, now)
    for session in active:
        own, is_working = causes_of(store, session, now), session.status == "working"
        if own or is_working:
            top = store.sessions.top(session.id)
            causes[top] += own
            members[top] += [session] if is_working else []
    tops = {session: store.sessions.top(session) for session in {group.hits[0].session for group in hits}}
    holders = store.sessions.by_id(tops)
    for group in hits:
        causes[tops[group.hits[0].session]].append(hit_cause(group, holders[group.hits[0].session]))
    for cause in budget_causes:
        causes[store.sessions.top(cause.session)].append(cause)
    unread = latest_unread(store)
    # A sub-agent may work on after its parent's turn.
    for turn in unread.turns:
        if not causes[turn.session.id]:
            del causes[turn.session.id]
    entries = [entry_of(store, session, causes[session.id]) for session in store.sessions.several(causes)]
    # Whoever has waited longest comes first. Working sessions keep their places, so that rows do not jump about.
    needing = sorted((entry for entry in entries if entry.causes), key=_urgency)
    at_work = sorted((entry for entry in entries if not entry.causes), key=lambda entry: str(entry.session.started))
    statuses = Counter(session.logged_status for session in active)
    capped = max([len(hits), *statuses.values()]) >= CANDIDATES
    return Queue(needing, at_work[::-1], capped, unread.turns, unread.capped, collisions_in(store, now), dict(members))


def entry_of(store: Store, session: Session, causes: list[Cause] | None = None) -> Entry:
    plans = store.blocks.notes(session.id, "plan", session.last_order, 1)
    hits = store.hits.totals(store.sessions.with_descendants(session.id)).open
    return Entry(session, causes or [], plans[0].plan if plans else None, hits)


def _serious_hits(store: Store, now: datetime) -> list[HitGroup]:
    """A call with no usable time is stored at time 0, and counts as recent while its session does."""
    recent = (now - HIT_IS_RECENT).timestamp()
    serious = HitFilter(severities=["high", "critical"], active_since=recent)
    dated, undated = serious._replace(since=recent), serious._replace(before=1)
    return store.hits.open_groups(dated, CANDIDATES) + store.hits.open_groups(undated, CANDIDATES)


def _urgency(entry: Entry) -> tuple[bool, str]:
    waits = [cause for cause in entry.causes if cause.kind == "waiting"]
    return not waits, str((waits or entry.causes)[0].since)
