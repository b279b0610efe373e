"""What each kind of client is sent. A feed remembers where its client is, and gives what is new since."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from viewer.events.replay import Delivery, delivery_for
from viewer.limits import BURST_BLOCKS, CATCH_UP_BLOCKS
from viewer.model.events import Cursor
from viewer.model.sessions import Session
from viewer.services import Services
from viewer.store.store import Store
from viewer.web import panes
from viewer.web.pager import Run, opening_run, render_run
from viewer.web.schemas.blocks import BlockJson, CatchUpJson
from viewer.web.stream import sse
from viewer.web.stream.pane_cache import ListClock, PaneSender, message_of, parts_of

# Events, about as many as take a tenth of a second to draw.
FAR = 100


class Feed:
    heartbeat = sse.message("", "beat")

    def __init__(self, services: Services) -> None:
        self.services = services


class Parcel(NamedTuple):
    text: str
    cursor: Cursor


class Parcels:
    """What has been made from one snapshot. Clients of one kind that are at the same place get the same."""

    def __init__(self, store: Store) -> None:
        self.store, self.session = store, cache(store.sessions.get)
        self.made: dict[object, Parcel] = {}


class BlockFeed(Feed, ABC):
    def __init__(self, services: Services, session_id: str, cursor: Cursor | None, facet: str = "") -> None:
        super().__init__(services)
        self.session_id, self._cursor, self._facet = session_id, cursor, facet
        self._connecting, self._gone = True, False

    def is_far_behind(self, parcels: Parcels) -> bool:
        session, cursor = parcels.session(self.session_id), self._cursor
        return bool(session and cursor and (cursor.epoch != session.epoch or session.last_event > cursor.number + FAR))

    def events(self, parcels: Parcels) -> str:
        """Called whenever the session may have changed."""
        session = parcels.session(self.session_id)
        if session is None:
            text, self._gone = "" if self._gone else self.removed(), True
            self._cursor = Cursor(0, "")
        elif session.read_share < 1 and not self._connecting:
            # Following a long log through its first reading would show nothing of use and slow the reading.
            return ""
        else:
            key = (type(self), self.session_id, self._cursor, self._facet, self._connecting)
            if key not in parcels.made:
                parcels.made[key] = self._parcel(parcels.store, session)
            (text, self._cursor), self._gone = parcels.made[key], False
        self._connecting = False
        return text

    def _parcel(self, store: Store, session: Session) -> Parcel:
        # A client that never left keeps its place through a burst that would make a newcomer start over.
        most = CATCH_UP_BLOCKS if self._connecting else BURST_BLOCKS
        delivery = delivery_for(self.services.events, store, session, self._cursor, most)
        return Parcel(self.delivered(store, session, delivery), delivery.cursor)

    @abstractmethod
    def delivered(self, store: Store, session: Session, delivery: Delivery) -> str: ...

    @abstractmethod
    def removed(self) -> str:
        """The session is not in the index, or not yet."""


class JsonFeed(BlockFeed):
    heartbeat = ": still here\n\n"

    def delivered(self, store: Store, session: Session, delivery: Delivery) -> str:
        messages = [sse.json_message("catch_up", CatchUpJson.of(delivery.notice).as_dict())] if delivery.notice else []
        for index, event in enumerate(delivery.events, 1):
            # Until a fresh start is complete it carries no id, so a client cut off halfway starts again.
            place = None if delivery.starts_over else Cursor(event.number, session.epoch)
            place = delivery.cursor if index == len(delivery.events) else place
            data = BlockJson.of(event.block).as_dict() if event.block else {}
            messages.append(sse.json_message(event.kind, data, place))
        return "".join(messages)

    def removed(self) -> str:
        notice = sse.json_message("catch_up", CatchUpJson(reason="removed", missed=None).as_dict())
        return notice + sse.json_message("clear_all", {}, Cursor(0, "0"))


class PageFeed(BlockFeed):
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


class ListFeed(Feed):
    """For a page about many sessions, which is all panes."""

    def __init__(
        self, services: Services, draw: Callable[[Store], panes.Panes], watch: Callable[[], object] = tuple
    ) -> None:
        super().__init__(services)
        self._draw, self._sender, self._clock = draw, PaneSender(), ListClock(services)
        # Looks at whatever the page shows that is not in the index.
        self._watch, self._seen = watch, watch()

    def state_is_due(self) -> bool:
        return self._clock.is_due() or self._watch() != self._seen

    def state(self) -> str:
        self._seen = self._watch()
        self._clock.restart()
        with self.services.index.snapshot() as store:
            return message_of(self._sender.changed(parts_of(self._draw(store))))
