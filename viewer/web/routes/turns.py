"""Marking turns as read."""

from starlette.exceptions import HTTPException

from viewer.errors import InputError
from viewer.status.turns import Turn, all_unread, unread_turn
from viewer.web.context import Context
from viewer.web.endpoint import Endpoint
from viewer.web.schemas.turns import ReadAllParams, ReadParams


def read(context: Context, params: ReadParams) -> None:
    """Marks the session's finished turn as read. With no such turn, it does nothing."""
    turn = unread_turn(context.store, context.session)
    _mark(context, [turn] if turn and params.block in (None, turn.id) else [])


def read_all(context: Context, params: ReadAllParams) -> None:
    """Marks the turns under Your turn as read: all, or those of the sessions last active by `until`."""
    needing = {entry.session.id for entry in context.services.queue.current().needing}
    turns = [turn for turn in all_unread(context.store) if turn.session.id not in needing]
    turns = [turn for turn in turns if turn.session.is_on(params.machine)]
    _mark(context, [turn for turn in turns if params.until is None or turn.session.activity <= params.until])


def _mark(context: Context, turns: list[Turn]) -> None:
    if not turns:
        return
    try:
        context.services.user_data.mark_read([turn.mark for turn in turns])
    except InputError as error:
        raise HTTPException(503, str(error)) from None
    context.services.indexer.sync_user_data()


ROUTES = [Endpoint("/api/sessions/{session}/read", read, ["PUT"]), Endpoint("/api/read", read_all, ["PUT"])]
