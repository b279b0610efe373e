"""A session's totals, including those of its sub-agents."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import NamedTuple

from viewer.model.blocks import Block
from viewer.model.cost import Cost
from viewer.model.sessions import WORKING_FOR, Session
from viewer.queries.cost import cost_by_model, total_of
from viewer.queries.prices import Prices
from viewer.queries.seen_secrets import SeenSecret, seen_secrets
from viewer.store.outline import Step
from viewer.store.store import Store
from viewer.store.touches import FileUse
from viewer.store.waits import Interval

SLOWEST_CALLS = 10
LISTED_FAILURES = 100


class SessionBlock(NamedTuple):
    session: Session
    block: Block


class TimeSpent(NamedTuple):
    """In seconds. `silent` is long intervals in which nothing ran and nobody was asked."""

    working: float
    waiting: float
    silent: float


class ModelUsage(NamedTuple):
    model: str | None
    tier: str | None
    cost: Cost


class Summary(NamedTuple):
    time: TimeSpent
    # Sub-agents run at the same time as their parent, so their time overlaps the parent's.
    sub_agents: list[Session]
    sub_agent_seconds: float
    calls: int
    shown_calls: int
    failure_count: int
    failures: list[SessionBlock]
    slowest: list[SessionBlock]
    models: list[ModelUsage]
    files: list[FileUse]
    secrets: list[SeenSecret]

    @property
    def cost(self) -> Cost:
        return total_of(one.cost for one in self.models)


def summary_of(store: Store, session: Session, prices: Prices) -> Summary:
    sub_agents = store.sessions.descendants(session.id)
    family = {one.id: one for one in (session, *sub_agents)}
    ids = list(family)

    def time_of(one: Session) -> TimeSpent:
        return time_spent(store.outline.steps(one.id), store.waits.of(one.id))

    failures = store.outline.failures(ids)
    costs = sorted(cost_by_model(store, session, prices).items(), key=lambda item: -(item[1].dollars or 0))
    return Summary(
        time=time_of(session),
        sub_agents=sub_agents,
        sub_agent_seconds=sum(time_of(one).working for one in sub_agents),
        calls=sum(one.call_count for one in family.values()),
        shown_calls=sum(one.shown_call_count for one in family.values()),
        failure_count=len(failures),
        failures=blocks_at(store, family, failures[-LISTED_FAILURES:]),
        slowest=blocks_at(store, family, store.outline.slowest(ids, SLOWEST_CALLS)),
        models=[ModelUsage(model or None, tier or None, cost) for (model, tier), cost in costs],
        files=store.touches.changed_in(ids),
        secrets=seen_secrets(store, session),
    )


def blocks_at(store: Store, sessions: dict[str, Session], references: list[tuple[str, str]]) -> list[SessionBlock]:
    return [SessionBlock(sessions[one], block) for one, name in references if (block := store.blocks.get(one, name))]


def time_spent(steps: list[Step], waits: Sequence[Interval] = ()) -> TimeSpent:
    """`waits` are those that the viewer saw, by their start. They count as waiting, whatever the log suggests."""
    seen = _merged(waits)
    totals = {"working": 0.0, "waiting": sum(end - start for start, end in seen), "silent": 0.0}
    for kind, start, end in _intervals(steps):
        overlapping = seen[bisect_right(seen, start, key=itemgetter(1)) : bisect_left(seen, end, key=itemgetter(0))]
        totals[kind] += end - start - sum(min(end, until) - max(start, since) for since, until in overlapping)
    return TimeSpent(**{kind: round(max(0, seconds), 3) for kind, seconds in totals.items()})


def _intervals(steps: list[Step]) -> Iterator[tuple[str, float, float]]:
    """Each interval between two blocks counts once: by the call that ran in it, or else by the block that ends it."""
    now = None
    for step in steps:
        if step.at is None or not step.own:
            continue
        start, now = now or step.at, max(now or step.at, step.at)
        is_long = now - start > WORKING_FOR.total_seconds()
        yield "waiting" if " causes " in step.facets else "silent" if is_long else "working", start, now
        if step.type in ("tool_call", "question"):
            start, now = now, max(now, step.at + (step.seconds or 0))
            yield "waiting" if step.type == "question" else "working", start, now


def _merged(intervals: Sequence[Interval]) -> list[Interval]:
    merged: list[Interval] = []
    for start, end in intervals:
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged
