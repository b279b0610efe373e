"""The block messages that bring a client of a session's stream up to date, as JSON events or as HTML."""

from typing import Literal, NamedTuple

from viewer.events.hub import EventHub
from viewer.events.replay import Delivery, delivery_for
from viewer.limits import BURST_BLOCKS, CATCH_UP_BLOCKS
from viewer.model.events import Cursor
from viewer.model.sessions import Session
from viewer.render.secrets import current_masks, masking, masks_for
from viewer.store.store import Store
from viewer.web.pager import Run, opening_run, render_run
from viewer.web.schemas.blocks import BlockJson, CatchUpJson
from viewer.web.stream import sse


class Feed(NamedTuple):
    """What a client follows, and how far it has got. Clients with equal feeds are sent the same text."""

    format: Literal["html", "json"]
    session_id: str
    cursor: Cursor | None
    facet: str = ""
    # "missing" means that the client has been told that the session is not in the index.
    state: Literal["connecting", "following", "missing"] = "connecting"
    # The version of the masks that the client was last told of. When it changes, a page fetches its blocks again.
    masks: str = ""


def advance(feed: Feed, hub: EventHub, store: Store, session: Session | None) -> tuple[str, Feed]:
    """Returns the messages that are new for the client, and its feed once it has them."""
    if session is None:
        text = "" if feed.state == "missing" else _removal(feed)
        return text, feed._replace(cursor=Cursor(0, ""), state="missing")
    connecting = feed.state == "connecting"
    if session.read_share < 1 and not connecting:
        # Following a long log while it is first read would show nothing of use, and would slow the reading.
        return "", feed
    # A connected client keeps its place through a burst of blocks that would make a reconnecting one start over.
    delivery = delivery_for(hub, store, session, feed.cursor, CATCH_UP_BLOCKS if connecting else BURST_BLOCKS)
    following = feed._replace(cursor=delivery.cursor, state="following")
    if feed.format == "json":
        return _as_json(session, delivery), following
    with masking(lambda: masks_for(store, session.id)):
        return _as_html(feed, store, session, delivery), following._replace(masks=current_masks().version)


def _as_json(session: Session, delivery: Delivery) -> str:
    messages = [sse.json_message("catch_up", CatchUpJson.of(delivery.notice).as_dict())] if delivery.notice else []
    for index, event in enumerate(delivery.events, 1):
        # Only the last event of a reset has an id, so a client that is cut off halfway gets the whole reset again.
        cursor = None if delivery.starts_over else Cursor(event.number, session.epoch)
        cursor = delivery.cursor if index == len(delivery.events) else cursor
        data = BlockJson.of(event.block).as_dict() if event.block else {}
        messages.append(sse.json_message(event.kind, data, cursor))
    return "".join(messages)


def _as_html(feed: Feed, store: Store, session: Session, delivery: Delivery) -> str:
    """The last version of each block, all in one message, so that the page takes all of them or none."""
    latest = {event.block.id: event.block for event in delivery.events if event.block}
    blocks = sorted(latest.values(), key=lambda block: block.order)
    shown = [block for block in blocks if not feed.facet or feed.facet in block.facets]
    run = opening_run(store, session, feed.facet) if delivery.starts_over else Run("live", shown)
    is_news = delivery.events or feed.masks != current_masks().version
    text = sse.message(render_run(session, run), id=delivery.cursor) if is_news else ""
    if feed.state == "connecting" or delivery.starts_over:
        notice = delivery.notice._asdict() if delivery.notice else {"missed": len(delivery.events)}
        text += sse.json_message("synced", notice)
    return text


def _removal(feed: Feed) -> str:
    if feed.format == "html":
        return sse.message(render_run(None, Run("reset", [])), id=Cursor(0, "0"))
    notice = sse.json_message("catch_up", CatchUpJson(reason="removed", missed=None).as_dict())
    return notice + sse.json_message("clear_all", {}, Cursor(0, "0"))
