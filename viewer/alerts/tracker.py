"""Turns the queue into alerts: it gives each cause an id that survives restarts, and tells new causes from history."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from cachetools import LRUCache

from viewer.alerts.outbox import Outbox
from viewer.config import AlertSettings
from viewer.model.hits import SEVERITIES
from viewer.model.ids import digest
from viewer.model.sessions import Session
from viewer.status.causes import Cause
from viewer.status.queue import Queue
from viewer.status.turns import Turn

# When a session first appears in the queue, its causes older than this are history, as in a log that was copied in.
NEW_WITHIN = timedelta(seconds=30)
# An agent whose process is not known counts as still waiting if it began this recently.
WAIT_IS_CURRENT = timedelta(minutes=5)
# An agent's clock may be this far ahead of ours. A later time says nothing about when a cause began.
CLOCK_AHEAD = timedelta(minutes=10)
_REMEMBERED = 10_000


class Item(NamedTuple):
    """A cause or a finished turn, with the top-level session under which the queue lists it."""

    session: Session
    subject: Cause | Turn

    @property
    def key(self) -> str:
        return f"{self.session.id} {self.subject.id}"

    @property
    def fingerprint(self) -> str:
        """The same after a restart or a rebuilt index, and different for a cause that cleared and came again."""
        subject = self.subject
        if isinstance(subject, Turn):
            return digest(self.key)
        return digest(subject.id, str(subject.block), "" if subject.kind == "hit" else str(subject.since))


class Alert(NamedTuple):
    id: str
    item: Item
    # History is sent only if an earlier run left it in the outbox.
    is_history: bool
    # By the monotonic clock: since when it has been in the queue without a break.
    seen_at: float


class Tracker:
    def __init__(self, settings: AlertSettings, outbox: Outbox) -> None:
        self._settings, self._outbox = settings, outbox
        self._started = self._rules_changed = datetime.now(UTC)
        self._current: dict[str, Alert] = {}
        # By fingerprint. It also keeps alerts from being repeated when the state folder is deleted.
        self._known = LRUCache[str, Alert](_REMEMBERED)
        self._first_listed = LRUCache[str, datetime](_REMEMBERED)

    def rules_changed(self) -> None:
        self._rules_changed = datetime.now(UTC)

    def update(self, queue: Queue) -> list[Alert]:
        """The alerts for all that is in the queue now, in its order."""
        for session in queue.sessions:
            self._first_listed.setdefault(session.id, datetime.now(UTC))
        items = {item.key: item for item in self._items(queue)}
        unknown = {
            item.fingerprint: self._alert(item) for item in items.values() if item.fingerprint not in self._known
        }
        if unknown:
            ids = self._outbox.identify({fingerprint: alert.id for fingerprint, alert in unknown.items()})
            self._known.update({key: alert._replace(id=ids[key]) for key, alert in unknown.items()})
        before, self._current = self._current, {}
        for key, item in items.items():
            alert = self._known[item.fingerprint]
            seen_at = before[key].seen_at if key in before and before[key].id == alert.id else time.monotonic()
            self._current[key] = alert._replace(item=item, seen_at=seen_at)
        return list(self._current.values())

    def _items(self, queue: Queue) -> Iterator[Item]:
        kinds, severities = self._settings.kinds, SEVERITIES[SEVERITIES.index(self._settings.severity) :]
        # What a half-read log says may have been over long ago.
        for entry in (entry for entry in queue.needing if entry.session.read_share == 1):
            for cause in entry.causes:
                if cause.kind in kinds and cause.severity in (None, *severities):
                    yield Item(entry.session, cause)
        if "finished" in kinds:
            yield from (Item(turn.session, turn) for turn in queue.finished)

    def _alert(self, item: Item) -> Alert:
        """For a fingerprint that this run has not seen."""
        if (earlier := self._current.get(item.key)) and _continues(earlier, item):
            return earlier
        return Alert(item.fingerprint, item, self._is_history(item), time.monotonic())

    def _is_history(self, item: Item) -> bool:
        (session, subject), now = item, datetime.now(UTC)
        kind, since = (subject.kind, subject.since) if isinstance(subject, Cause) else ("finished", session.updated)
        earliest = max(
            self._rules_changed if kind == "hit" else self._started, self._first_listed[session.id] - NEW_WITHIN
        )
        if kind == "waiting":
            if session.presence and session.presence.alive:
                return False
            earliest = min(earliest, now - WAIT_IS_CURRENT)
        return since is None or not earliest <= since <= now + CLOCK_AHEAD


def _continues(earlier: Alert, later: Item) -> bool:
    """Whether two sightings in a row are one cause. An agent can go from one prompt to the next between two looks."""
    old, new = earlier.item.subject, later.subject
    if isinstance(old, Turn) or isinstance(new, Turn):
        return True
    if new.kind == "hit":
        # A repeat is not sent again, unless the hit that it repeats was history and so was never sent.
        return not earlier.is_history
    return new.kind != "waiting" or old.block == new.block or not (old.block and new.block)
