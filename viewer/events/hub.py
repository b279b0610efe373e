"""Between the indexer and the clients: replay buffers, and the subscribers to notify when a session changes.

A subscriber has no queue, only a cursor. When notified, it asks what came after that.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from cachetools import LRUCache

from viewer.events.update import Update
from viewer.model.blocks import Block
from viewer.model.buffer import Replay, ReplayBuffer
from viewer.model.events import Event
from viewer.model.sessions import Session
from viewer.store.store import Store

# A dropped buffer is filled again from the store, so only those in use need be kept.
MOST_BUFFERS = 256


class _Buffer(NamedTuple):
    epoch: str
    events: ReplayBuffer

    def extend(self, events: list[Event], after: int) -> None:
        """Add the events that follow the number `after`. If some before that are missing, the buffer starts over."""
        if after > self.events.last:
            self.events.clear()
        self.events.extend(events)


class EventHub:
    def __init__(self, replay_events: int) -> None:
        # Rises with every update, so that lists of sessions can tell when to refresh.
        self.revision = 0
        self.on_viewed_change: Callable[[], None] = lambda: None
        self._size = replay_events
        self._buffers = LRUCache[str, _Buffer](MOST_BUFFERS)
        self._subscribers: dict[str, set[Callable[[], None]]] = {}
        self._lock = threading.Lock()

    def publish(self, update: Update) -> None:
        with self._lock:
            self.revision += 1
            for session in update.removed:
                self._buffers.pop(session, None)
            for session, epoch, events in update.events:
                if events and (held := self._buffers.get(session)) and held.epoch == epoch:
                    held.extend(events, after=events[0].number - 1)
            sessions = self._subscribers.keys() if update.everything else update.changed
            subscribers = [notify for session in sessions for notify in self._subscribers.get(session, ())]
        for notify in subscribers:
            notify()

    def notify_all(self) -> None:
        self.publish(Update(everything=True))

    @contextmanager
    def listening(self, session: str, notify: Callable[[], None]) -> Iterator[None]:
        """While inside, `notify` is called, from any thread, whenever the session may have changed."""
        with self._lock:
            is_first = session not in self._subscribers
            self._subscribers.setdefault(session, set()).add(notify)
        if is_first:
            self.on_viewed_change()
        try:
            yield
        finally:
            with self._lock:
                self._subscribers[session].remove(notify)
                if was_last := not self._subscribers[session]:
                    del self._subscribers[session]
            if was_last:
                self.on_viewed_change()

    def viewed(self) -> set[str]:
        with self._lock:
            return set(self._subscribers)

    def replay(self, store: Store, session: Session, event_id: str | None) -> Replay:
        """Ask the session's buffer. It is made on first use, and filled from the store if it is behind."""
        with self._lock:
            held = self._buffers.get(session.id)
            if held is None or held.epoch != session.epoch:
                held = self._buffers[session.id] = _Buffer(session.epoch, ReplayBuffer(self._size))
            if held.events.last < session.last_event:
                since = max(held.events.last, session.last_event - self._size)
                blocks = store.blocks.changed_since(session.id, since, self._size) or []
                held.extend(_events_since(blocks, since), after=since)
            return held.events.after(event_id)


def _events_since(blocks: list[Block], since: int) -> list[Event]:
    """The store knows each block's first and last event, and what the block is now."""
    added = [Event(block.added, "add_block", block) for block in blocks if block.added > since]
    updated = [Event(block.changed, "update_block", block) for block in blocks if block.changed != block.added]
    return sorted(added + updated, key=lambda event: event.number)
