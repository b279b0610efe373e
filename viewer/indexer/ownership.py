"""Keeps each family on one machine, so that no machine's log can join, or bear on, another's session."""

from viewer.model.machines import id_suffix
from viewer.model.sessions import Session
from viewer.store.store import Store


def set_owner(store: Store, session: Session) -> bool:
    """If the owner that its log names is another machine's, take the id that this machine's own session would get.

    Returns whether the owner changed.
    """
    if not session.owner:
        return False
    logged, before = session.owner.removesuffix(suffix := id_suffix(session.machine)), session.owner
    session.owner = logged + suffix if store.machines.is_foreign(logged, session.machine) else logged
    if session.parent and session.owner != before:
        session.parent, session.parent_block = session.owner, None
    return session.owner != before


def update_owned(store: Store, owner: Session) -> list[Session]:
    """Call `set_owner` for the sessions that name a new one as their owner. Returns those that changed."""
    owned = store.sessions.several(store.machines.misplaced(owner.id, owner.machine, id_suffix(owner.machine)))
    changed = [session for session in owned if set_owner(store, session)]
    for session in changed:
        store.sessions.save(session)
    return changed
