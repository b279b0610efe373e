"""What went wrong in a session's sub-agents, at any depth, as their parent's page shows it."""

from collections import Counter, defaultdict
from typing import NamedTuple

from viewer.model.sessions import Session
from viewer.queries.summary import LISTED_FAILURES, SessionBlock, blocks_at
from viewer.store.store import Store


class SubAgentFailures(NamedTuple):
    total: int
    latest: list[SessionBlock]
    # The sub-agents whose logs have bad lines or were rewritten.
    damaged: list[Session]


class Trouble(NamedTuple):
    """Counts by the order of the parent's block at which they are shown."""

    failures: Counter[int]
    gaps: Counter[int]


def by_child(session: Session, below: list[Session]) -> dict[str, list[Session]]:
    """The session's descendants, grouped under the child that each is or descends from."""
    by_id, groups = {one.id: one for one in below}, defaultdict(list)
    for one in below:
        child = one
        while child.parent and child.parent != session.id:
            child = by_id[child.parent]
        groups[child.id].append(one)
    return groups


def sub_agent_failures(store: Store, session: Session) -> SubAgentFailures:
    below = {one.id: one for one in store.sessions.descendants(session.id)}
    failures = store.outline.failures([one.id for one in below.values() if one.failure_count])
    damaged = [one for one in below.values() if one.problem_count or one.rewrite]
    return SubAgentFailures(len(failures), blocks_at(store, below, failures[-LISTED_FAILURES:]), damaged)


def trouble_below(store: Store, session: Session) -> Trouble:
    below, trouble = store.sessions.descendants(session.id), Trouble(Counter(), Counter())
    for child_id, group in by_child(session, below).items():
        failures = sum(one.failure_count for one in group)
        gaps = sum(one.problem_count + bool(one.rewrite) for one in group)
        if failures or gaps:
            order = _order_of_start(store, session, next(one for one in group if one.id == child_id))
            trouble.failures[order] += failures
            trouble.gaps[order] += gaps
    return Trouble(+trouble.failures, +trouble.gaps)


def _order_of_start(store: Store, parent: Session, child: Session) -> int:
    """The order of the call that started the child or, if that is unknown, of the last block before it began."""
    if call := store.blocks.get(parent.id, child.parent_block or ""):
        return call.order
    near = (child.started and store.blocks.last_at(parent.id, child.started)) or store.blocks.nth(parent.id, 1)
    return near.order if near else 0
