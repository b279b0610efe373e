"""Relations between sessions that no single log states: which call started a sub-agent, and which log is a fork.

Each is worked out from the store, so the order of reading does not matter.
"""

from collections import defaultdict
from datetime import UTC, datetime, timedelta

from viewer.agents.draft import Draft
from viewer.model.blocks import Block
from viewer.model.changes import Changes, Link
from viewer.model.sessions import STOPPED, Session, Stop
from viewer.store.rows import Rows
from viewer.store.store import Store


def link_keys(child: Session) -> tuple[object, ...]:
    """All that `link_children` reads of a sub-agent."""
    return child.owner, child.started, child.hints.link, child.links


def link_children(store: Store, owner: str) -> list[str]:
    """Link each sub-agent of `owner` to the call that started it, perhaps a sibling's. Returns those that changed."""
    children = sorted(
        store.sessions.owned_by(owner), key=lambda child: (child.started is None, child.started, child.id)
    )
    offered: dict[str, list[Link]] = defaultdict(list)
    for link in store.relations.links([owner, *(child.id for child in children)]) if children else []:
        offered[link.key].append(link)
    chosen: dict[str, Link] = {}
    # Ids are matched first. Agents may share a prompt, so a prompt matches only a call that is still free.
    for by_words in (False, True):
        for child in (child for child in children if child.id not in chosen):
            keys = [key for key in (child.hints.link, *child.links) if key and key.startswith("prompt ") == by_words]
            taken = {link[1:] for link in chosen.values()} if by_words else set()
            for link in (link for key in keys for link in offered[key]):
                if link[1:] not in taken and not _descends(link.session, child.id, chosen):
                    chosen[child.id] = link
                    break
    changed = []
    for child in children:
        parent, block = chosen[child.id][1:] if child.id in chosen else (owner, None)
        stop = _stop_of(store.blocks.get(parent, block)) if block and offered.get(f"stopped {block}") else None
        if (child.parent, child.parent_block, child.stop) != (parent, block, stop) and child.id != owner:
            child.parent, child.parent_block, child.stop = parent, block, stop
            store.sessions.save(child)
            changed.append(child.id)
    return changed


def _stop_of(call: Block | None) -> Stop | None:
    if call is None or call.outcome not in STOPPED:
        return None
    return Stop(call.outcome == "error", call.time and call.time + timedelta(seconds=call.shown_seconds or 0))


def _descends(session: str, ancestor: str, chosen: dict[str, Link]) -> bool:
    while session != ancestor and session in chosen:
        session = chosen[session].session
    return session == ancestor


def may_change_forks(store: Store, opening: str, old: Session | None, changes: Changes, rows: Rows) -> bool:
    """Whether `mark_forks`, which reads every log with this opening, must run after these changes were stored."""
    session = changes.session
    if old is None or opening in changes.anchors or _fork_keys(old) != _fork_keys(session):
        return True
    # The block before the new ones matters too: if it is shared, they are the first of the session's own.
    blocks = [*rows.block_ids, *(block.id for block in store.blocks.before(session.id, old.last_order + 1, 1))]
    others = [holder for holder in store.relations.holders(opening) if holder != session.id]
    return store.relations.any_has(others, blocks, changes.usage)


def _fork_keys(session: Session) -> tuple[object, ...]:
    return session.opening, session.logged_origin, session.opening_looks_copied, bool(session.block_count)


def mark_forks(store: Store, opening: str, replay_events: int) -> list[Changes]:
    """A log whose first turn is also in another is a fork. What the two share counts only for the original."""
    holders = store.sessions.several(store.relations.holders(opening))
    if not any(one.found_origin or one.native_id != holders[0].native_id for one in holders):
        return []
    ids = {one.id: store.blocks.ids(one.id) for one in holders}
    ranked = sorted(holders, key=lambda one: (one.opening == opening, _originality(store, one, holders, ids)))
    changes = []
    for place, member in enumerate(ranked):
        if member.opening != opening:
            continue
        # A copy of a file is no fork, and a fork that names its origin has been marked by its adapter.
        earlier = [] if member.logged_origin else [one for one in ranked[:place] if one.machine == member.machine]
        originals = [one.id for one in earlier if one.native_id != member.native_id]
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


def _originality(
    store: Store, member: Session, members: list[Session], ids: dict[str, list[str]]
) -> tuple[bool, bool, bool, datetime, str]:
    """Where the logs do not say which is the original, it is taken to be the one that diverged first."""
    others = set().union(*(ids[one.id] for one in members if one.native_id != member.native_id))
    first_own = next((store.blocks.get(member.id, block) for block in ids[member.id] if block not in others), None)
    diverged = (first_own and first_own.time) or datetime.min.replace(tzinfo=UTC)
    return bool(member.owner), member.logged_origin is not None, member.opening_looks_copied, diverged, member.id
