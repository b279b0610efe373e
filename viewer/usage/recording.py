"""Copies new requests from an index into the ledger."""

import os
from typing import Any, NamedTuple

from msgspec import json

from viewer.follow.files import printable
from viewer.model.ids import digest
from viewer.model.sessions import Location, Session, Tokens
from viewer.render.secrets import masked, masking, masks_for
from viewer.sources.kept_folder import KeptFolder
from viewer.store.store import Store
from viewer.store.usage_ledger import Entries, Ledger, Serials, SessionRow

BATCH_REQUESTS, BATCH_SESSIONS = 20_000, 2_000
# A shorter id, such as a counter, may stand for another request in another conversation.
_UNIQUE_CHARS, _MAX_KEY_CHARS = 16, 100


class _Batch(NamedTuple):
    until: Serials
    sessions: dict[str, Session]
    described: list[SessionRow]
    requests: list[list[Any]]
    forks: list[str]


def record(store: Store, ledger: Ledger, kept_folder: KeptFolder) -> None:
    """`store` must be a snapshot. It is read outside the ledger's transactions, which would claim its errors."""
    source, last = store.usage.index_id(), store.usage.last_serials()
    while True:
        with ledger.reading() as db:
            done = Entries(db).cursor(source)
        if [done.request, done.session] == last:
            return
        batch = _read_batch(store, done, *last)
        with ledger.writing() as entries:
            # The user may have forgotten some requests meanwhile, which moves the cursor.
            if entries.cursor(source) == done:
                _save(entries, batch, kept_folder)
                entries.set_cursor(source, batch.until)


def _read_batch(store: Store, done: Serials, last_request: int, last_session: int) -> _Batch:
    if max(done.request, done.repeats) > last_request or done.session > last_session:
        # The index has lost its last transactions, as after a power cut.
        done = Serials()
    is_repeat = done.request < done.repeats
    until = done._replace(
        request=min(done.repeats if is_repeat else last_request, done.request + BATCH_REQUESTS),
        session=min(last_session, done.session + BATCH_SESSIONS),
    )
    requests = store.usage.saved_between(done.request, until.request)
    spenders, sessions = {row[0] for row in requests}, {}
    for one in store.sessions.saved_between(done.session, until.session, spenders):
        if one.missing:
            # A running viewer's index still has a deleted log. What the user forgot of it must not come back.
            is_wanted = one.id in spenders and not is_repeat
        else:
            is_wanted = one.id in spenders or one.tokens != Tokens() or bool(one.logged_costs)
        if is_wanted:
            sessions[one.id] = one
    # An earlier version of a rewritten log adds its requests to the session. The current version describes it.
    current = {_name_of(one): one for one in sorted(sessions.values(), key=lambda one: not one.version_of)}
    with masking(lambda: masks_for(store, None)):
        described = [_row_of(one) for one in current.values()]
    return _Batch(until, sessions, described, requests, store.usage.holding_copies())


def _save(entries: Entries, batch: _Batch, kept_folder: KeptFolder) -> None:
    places = [(_name_of(one), _place_of(one, kept_folder)) for one in batch.sessions.values()]
    ids = entries.save_sessions(batch.described, places)
    rows = [
        (_key_of(session, request), ids[_name_of(session)], at or _time_of(session), *rest)
        for name, request, at, *rest in batch.requests
        if (session := batch.sessions.get(name))
    ]
    entries.save_requests(rows, batch.forks)


def _name_of(session: Session) -> str:
    return session.version_of or session.id


def _key_of(session: Session, request: str) -> str:
    """A fork keeps its origin's request ids and its first message, so both logs give the same key."""
    if _UNIQUE_CHARS <= len(request) <= _MAX_KEY_CHARS:
        return request
    return digest(session.agent, session.opening or session.native_id, request)


def _time_of(session: Session) -> float:
    time = session.started or session.written
    return time.timestamp() if time else 0


def _place_of(session: Session, kept_folder: KeptFolder) -> str:
    """The path under which a viewer's roots find the log."""
    return printable(os.path.join(session.mirror, "files")) if session.mirror else kept_folder.original_of(session.path)


def _row_of(session: Session) -> SessionRow:
    """The title is masked now, since the fingerprints that find a secret in it go with the log."""
    location = session.location or Location("", False, "")
    return SessionRow(
        name=_name_of(session),
        parent=session.parent,
        agent=session.agent,
        machine=session.machine,
        title=masked(session.title),
        folder=location.folder,
        in_repository=location.in_repository,
        remote=location.remote,
        is_fork=bool(session.forked_from),
        logged_costs=json.encode(session.logged_costs).decode() if session.logged_costs else None,
    )
