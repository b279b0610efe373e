"""Between the pipeline's thread and the clients: replay buffers, and a nudge for whoever is watching.

A client holds no queue, only its cursor. When nudged it asks what came after that.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from viewer.indexer.commit import Update
from viewer.model.blocks import Block
from viewer.model.buffer import Replay, ReplayBuffer
from viewer.model.events import Event
from viewer.model.sessions import Session
from viewer.store.store import Store

# A dropped buffer is filled again from the store, so only those in use need be kept.
MOST_BUFFERS = 256


class EventHub:
    def __init__(self, replay_events: int) -> None:
        # Counts changes to anything, for lists of sessions.
        self.revision = 0
        self.closed = False
        self._size = replay_events
        self._buffers: dict[str, tuple[str, ReplayBuffer]] = {}
        self._listeners: dict[str, set[Callable[[], None]]] = {}
        self._lock = threading.Lock()

    def publish(self, news: Update) -> None:
        with self._lock:
            self.revision += 1
            for session in news.removed:
                self._buffers.pop(session, None)
            for changes in news.changes:
                epoch, buffer = self._buffers.get(changes.session.id, ("", None))
                first = next(iter(changes.events), None)
                if buffer is not None and first and epoch == changes.session.epoch:
                    if first.number > buffer.last + 1:
                        buffer.clear()
                    buffer.extend(changes.events)
            nudges = [nudge for session in news.sessions for nudge in self._listeners.get(session, ())]
        for nudge in nudges:
            nudge()

    def notify_all(self) -> None:
        with self._lock:
            self.revision += 1
            nudges = [nudge for listeners in self._listeners.values() for nudge in listeners]
        for nudge in nudges:
            nudge()

    def close(self) -> None:
        self.closed = True
        self.notify_all()

    @contextmanager
    def listening(self, session: str, nudge: Callable[[], None]) -> Iterator[None]:
        with self._lock:
            self._listeners.setdefault(session, set()).add(nudge)
        try:
            yield
        finally:
            with self._lock:
                self._listeners[session].remove(nudge)
                if not self._listeners[session]:
                    del self._listeners[session]

    def viewed(self) -> set[str]:
        with self._lock:
            return set(self._listeners)

    def replay(self, store: Store, session: Session, event_id: str | None) -> Replay:
        """Ask the session's buffer, which is made on first use and may be behind the store for a moment."""
        with self._lock:
            epoch, buffer = self._buffers.pop(session.id, ("", None))
            if buffer is None or epoch != session.epoch:
                buffer = ReplayBuffer(self._size)
            if buffer.last < session.last_event:
                since = max(buffer.last, session.last_event - self._size)
                if since > buffer.last:
                    buffer.clear()
                buffer.extend(_events_since(store.blocks.changed_since(session.id, since, self._size) or [], since))
            self._buffers[session.id] = (session.epoch, buffer)
            if len(self._buffers) > MOST_BUFFERS:
                del self._buffers[next(iter(self._buffers))]
            return buffer.after(event_id)


def _events_since(blocks: list[Block], since: int) -> list[Event]:
    """The store knows each block's first and last event, and what the block is now."""
    added = [Event(block.added, "add_block", block) for block in blocks if block.added > since]
    updated = [Event(block.changed, "update_block", block) for block in blocks if block.changed != block.added]
    return sorted(added + updated, key=lambda event: event.number)
