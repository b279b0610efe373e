"""Rules as the matcher runs them."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from viewer.model.calls import Call
from viewer.model.hits import SEVERITIES, Severity
from viewer.rules.document import Item

# Strongest first.
VERDICTS = ("block", "approve", "redact", "warn", "allow")
# A rule whose patterns have timed out this often is no longer tried.
MOST_TIMEOUTS = 3
# How far back a session's own work is looked for.
OWN_WORK_S = 3600


class Test(NamedTuple):
    label: str
    holds: Callable[[Call], bool]


class CountTest(NamedTuple):
    label: str
    holds: Callable[[Counter[str]], bool]


class Relation(NamedTuple):
    """How an earlier call must compare with the current one."""

    label: str
    holds: Callable[[Call, Call], bool]


@dataclass(eq=False)
class Step:
    label: str
    tests: list[Test]
    within_seconds: float
    min_count: int
    relations: list[Relation]
    # A later call that passes these cancels the step's earlier calls.
    unless_followed_by: list[Test] | None
    source: Item


@dataclass
class When:
    tests: list[Test] = field(default_factory=list)
    counts: list[CountTest] = field(default_factory=list)
    chain: list[Step] = field(default_factory=list)
    ordered: bool = False
    # If set, the tests must also hold for only those losses that are the session's own work, or only the others.
    own_work: bool | None = None
    alternatives: list["When"] = field(default_factory=list)

    def parts(self) -> Iterator["When"]:
        yield self
        for alternative in self.alternatives:
            yield from alternative.parts()


@dataclass(eq=False)
class Rule:
    id: str
    when: When
    verdict: str
    severity: Severity = "low"
    message: str = ""
    description: str = ""
    priority: float = 1
    names_its_tool: bool = False
    enabled: bool = True
    file: str = ""
    line: int = 0
    # The ids of the rules whose hit on the same call stands for this one's.
    unless_hit_by: tuple[str, ...] = ()

    @property
    def rank(self) -> tuple[float, int, int, bool]:
        return self.priority, VERDICTS.index(self.verdict), -SEVERITIES.index(self.severity), not self.names_its_tool


@dataclass
class RuleSet:
    name: str
    # In the order of the files, switched-off rules too.
    rules: list[Rule]
    default: Rule | None = None
    warnings: list[str] = field(default_factory=list)
    # The files and folders that were read, and a digest of what they held.
    paths: list[str] = field(default_factory=list)
    digest: str = ""
    reads_arguments: bool = True
    # A message for each time that a rule's pattern timed out, and the rules that are no longer tried, with the reason.
    timeouts: dict[Rule, list[str]] = field(default_factory=dict)
    disabled: dict[Rule, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.best_first = sorted((rule for rule in self.rules if rule.enabled), key=lambda rule: rule.rank)
        self.steps = [(rule, step) for rule in self.best_first for when in rule.when.parts() for step in when.chain]
        self.longest_window = max((step.within_seconds for _, step in self.steps), default=0)
        if any(when.own_work is not None for rule in self.best_first for when in rule.when.parts()):
            self.longest_window = max(self.longest_window, OWN_WORK_S)
        self.counts_calls = any(when.counts for rule in self.best_first for when in rule.when.parts())

    def warnings_with(self, history_size: int) -> list[str]:
        """The files' warnings, and those that depend on how much history is kept."""
        advice = f"min_count is more than the {history_size} calls of a session's history; raise --history"
        return self.warnings + [step.source.note(advice) for _, step in self.steps if step.min_count > history_size]

    def count_timeout(self, rule: Rule, reason: str) -> None:
        self.timeouts.setdefault(rule, []).append(reason)
        if len(self.timeouts[rule]) >= MOST_TIMEOUTS:
            self.disabled[rule] = reason

    @property
    def incomplete(self) -> list[str]:
        """Why hits that were looked for with these rules, in this process, may be missing."""
        return [reasons[0] for reasons in list(self.timeouts.values())]

    @property
    def listed(self) -> list[Rule]:
        return [*self.rules, *filter(None, [self.default])]
