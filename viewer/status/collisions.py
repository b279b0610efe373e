"""Files that two live sessions have both changed."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from viewer.model.sessions import Session
from viewer.model.touches import is_absolute
from viewer.store.store import Store
from viewer.store.touches import Change

# Two changes collide if they are at most this far apart. The collision is shown for as long again.
WINDOW = timedelta(minutes=30)


class Collision(NamedTuple):
    path: str
    # Top-level sessions. A sub-agent's change counts as its top-level session's.
    sessions: list[Session]
    # False if it rests on a change that was worked out from a command line.
    certain: bool

    @property
    def machine(self) -> str | None:
        return self.sessions[0].machine


def collisions_in(store: Store, now: datetime) -> list[Collision]:
    """By path."""
    span = (now - 2 * WINDOW).timestamp(), (now + WINDOW).timestamp()
    changes = [one for ahead in store.machines.clock_offsets() for one in store.touches.shared_changes(*span, ahead)]
    tops = {session: store.sessions.top(session) for session in {change.session for change in changes}}
    live = {one.id: one for one in store.sessions.several(set(tops.values())) if one.status != "ended"}
    # The same path on two machines is two files.
    by_path: dict[tuple[str, str], list[Change]] = defaultdict(list)
    for change in changes:
        if (top := live.get(tops[change.session])) and is_absolute(change.path):
            by_path[change.path, top.machine or ""].append(change._replace(session=top.id))
    collisions, since = [], (now - WINDOW).timestamp()
    for (path, _), own in sorted(by_path.items()):
        if colliding := _colliding(own, live, since):
            reported = _colliding([change for change in own if not change.inferred], live, since)
            collisions.append(Collision(path, [live[one] for one in sorted(colliding)], reported == colliding))
    return collisions


def by_session(collisions: Iterable[Collision]) -> dict[str, list[Collision]]:
    grouped: dict[str, list[Collision]] = {}
    for collision in collisions:
        for session in collision.sessions:
            grouped.setdefault(session.id, []).append(collision)
    return grouped


def _colliding(changes: list[Change], sessions: dict[str, Session], since: float) -> set[str]:
    """The sessions in any pair of colliding changes whose later one came after `since`. `changes` are oldest first."""
    colliding: set[str] = set()
    latest: dict[str, float] = {}
    for _, session, at, _ in changes:
        for other, other_at in latest.items() if at >= since else ():
            is_close = other != session and at - other_at <= WINDOW.total_seconds()
            if is_close and _ran_beside(sessions[other], sessions[session]):
                colliding |= {session, other}
        latest[session] = at
    return colliding


def _ran_beside(earlier: Session, later: Session) -> bool:
    """An idle session with no known process may have been closed. If it fell silent before the other began, it was."""
    if (earlier.presence and earlier.presence.alive) or earlier.status in ("working", "waiting"):
        return True
    return later.started is None or earlier.activity >= later.started.timestamp()
