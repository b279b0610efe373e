"""Finished turns that the user has not read."""

import threading
import time
from datetime import timedelta
from typing import NamedTuple

from cachetools import LRUCache, cached

from viewer.model.blocks import INTERRUPTED, Block
from viewer.model.sessions import Session
from viewer.store.store import Store
from viewer.store.touches import FileUse
from viewer.store.turns import LastStep
from viewer.store.user_data import READ_MARKS_LAST, ReadMark

# A turn that finished longer than this before the viewer's first start is history.
BEFORE_FIRST_START = timedelta(minutes=30)
# How many of the latest sessions with something unread are looked at.
CANDIDATES = 100
# A turn's duration, or the note that it was interrupted, is among this many blocks after its last step.
_TRAILING_BLOCKS = 10


class Turn(NamedTuple):
    """A top-level session's latest turn, which has finished."""

    session: Session
    # The id and the order of its last reply or call.
    id: str
    order: int
    # The agent's last reply, whole and not yet masked. It is empty if the turn ended with a call.
    text: str
    # In seconds since 1970.
    started: float | None
    seconds: float | None

    @property
    def url(self) -> str:
        return f"/sessions/{self.session.id}"

    @property
    def mark(self) -> ReadMark:
        return ReadMark(self.session.id, self.id)


class UnreadTurns(NamedTuple):
    # Latest first.
    turns: list[Turn]
    # There were more candidates than were looked at.
    capped: bool


def latest_unread(store: Store) -> UnreadTurns:
    steps = store.turns.unread(_earliest(store), CANDIDATES + 1)
    return UnreadTurns(_finished(store, steps[:CANDIDATES]), capped=len(steps) > CANDIDATES)


def all_unread(store: Store) -> list[Turn]:
    return _finished(store, store.turns.unread(_earliest(store)))


def unread_turn(store: Store, session: Session) -> Turn | None:
    return next(iter(_finished(store, store.turns.unread(_earliest(store), session=session.id))), None)


def files_changed(store: Store, turn: Turn) -> list[FileUse]:
    """By the session or its sub-agents, since the turn began."""
    family = store.sessions.with_descendants(turn.session.id)
    return store.touches.changed_since(family, turn.started) if turn.started else []


def _earliest(store: Store) -> float:
    """The time before which every turn counts as read."""
    first_start = store.turns.watched_since() - BEFORE_FIRST_START.total_seconds()
    return max(first_start, time.time() - READ_MARKS_LAST.total_seconds())


def _finished(store: Store, steps: list[LastStep]) -> list[Turn]:
    sessions, turns = store.sessions.by_id(step.session for step in steps), []
    for step in steps:
        session = sessions[step.session]
        if _is_between_turns(session) and (turn := _turn_ending_at(store, session, step.order)):
            # The cached turn holds the session as it was then, and a process can end with no change to the log.
            turns.append(turn._replace(session=session))
    return turns


def _is_between_turns(session: Session) -> bool:
    """A session that has ended counts only if its log says that the turn was over, since it may have been killed."""
    if session.read_share < 1 or session.missing or session.version_of:
        return False
    status, is_logged = session.status, session.logged_status in ("idle", "ended") or session.may_be_done
    return status == "idle" or (status == "ended" and is_logged)


@cached(LRUCache(2 * CANDIDATES), key=lambda store, session, order: (session.id, session.cursor), lock=threading.Lock())
def _turn_ending_at(store: Store, session: Session, order: int) -> Turn | None:
    """None if the user stopped the turn or took it back. Cached, since the queue is built again after each change."""
    last, *trailing = store.blocks.after(session.id, order - 1, 1 + _TRAILING_BLOCKS)
    was_stopped = last.outcome in ("denied", "interrupted") or any(block.label == INTERRUPTED for block in trailing)
    if was_stopped or last.state == "rewound":
        return None
    text = (last.type == "assistant" and last.text) or ""
    return Turn(session, last.id, order, text, *_timing(store, session, last, trailing))


def _timing(store: Store, session: Session, last: Block, trailing: list[Block]) -> tuple[float | None, float | None]:
    """When the turn began, and how long it took: as the agent logged it, or else from the last prompt."""
    prompt = next(iter(store.blocks.before(session.id, last.order, 1, "causes")), None)
    began = prompt.time if prompt and prompt.shown_state != "inherited" else session.started
    if not (began and last.time):
        return None, None
    start, end = began.timestamp(), last.time.timestamp()
    for block in trailing:
        if block.type == "duration" and block.seconds:
            # The last prompt is not the turn's first if the user typed it while the agent worked.
            return min(start, (block.time or last.time).timestamp() - block.seconds), block.seconds
    return start, end - start if end > start else None
