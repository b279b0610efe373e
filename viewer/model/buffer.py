"""A session's replay buffer."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from viewer.limits import REPLAY_EVENTS
from viewer.model.blocks import Block
from viewer.model.events import Event, EventKind

_ID = re.compile(r"evt_([0-9]{1,15})")


class Replay(NamedTuple):
    events: list[Event]
    # True if these are just the events after the id that was asked for; false if they are all that the buffer has.
    exact: bool


class ReplayBuffer:
    """The last `size` events. Numbering continues from `last`, and eviction does not reset it."""

    def __init__(self, size: int = REPLAY_EVENTS, last: int = 0) -> None:
        if size < 1:
            raise ValueError("a replay buffer holds at least one event")
        self.last = last
        self._events: deque[Event] = deque(maxlen=size)

    def __iter__(self) -> Iterator[Event]:
        return iter(self._events)

    def __len__(self) -> int:
        return len(self._events)

    def append(self, kind: EventKind, block: Block | None = None) -> Event:
        self.last += 1
        self._events.append(event := Event(self.last, kind, block))
        return event

    def extend(self, events: Iterable[Event]) -> None:
        """Append events that are already numbered, skipping those at or before `last`."""
        for event in events:
            if event.number > self.last:
                self._events.append(event)
                self.last = event.number

    def after(self, event_id: str | None = None) -> Replay:
        match = _ID.fullmatch(event_id or "")
        if match and self._events:
            number, first = int(match[1]), self._events[0].number
            # evt_000 means "before the first event", so it is exact only while event 1 is in the buffer.
            if first <= number <= self.last or (number, first) == (0, 1):
                return Replay([event for event in self._events if event.number > number], exact=True)
        return Replay(list(self._events), exact=False)

    def clear(self) -> None:
        self._events.clear()
        self.last = 0
