"""Chooses the events that bring a client from its cursor to the state of a fresh load."""

from typing import Literal, NamedTuple

from viewer.events.hub import EventHub
from viewer.limits import PAGE_BLOCKS
from viewer.model.events import Cursor, Event
from viewer.model.sessions import Session
from viewer.store.store import Store


class Notice(NamedTuple):
    """Says that the client missed more than the buffer holds."""

    reason: Literal["evicted", "too_far_behind", "truncated", "replaced", "unknown_id"]
    missed: int | None


class Delivery(NamedTuple):
    events: list[Event]
    # Where the client is once it has all the events.
    cursor: Cursor
    notice: Notice | None = None

    @property
    def starts_over(self) -> bool:
        return bool(self.events) and self.events[0].kind == "clear_all"


def delivery_for(hub: EventHub, store: Store, session: Session, cursor: Cursor | None, most_blocks: int) -> Delivery:
    if cursor == session.cursor:
        return Delivery([], session.cursor)
    if cursor and (cursor.epoch != session.epoch or cursor.number > session.last_event):
        reason = session.rewrite.how if session.rewrite and cursor.epoch else "unknown_id"
        return _newest_page(store, session, Notice(reason, None))
    events, exact = hub.replay(store, session, cursor and cursor.id)
    if exact or cursor is None:
        return Delivery(events, Cursor(events[-1].number if events else session.last_event, session.epoch))
    missed = session.last_event - cursor.number
    blocks = store.blocks.changed_since(session.id, cursor.number, most_blocks)
    if blocks is None:
        return _newest_page(store, session, Notice("too_far_behind", missed))
    # A new block is numbered by its add event, so that a client that is cut off halfway gets each add exactly once.
    events = [
        Event(block.added, "add_block", block)
        if block.added > cursor.number
        else Event(block.changed, "update_block", block)
        for block in blocks
    ]
    return Delivery(sorted(events, key=lambda event: event.number), session.cursor, Notice("evicted", missed))


def _newest_page(store: Store, session: Session, notice: Notice) -> Delivery:
    page = [Event(0, "add_block", block) for block in store.blocks.before(session.id, None, PAGE_BLOCKS)]
    return Delivery([Event(0, "clear_all"), *page], session.cursor, notice)
