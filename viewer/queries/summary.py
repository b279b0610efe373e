"""A session's totals, including those of its sub-agents."""

from dataclasses import dataclass, field
from typing import NamedTuple

from viewer.model.blocks import Block
from viewer.model.sessions import WORKING_FOR, Session, Tokens
from viewer.queries.prices import dollars_for
from viewer.store.outline import Step
from viewer.store.store import Store
from viewer.store.touches import FileUse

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


@dataclass
class ModelUsage:
    model: str | None
    requests: int = 0
    tokens: Tokens = field(default_factory=Tokens)
    dollars: float | None = None


class Summary(NamedTuple):
    time: TimeSpent
    # Sub-agents run at the same time as their parent, so their time overlaps the parent's.
    sub_agents: list[Session]
    sub_agent_seconds: float
    calls: int
    failure_count: int
    failures: list[SessionBlock]
    slowest: list[SessionBlock]
    models: list[ModelUsage]
    files: list[FileUse]

    @property
    def dollars(self) -> float | None:
        """The total cost of the models that have a price."""
        return sum(one.dollars or 0 for one in self.models) or None


def summary_of(store: Store, session: Session) -> Summary:
    sub_agents = store.sessions.descendants(session.id)
    family = {one.id: one for one in (session, *sub_agents)}
    ids = list(family)

    def load(references: list[tuple[str, str]]) -> list[SessionBlock]:
        return [SessionBlock(family[one], block) for one, name in references if (block := store.blocks.get(one, name))]

    failures = store.outline.failures(ids)
    return Summary(
        time=time_spent(store.outline.steps(session.id)),
        sub_agents=sub_agents,
        sub_agent_seconds=sum(time_spent(store.outline.steps(one.id)).working for one in sub_agents),
        calls=sum(one.call_count for one in family.values()),
        failure_count=len(failures),
        failures=load(failures[-LISTED_FAILURES:]),
        slowest=load(store.outline.slowest(ids, SLOWEST_CALLS)),
        models=_usage_by_model(store, ids),
        files=store.touches.changed_in(ids),
    )


def time_spent(steps: list[Step]) -> TimeSpent:
    """Each interval between two blocks counts once: by the call that ran in it, or else by the block that ends it."""
    working = waiting = silent = 0.0
    now = None
    for step in steps:
        if step.at is None or not step.own:
            continue
        wait, now = max(0, step.at - (now or step.at)), max(now or step.at, step.at)
        if " causes " in step.facets:
            waiting += wait
        elif wait > WORKING_FOR.total_seconds():
            silent += wait
        else:
            working += wait
        ran = max(0, step.at + (step.seconds or 0) - now) if step.type in ("tool_call", "question") else 0
        now += ran
        if step.type == "question":
            waiting += ran
        else:
            working += ran
    return TimeSpent(*(round(seconds, 3) for seconds in (working, waiting, silent)))


def _usage_by_model(store: Store, sessions: list[str]) -> list[ModelUsage]:
    models: dict[str | None, ModelUsage] = {}
    for group in store.usage.alike(sessions):
        spent = models.setdefault(group.model, ModelUsage(group.model))
        spent.requests, spent.tokens = spent.requests + group.requests, spent.tokens.plus(group.tokens)
        if (dollars := dollars_for(group)) is not None:
            spent.dollars = (spent.dollars or 0) + dollars
    return sorted(models.values(), key=lambda spent: -(spent.dollars or 0))
