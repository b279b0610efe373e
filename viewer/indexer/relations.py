"""Ties between sessions, which no single log states. Each is worked out from the store, so the order of reading
does not matter."""

from collections import defaultdict
from datetime import UTC, datetime

from viewer.agents.draft import Draft
from viewer.model.changes import Changes, Link
from viewer.model.sessions import Session
from viewer.store.store import Store


def link_children(store: Store, owner: str) -> None:
    """Give each sub-agent of `owner` the call that started it, which may be another sub-agent's."""
    children = sorted(
        store.sessions.owned_by(owner), key=lambda child: (child.started is None, child.started, child.id)
    )
    offered: dict[str, list[Link]] = defaultdict(list)
    for link in store.sessions.links([owner, *(child.id for child in children)]) if children else []:
        offered[link.key].append(link)
    chosen: dict[str, Link] = {}
    # An id is proof. The same words may start several agents, so they count only for a call that is still free.
    for by_words in (False, True):
        for child in (child for child in children if child.id not in chosen):
            keys = [key for key in (child.hints.link, *child.links) if key and key.startswith("prompt ") == by_words]
            taken = {link[1:] for link in chosen.values()} if by_words else set()
            for link in (link for key in keys for link in offered[key]):
                if link[1:] not in taken and not _descends(link.session, child.id, chosen):
                    chosen[child.id] = link
                    break
    for child in children:
        parent, block = chosen[child.id][1:] if child.id in chosen else (owner, None)
        stopped = bool(offered.get(f"stopped {block}"))
        if (child.parent, child.parent_block, child.stopped) != (parent, block, stopped) and child.id != owner:
            child.parent, child.parent_block, child.stopped = parent, block, stopped
            store.sessions.save(child)


def _descends(session: str, ancestor: str, chosen: dict[str, Link]) -> bool:
    while session != ancestor and session in chosen:
        session = chosen[session].session
    return session == ancestor


def mark_forks(store: Store, opening: str, replay_events: int) -> list[Changes]:
    """A log whose first turn is also in another is a fork. Each block and request is left to the first that has it."""
    holders = store.sessions.holding(opening)
    if not any(one.found_origin or one.native_id != holders[0].native_id for one in holders):
        return []
    ids = {one.id: store.blocks.ids(one.id) for one in holders}
    ranked = sorted(holders, key=lambda one: (one.opening == opening, _seniority(store, one, holders, ids)))
    changes = []
    for place, member in enumerate(ranked):
        if member.opening != opening:
            continue
        # A copy of a file is no fork, and a fork that names its origin has been marked by its adapter.
        originals = [one.id for one in ranked[:place] if one.native_id != member.native_id and not member.logged_origin]
        shared = {original: set(ids[original]).intersection(ids[member.id]) for original in originals}
        member.found_origin = max(shared, key=lambda original: len(shared[original]), default=None)
        member.tokens = store.usage.mark_copied(member.id, originals)
        draft, copied = Draft(member, store, replay_events), set().union(*shared.values())
        wrong = copied ^ store.blocks.copied(member.id)
        for block in filter(None, (draft.get(block_id) for block_id in ids[member.id] if block_id in wrong)):
            block.copied = block.id in copied or None
            draft.put(block)
        changes.append(draft.changes)
    return changes


def _seniority(
    store: Store, member: Session, members: list[Session], ids: dict[str, list[str]]
) -> tuple[bool, bool, datetime, str]:
    """Where the logs do not say which is the original, it is taken to be the one that went its own way first."""
    others = set().union(*(ids[one.id] for one in members if one.native_id != member.native_id))
    first_own = next((store.blocks.get(member.id, block) for block in ids[member.id] if block not in others), None)
    parted = (first_own and first_own.time) or datetime.min.replace(tzinfo=UTC)
    return member.logged_origin is not None, member.opening_looks_copied, parted, member.id
