"""What the viewer knows about other machines. Transports report here, and pages and the indexer are told."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from msgspec import structs

from viewer.indexer.client import Indexer
from viewer.model.machines import Contact, in_our_time
from viewer.model.status import Presence
from viewer.remote.messages import Change, Status
from viewer.remote.mirror import Mirror

# A smaller difference between two clocks is ignored, since measuring it is not exact.
CLOCK_TOLERANCE_S = 3
# A clock that is further off than this is believed to be this far off.
_MAX_SKEW_S = 100 * 365 * 86400
_REMEMBERED_ENDINGS = 200


@dataclass(frozen=True)
class Machine:
    name: str
    connected: bool = False
    last_seen: datetime | None = None
    # Why it is not connected, and what the user can do. There is no problem during the first attempt.
    problem: str = ""
    advice: str = ""
    # The last thing that it sent and the mirror refused. It is shown until the viewer stops.
    refused: str = ""
    # Whether older logs are still to come.
    behind: bool = True
    # Its files that look like logs and are not sent, each with the reason.
    unread: Mapping[str, str] = field(default_factory=dict)
    clock_ahead: int = 0
    # Why the hooks that are installed there do not reach this viewer.
    hooks_trouble: str = ""
    # It sent its logs once, as a CI job does, and is not expected to be connected.
    finished: bool = False

    @property
    def contact(self) -> Contact:
        return Contact(self.connected, None if self.connected else self.last_seen, self.finished)


class Machines:
    """Any thread may use it, but only one may report on each machine."""

    def __init__(self, indexer: Indexer, on_change: Callable[[], None]) -> None:
        self._indexer, self._on_change = indexer, on_change
        self._machines: dict[str, Machine] = {}
        self._presence: dict[str, dict[str, Presence]] = {}
        self._lock = threading.Lock()
        # Why a team's database cannot be used. Empty if it can or there is none, and None during the first attempt.
        self.database_problem: str | None = ""

    def all(self) -> list[Machine]:
        with self._lock:
            return sorted(self._machines.values(), key=lambda machine: machine.name.lower())

    def is_connected(self, name: str) -> bool:
        return name in self._machines and self._machines[name].connected

    def unread(self) -> dict[str, str]:
        """The files that look like logs and were not sent, each with the reason."""
        return {f"{one.name}:{path}": reason for one in self.all() for path, reason in one.unread.items()}

    def add(self, name: str, last_seen: datetime | None) -> None:
        self._update(name, last_seen=last_seen)

    def heard(self, name: str, time: datetime) -> None:
        """Record a sign of life. `time` is by our clock."""
        self._update(name, connected=True, last_seen=time, problem="", advice="", finished=False)

    def lost(self, name: str, problem: str, advice: str = "") -> None:
        self._update(name, connected=False, problem=problem, advice=advice, behind=True, finished=False)

    def finished(self, name: str, *, behind: bool) -> None:
        self._update(name, connected=False, problem="", advice="", behind=behind, finished=True)

    def remove(self, name: str) -> None:
        self.lost(name, "")
        with self._lock:
            del self._machines[name]
        self._presence.pop(name, None)
        self._on_change()

    def set_database_problem(self, problem: str | None) -> None:
        if problem != self.database_problem:
            self.database_problem = problem
            self._on_change()

    def refused(self, name: str, what: str) -> None:
        self._update(name, refused=what)

    def set_hooks_trouble(self, name: str, trouble: str) -> None:
        self._update(name, hooks_trouble=trouble)

    def set_clock(self, mirror: Mirror, ahead_s: float) -> None:
        """Take in a measurement of how far the machine's clock is ahead of ours. Give one before the first change."""
        ahead = 0 if abs(ahead_s) <= CLOCK_TOLERANCE_S else round(min(max(ahead_s, -_MAX_SKEW_S), _MAX_SKEW_S))
        if abs(ahead - mirror.folder.clock_ahead()) > CLOCK_TOLERANCE_S:
            mirror.folder.set_clock_ahead(ahead)
        self._update(mirror.folder.machine, clock_ahead=mirror.folder.clock_ahead())

    def apply(self, mirror: Mirror, change: Change) -> None:
        """Raises what `Mirror.apply` does."""
        name = mirror.folder.machine
        if not isinstance(change, Status):
            if copy := mirror.apply(change):
                self._indexer.look_at(copy)
            return
        # A new sender does not know of the endings that an earlier one saw.
        ended = {session: one for session, one in self._presence.get(name, {}).items() if not one.alive}
        ahead = mirror.folder.clock_ahead()
        present = {session: _by_our_clock(one, ahead) for session, one in change.presence.items()}
        self._presence[name] = dict([*ended.items()][-_REMEMBERED_ENDINGS:]) | present
        self._tell_indexer(self._update(name, behind=change.behind, unread=change.unread))

    def _update(self, name: str, **fields: Any) -> Machine:
        with self._lock:
            old = self._machines.get(name)
            new = self._machines[name] = replace(old or Machine(name), **fields)
        if old is None or old.contact != new.contact:
            self._tell_indexer(new)
        # No page shows when a connected machine was last heard from.
        if old is None or replace(old, last_seen=new.last_seen) != new:
            self._on_change()
        return new

    def _tell_indexer(self, machine: Machine) -> None:
        known = self._presence.get(machine.name, {})
        if not machine.connected:
            known = self._presence[machine.name] = {session: one for session, one in known.items() if not one.alive}
        self._indexer.set_machine(machine.name, machine.contact, known)


def _by_our_clock(presence: Presence, ahead: int) -> Presence:
    now = datetime.now(UTC)
    since, written = (time and min(now, in_our_time(time, ahead)) for time in (presence.since, presence.written))
    return structs.replace(presence, since=since, written=written)
