"""What each kind of client is sent. A feed remembers where its client is, and `next` gives what is new since."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable

from viewer.limits import BURST_BLOCKS, CATCH_UP_BLOCKS
from viewer.live.follower import Follower
from viewer.live.replay import Delivery, delivery_for
from viewer.model.events import Cursor
from viewer.model.sessions import Session
from viewer.scratchpad.memory import Memory
from viewer.scratchpad.view import memory_of
from viewer.store.store import Store
from viewer.web import panes, sse
from viewer.web.templating import render
from viewer.web.transcript import Run, opening_run, render_run

PANES_EVERY_S = 0.15
LIST_EVERY_S = 0.4
# A status can change with no new line: an agent that fell silent stops counting as working.
STALE_AFTER_S = 5.0


class Feed(ABC):
    heartbeat = ": still here\n\n"
    session_id: str | None = None

    def __init__(self, follower: Follower) -> None:
        self.follower = follower

    @abstractmethod
    def events(self) -> str:
        """Called whenever the session may have changed."""

    def state_is_due(self, nudged: bool) -> bool:
        return False

    def state(self) -> str:
        return ""


class BlockFeed(Feed):
    def __init__(self, follower: Follower, session_id: str, cursor: Cursor | None) -> None:
        super().__init__(follower)
        self.session_id, self._cursor = session_id, cursor
        self._connecting, self._gone = True, False

    def events(self) -> str:
        with self.follower.index.snapshot() as store:
            session = store.sessions.get(self.session_id or "")
            if session is None:
                text, self._gone = "" if self._gone else self.removed(), True
                self._cursor = Cursor(0, "")
            elif session.read_share < 1 and not self._connecting:
                # Following a long log through its first reading would show nothing of use and slow the reading.
                return ""
            else:
                # A client that never left keeps its place through a burst that would make a newcomer start over.
                most = CATCH_UP_BLOCKS if self._connecting else BURST_BLOCKS
                delivery = delivery_for(self.follower.hub, store, session, self._cursor, most)
                text = self.delivered(store, session, delivery)
                self._cursor, self._gone = delivery.cursor, False
        self._connecting = False
        return text

    @abstractmethod
    def delivered(self, store: Store, session: Session, delivery: Delivery) -> str: ...

    @abstractmethod
    def removed(self) -> str:
        """The session is not in the index, or not yet."""


class JsonFeed(BlockFeed):
    def delivered(self, store: Store, session: Session, delivery: Delivery) -> str:
        messages = [sse.json_message("catch_up", delivery.notice._asdict())] if delivery.notice else []
        for index, event in enumerate(delivery.events, 1):
            # Until a fresh start is complete it carries no id, so a client cut off halfway starts again.
            place = None if delivery.starts_over else Cursor(event.number, session.epoch)
            place = delivery.cursor if index == len(delivery.events) else place
            messages.append(sse.json_message(event.kind, event.block.public() if event.block else {}, place))
        return "".join(messages)

    def removed(self) -> str:
        notice = sse.json_message("catch_up", {"reason": "removed", "missed": None})
        return notice + sse.json_message("clear_all", {}, Cursor(0, "0"))


class PaneSender:
    """Sends a pane only if it differs from what this client has, and a list only now and then."""

    def __init__(self, follower: Follower) -> None:
        self._follower = follower
        self._sent: panes.Panes = {}
        self._listed_at, self._listed_revision = -STALE_AFTER_S, -1

    def list_is_due(self) -> bool:
        changed = self._follower.hub.revision != self._listed_revision
        return time.monotonic() - self._listed_at >= (LIST_EVERY_S if changed else STALE_AFTER_S)

    def listing(self) -> None:
        self._listed_at, self._listed_revision = time.monotonic(), self._follower.hub.revision

    def message(self, current: panes.Panes) -> str:
        changed = {name: html for name, html in current.items() if self._sent.get(name) != html}
        self._sent |= changed
        return sse.message(render("fragments/panes.html", panes=changed)) if changed else ""


class ListFeed(Feed):
    """For a page about many sessions, which is all panes."""

    heartbeat = sse.message("", "beat")

    def __init__(
        self, follower: Follower, draw: Callable[[Store], panes.Panes], watch: Callable[[], object] = tuple
    ) -> None:
        super().__init__(follower)
        self._draw, self._sender = draw, PaneSender(follower)
        # Looks at whatever the page shows that is not in the index.
        self._watch, self._seen = watch, watch()

    def events(self) -> str:
        return ""

    def state_is_due(self, nudged: bool) -> bool:
        return self._sender.list_is_due() or self._watch() != self._seen

    def state(self) -> str:
        self._seen = self._watch()
        self._sender.listing()
        with self.follower.index.snapshot() as store:
            return self._sender.message(self._draw(store))


class PageFeed(BlockFeed):
    heartbeat = ListFeed.heartbeat

    def __init__(self, follower: Follower, session_id: str, cursor: Cursor | None, facet: str) -> None:
        super().__init__(follower, session_id, cursor)
        self._sender, self._facet = PaneSender(follower), facet
        self._dirty, self._painted_at = True, -STALE_AFTER_S
        self._memory: Memory | None = None
        self._memory_stamps: object = None

    def delivered(self, store: Store, session: Session, delivery: Delivery) -> str:
        # One message, so that the page takes all of it or none. Only a block's last version matters.
        latest = {event.block.id: event.block for event in delivery.events if event.block}
        blocks = sorted(latest.values(), key=lambda block: block.order)
        shown = [block for block in blocks if not self._facet or self._facet in block.facets]
        run = opening_run(store, session, self._facet) if delivery.starts_over else Run("live", shown)
        text = sse.message(render_run(session, run), id=delivery.cursor) if delivery.events else ""
        if self._connecting or delivery.starts_over:
            notice = delivery.notice._asdict() if delivery.notice else {"missed": len(delivery.events)}
            text += sse.json_message("synced", notice)
        return text

    def removed(self) -> str:
        return sse.message(render_run(None, Run("reset", [])), id=Cursor(0, "0"))

    def state_is_due(self, nudged: bool) -> bool:
        self._dirty |= nudged
        return self._panes_are_due() or self._sender.list_is_due() or self._memory_stamps != self._stamps()

    def state(self) -> str:
        follower = self.follower
        current: panes.Panes = {}
        with follower.index.snapshot() as store:
            session = store.sessions.get(self.session_id or "")
            if self._sender.list_is_due():
                self._sender.listing()
                current |= panes.sidebar_pane(follower, store, self.session_id)
            if self._panes_are_due():
                self._dirty, self._painted_at = False, time.monotonic()
                current |= panes.session_panes(follower, store, session) if session else panes.gone_panes()
        self._memory = memory_of(session) if session else None
        if (stamps := self._stamps()) != self._memory_stamps and not (self._memory and self._memory.is_settling()):
            self._memory_stamps = stamps
            current |= panes.scratchpad_pane(follower, session) if session else {}
        return self._sender.message(current)

    def _panes_are_due(self) -> bool:
        return time.monotonic() - self._painted_at >= (PANES_EVERY_S if self._dirty else STALE_AFTER_S)

    def _stamps(self) -> object:
        return (self._gone, self._memory and (self._memory.path, self._memory.stamps()))
