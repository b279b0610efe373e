"""Trying rules on the stored calls. Nothing is saved."""

import heapq
import time
from collections import Counter
from dataclasses import dataclass, field

from viewer.hits.evaluate import Evaluator
from viewer.model.calls import Call
from viewer.model.hits import Hit
from viewer.rules.explanation import Explanation, explain
from viewer.rules.matching import Match, Matcher
from viewer.rules.rules import Rule
from viewer.store.checks import Span
from viewer.store.store import Store

DRY_RUN_SECONDS = 20
LISTED_HITS = 100
LISTED_MISSES = 5


@dataclass
class DryRun:
    calls: int = 0
    sessions: int = 0
    seconds: float = 0
    # The time ran out before the oldest sessions were tried.
    cut_short: bool = False
    counts: Counter[str] = field(default_factory=Counter)
    # Newest first.
    hits: list[Hit] = field(default_factory=list)
    # Calls that met a rule's own conditions, but not its chain.
    near_misses: list[tuple[Call, Explanation]] = field(default_factory=list)


def try_rules(store: Store, evaluator: Evaluator) -> DryRun:
    dry_run, began = DryRun(), time.monotonic()
    # A heap, by time, then by the order of judging, with a call's best hit last.
    newest: list[tuple[float, int, int, Match]] = []
    chained = [rule for rule in evaluator.rules.best_first if rule.when.chain and rule.verdict != "allow"]
    for family in store.sessions.families():
        matcher = Matcher(evaluator.rules, evaluator.history_size)
        for call in evaluator.calls_in(store, family, Span()):
            dry_run.calls += 1
            if not dry_run.calls % 64 and time.monotonic() - began > DRY_RUN_SECONDS:
                dry_run.cut_short = True
                break
            matches = matcher.hits(call)
            for rank, match in enumerate(matches):
                dry_run.counts[match.rule.id] += 1
                keep = heapq.heappush if len(newest) < LISTED_HITS else heapq.heappushpop
                keep(newest, (call.at, dry_run.calls, -rank, match))
            if not matches and len(dry_run.near_misses) < LISTED_MISSES:
                dry_run.near_misses += _near_miss(matcher, chained, call)
            matcher.remember(call)
        if dry_run.cut_short:
            break
        dry_run.sessions += len(family)
    dry_run.hits = [match.hit() for *_, match in sorted(newest, reverse=True)]
    dry_run.seconds = time.monotonic() - began
    return dry_run


def _near_miss(matcher: Matcher, chained: list[Rule], call: Call) -> list[tuple[Call, Explanation]]:
    """For the first rule, if any, whose own conditions the call meets."""
    rule = next((rule for rule in chained if matcher.meets_own_conditions(rule, call)), None)
    return [(call, explain(matcher, [rule], call)[0])] if rule else []


def explain_call(store: Store, evaluator: Evaluator, call: Call) -> list[Explanation]:
    family = store.sessions.family(call.session)
    matcher = evaluator.matcher_at(store, family, call.at, whole_history=True)
    for other in store.calls.between(family, call.at, call.at, arguments=True):
        if (other.session, other.order) < (call.session, call.order):
            matcher.remember(other)
    return explain(matcher, evaluator.rules.best_first, call)
