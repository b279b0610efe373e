"""What routes take from a request."""

import math
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

from starlette.exceptions import HTTPException
from starlette.requests import Request

from viewer.model.blocks import FILTERS, Block
from viewer.model.hits import SEVERITIES
from viewer.model.sessions import Session
from viewer.queries.moment import Moment
from viewer.services import Services
from viewer.store.hits import HitFilter
from viewer.store.store import Store

MOST_PER_PAGE = 100_000


class NoSession(HTTPException):
    pass


def services_of(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


@contextmanager
def session_of(request: Request) -> Iterator[tuple[Store, Session]]:
    """The session in the path, with a snapshot of the index."""
    services = services_of(request)
    with services.index.snapshot() as store:
        session = store.sessions.get(request.path_params["session"])
        if session is None:
            raise NoSession(404, "There is no such session in the watched folders.")
        yield store, session


def block_of(store: Store, session: Session, block_id: str) -> Block:
    block = store.blocks.get(session.id, block_id)
    if block is None:
        raise HTTPException(404, "The session has no such block.")
    return block


def moment_of(request: Request, store: Store, session: Session) -> Moment | None:
    """`at` names a block of this session or, as `session/block`, of another."""
    if not (at := request.query_params.get("at")):
        return None
    other, _, block = at.rpartition("/")
    session = store.sessions.get(other) or session
    return Moment(store, session, block_of(store, session, block))


def choice(request: Request, name: str, choices: Collection[str]) -> str:
    """Empty if it is not given."""
    if (value := request.query_params.get(name, "").lower()) and value not in choices:
        raise HTTPException(400, f"{name} must be one of {', '.join(filter(None, choices))}.")
    return value


def whole_number(request: Request, name: str, default: int, least: int = 0, most: int = 2**53) -> int:
    return number_in(request.query_params, name, default, least, most)


def limit_of(request: Request, default: int, most: int = MOST_PER_PAGE) -> int:
    return whole_number(request, "limit", default, 1, most)


def start_of(request: Request) -> int:
    return whole_number(request, "start", 0)


def number_in(query: Mapping[str, str], name: str, default: int, least: int = 0, most: int = 2**53) -> int:
    try:
        if least <= (number := int(query.get(name) or default)) <= most:
            return number
    except ValueError:
        pass
    raise HTTPException(400, f"{name} must be a whole number from {least} to {most}.")


def list_cursor(request: Request) -> tuple[float, str] | None:
    if not (cursor := request.query_params.get("cursor")):
        return None
    activity, _, session = cursor.partition("_")
    try:
        if session and math.isfinite(float(activity)):
            return float(activity), session
    except ValueError:
        pass
    raise HTTPException(400, "cursor must be a `next` value from an earlier answer.")


def cursor_after(session: Session) -> str:
    return f"{session.activity!r}_{session.id}"


def hit_filter(query: Mapping[str, str], store: Store, *, dismissed: bool | None) -> HitFilter:
    """`dismissed` applies where the query does not say."""
    severity, names = query.get("severity", "").lower() or "low", list[str](SEVERITIES)
    states = {"": dismissed, "yes": True, "no": False, "any": None}
    if severity not in names or query.get("dismissed", "") not in states:
        raise HTTPException(400, f"severity must be one of {', '.join(names)}, and dismissed one of yes, no, any.")
    session, days = query.get("session"), number_in(query, "days", 0)
    return HitFilter(
        sessions=store.sessions.with_descendants(session) if session else None,
        rule=query.get("rule") or None,
        severities=names[names.index(severity) :],
        agent=query.get("agent") or None,
        since=time.time() - days * 86400 if days else None,
        dismissed=states[query.get("dismissed", "")],
    )


async def body_of(request: Request, most: int) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most:
            raise HTTPException(413, f"The request is larger than the limit of {most // 1024:,} KB.")
    return bytes(body)


def facet_of(request: Request) -> str:
    """A moment is shown whole."""
    return "" if request.query_params.get("at") else choice(request, "show", FILTERS)
