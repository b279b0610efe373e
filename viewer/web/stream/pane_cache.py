"""Panes as they were last drawn, for all the clients that show them."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable

from viewer.render.templating import render
from viewer.scratchpad.memory import Memory
from viewer.scratchpad.view import memory_of
from viewer.services import Services
from viewer.web import panes
from viewer.web.stream import sse

PANES_EVERY_S = 0.15
LIST_EVERY_S = 0.4
# A status can change with no new line: an agent that fell silent stops counting as working.
STALE_AFTER_S = 5.0

# Each pane's lines of a message, by its name.
Parts = dict[str, str]


def parts_of(drawn: panes.Panes) -> Parts:
    return {name: sse.message(render("fragments/panes.html", panes={name: html}))[:-1] for name, html in drawn.items()}


class PaneSender:
    """Sends a pane only if it differs from what this client has."""

    def __init__(self) -> None:
        self._sent: Parts = {}

    def changed(self, current: Parts) -> Parts:
        changed = {name: part for name, part in current.items() if self._sent.get(name) != part}
        self._sent |= current
        return changed


def message_of(parts: Parts) -> str:
    return "".join([*parts.values(), "\n"]) if parts else ""


class ListClock:
    """A list of sessions changes with any of them, so it is drawn only now and then."""

    def __init__(self, services: Services) -> None:
        self._hub, self._at, self._revision = services.events, -STALE_AFTER_S, -1

    def is_due(self) -> bool:
        changed = self._hub.revision != self._revision
        return time.monotonic() - self._at >= (LIST_EVERY_S if changed else STALE_AFTER_S)

    def restart(self) -> None:
        self._at, self._revision = time.monotonic(), self._hub.revision


class PaneCache(ABC):
    def __init__(self, services: Services) -> None:
        self.parts: Parts = {}
        self.error: Exception | None = None
        self.watchers: set[Callable[[], None]] = set()
        self._services = services

    @abstractmethod
    def is_due(self) -> bool: ...

    @abstractmethod
    def draw(self) -> None: ...


class Sidebar(PaneCache):
    """One for all sessions, whose sidebars differ only in which link is marked."""

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._clock = ListClock(services)

    def is_due(self) -> bool:
        return self._clock.is_due()

    def draw(self) -> None:
        self._clock.restart()
        with self._services.index.snapshot() as store:
            self.parts = parts_of(panes.sidebar_pane(self._services, store, None))


def marked(sidebar: Parts, session_id: str) -> Parts:
    link = f'<a href="/sessions/{session_id}"'
    return {name: part.replace(link, f'{link} aria-current="page"') for name, part in sidebar.items()}


class SessionPanes(PaneCache):
    def __init__(self, services: Services, session_id: str) -> None:
        super().__init__(services)
        self.dirty = True
        self._session_id, self._painted_at = session_id, -STALE_AFTER_S
        self._gone = False
        self._memory: Memory | None = None
        self._memory_stamps: object = None

    def is_due(self) -> bool:
        return self._panes_are_due() or self._memory_stamps != self._stamps()

    def draw(self) -> None:
        services = self._services
        drawn: panes.Panes = {}
        # Before the snapshot is taken, or a change made just after it would count as drawn.
        if with_panes := self._panes_are_due():
            self.dirty, self._painted_at = False, time.monotonic()
        with services.index.snapshot() as store:
            session = store.sessions.get(self._session_id)
            if with_panes:
                drawn |= panes.session_panes(services, store, session) if session else panes.gone_panes()
        self._gone, self._memory = session is None, memory_of(session) if session else None
        if (stamps := self._stamps()) != self._memory_stamps and not (self._memory and self._memory.is_settling()):
            self._memory_stamps = stamps
            drawn |= panes.scratchpad_pane(services, session) if session else {}
        self.parts = self.parts | parts_of(drawn)

    def _panes_are_due(self) -> bool:
        return time.monotonic() - self._painted_at >= (PANES_EVERY_S if self.dirty else STALE_AFTER_S)

    def _stamps(self) -> object:
        return (self._gone, self._memory and (self._memory.path, self._memory.stamps()))
