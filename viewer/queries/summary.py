"""A session in figures, with its sub-agents rolled up."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec import to_builtins

from viewer.model.blocks import Block
from viewer.model.sessions import WORKING_FOR, Session, Tokens
from viewer.queries.prices import dollars_for
from viewer.store.outline import Step
from viewer.store.store import Store
from viewer.store.touches import FileUse

SLOWEST_CALLS = 10
LISTED_FAILURES = 100


class Placed(NamedTuple):
    session: Session
    block: Block

    def public(self) -> dict[str, Any]:
        about = {name: getattr(self.block, name) for name in ("tool", "target", "seconds", "outcome", "exit_code")}
        return {"session": self.session.id, "block": self.block.id} | about


class Time(NamedTuple):
    """In seconds. `silent` is long stretches in which nothing ran and nobody was asked."""

    working: float
    waiting: float
    silent: float


@dataclass
class Spending:
    model: str | None
    requests: int = 0
    tokens: Tokens = field(default_factory=Tokens)
    dollars: float | None = None


class Summary(NamedTuple):
    time: Time
    # Sub-agents run beside their parent, so their time is part of its own.
    sub_agents: list[Session]
    sub_agent_seconds: float
    calls: int
    failure_count: int
    failures: list[Placed]
    slowest: list[Placed]
    models: list[Spending]
    files: list[FileUse]

    @property
    def dollars(self) -> float | None:
        """Of the models that have a price."""
        return sum(one.dollars or 0 for one in self.models) or None

    def public(self) -> dict[str, Any]:
        return {
            "seconds": self.time._asdict() | {"sub_agents": self.sub_agent_seconds},
            "sub_agents": [session.id for session in self.sub_agents],
            **{name: getattr(self, name) for name in ("calls", "failure_count", "dollars")},
            **{name: [one.public() for one in getattr(self, name)] for name in ("failures", "slowest")},
            "models": to_builtins(self.models),
            "files": [file._asdict() for file in self.files],
        }


def summary_of(store: Store, session: Session) -> Summary:
    below = store.sessions.descendants(session.id)
    family = {one.id: one for one in (session, *below)}
    ids = list(family)

    def placed(named: list[tuple[str, str]]) -> list[Placed]:
        return [Placed(family[one], block) for one, name in named if (block := store.blocks.get(one, name))]

    failures = store.outline.failures(ids)
    return Summary(
        time=time_of(store.outline.steps(session.id)),
        sub_agents=below,
        sub_agent_seconds=sum(time_of(store.outline.steps(one.id)).working for one in below),
        calls=sum(one.call_count for one in family.values()),
        failure_count=len(failures),
        failures=placed(failures[-LISTED_FAILURES:]),
        slowest=placed(store.outline.slowest(ids, SLOWEST_CALLS)),
        models=_spending(store, ids),
        files=store.touches.changed_in(ids),
    )


def time_of(steps: list[Step]) -> Time:
    """Each stretch between two blocks counts once, by what ran in it or else by what ended it."""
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
    return Time(*(round(seconds, 3) for seconds in (working, waiting, silent)))


def _spending(store: Store, sessions: list[str]) -> list[Spending]:
    models: dict[str | None, Spending] = {}
    for alike in store.usage.alike(sessions):
        spent = models.setdefault(alike.model, Spending(alike.model))
        spent.requests, spent.tokens = spent.requests + alike.requests, spent.tokens.plus(alike.tokens)
        if (dollars := dollars_for(alike)) is not None:
            spent.dollars = (spent.dollars or 0) + dollars
    return sorted(models.values(), key=lambda spent: -(spent.dollars or 0))
