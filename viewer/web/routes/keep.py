"""Keeping a copy of a session's log."""

import time

from starlette.exceptions import HTTPException

from viewer.errors import InputError
from viewer.keep.service import LastCopy
from viewer.store.index import Index
from viewer.web.context import Context
from viewer.web.endpoint import Endpoint
from viewer.web.schemas.sessions import KeepParams

KEPT_WAIT_S = 5


def keep(context: Context, params: KeepParams) -> None:
    """PUT keeps a copy of the log. DELETE deletes the copy, but answers 409 for a last copy unless told to."""
    services, session_id, wanted = context.services, context.session.id, context.request.method == "PUT"
    # Copying can take long, and an open snapshot stops SQLite from truncating its write-ahead log.
    context.resources.close()
    try:
        if wanted:
            services.indexer.keep(session_id)
        else:
            services.indexer.unkeep(session_id, even_last=bool(params.last_copy))
    except InputError as error:
        raise HTTPException(409 if isinstance(error, LastCopy) else 503, str(error)) from None
    _wait_for_index(services.index, session_id, kept=wanted)


def _wait_for_index(index: Index, session_id: str, *, kept: bool) -> None:
    """Wait until the index shows the change, so that the client's next request sees it."""
    deadline = time.monotonic() + KEPT_WAIT_S
    while time.monotonic() < deadline:
        with index.snapshot() as store:
            session = store.sessions.get(session_id)
        if session is None or bool(session.kept) == kept:
            return
        time.sleep(0.02)


ROUTES = [Endpoint("/api/sessions/{session}/keep", keep, ["PUT", "DELETE"])]
