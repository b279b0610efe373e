"""Matching calls against the rules, in the order of the log's time."""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from viewer.model.calls import Call
from viewer.model.hits import Evidence, Hit
from viewer.rules import own_work
from viewer.rules.conditions import passes
from viewer.rules.excerpts import excerpt
from viewer.rules.history import ToolHistory, seconds_between
from viewer.rules.predicates import PatternTimeout
from viewer.rules.rules import OWN_WORK_S, Rule, RuleSet, Step, Test, When
from viewer.secrets.tracking import Tracker

EVIDENCE_PER_STEP = 10


class Met(NamedTuple):
    """An earlier call that met a step."""

    number: int
    step: Step
    call: Call


class Grounds(NamedTuple):
    """Why a call matched."""

    # The call, without the losses that `own_work` left out.
    call: Call
    # The tests of the rule's `when`, and of the alternatives that held.
    tests: list[Test]
    evidence: list[Met]


class Match(NamedTuple):
    rule: Rule
    grounds: Grounds

    def hit(self) -> Hit:
        rule, call = self.rule, self.grounds.call
        evidence = [
            Evidence(
                **excerpt(earlier, partial(self._meets, step)).reference(),
                step=number,
                seconds_before=seconds_between(earlier.at, call.at),
            )
            for number, step, earlier in sorted(self.grounds.evidence, key=lambda met: (met.call.at, met.call.order))
        ]
        return Hit(
            **excerpt(call, self._matches).reference(),
            rule=rule.id,
            verdict=rule.verdict,
            severity=rule.severity,
            message=rule.message or rule.description,
            logged_verdict=call.verdict,
            evidence=self._trail_evidence() + evidence,
        )

    def _trail_evidence(self) -> list[Evidence]:
        """The earlier calls on the way of each secret that the match rests on. Their step is their place on it."""
        call, tests = self.grounds.call, self.grounds.tests
        if not call.trails or passes(tests, replace(call, trails=[])):
            return []
        needed = [trail for trail in call.trails if passes(tests, replace(call, trails=[trail]))] or call.trails
        found: dict[tuple[str, str], Evidence] = {}
        for trail in needed[:EVIDENCE_PER_STEP]:
            for step, hop in enumerate((hop for hop in trail.hops if not call.made(hop)), 1):
                before = seconds_between(hop.at, call.at)
                one = Evidence(hop.session, hop.block, hop.time, hop.tool, hop.summary, step, before)
                found.setdefault((hop.session, hop.block), one)
        return sorted(found.values(), key=lambda one: (-one.seconds_before, one.step))

    def _matches(self, compared: Call, tested: Call) -> bool:
        related = (one.holds(met.call, compared) for met in self.grounds.evidence for one in met.step.relations)
        return passes(self.grounds.tests, tested) and all(related)

    def _meets(self, step: Step, compared: Call, tested: Call) -> bool:
        return passes(step.tests, tested) and all(one.holds(compared, self.grounds.call) for one in step.relations)


class Matcher:
    """For one session and its sub-agents. Each call is tested against each step once, as it enters the history."""

    def __init__(self, rules: RuleSet, history_size: int) -> None:
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        # Why hits may be missing: a pattern timed out here, or its rule was no longer tried.
        self.incomplete = set(rules.disabled.copy().values())
        self._rules = rules
        self._histories: dict[str, ToolHistory] = defaultdict(lambda: ToolHistory(history_size))
        # For each step, the calls in the histories that pass its tests, by identity, each with its sequence number.
        self._passed: dict[Step, dict[int, tuple[int, Call]]] = {step: {} for _, step in rules.steps}
        self._steps = [(rule, step, self._passed[step]) for rule, step in rules.steps]
        self._sequence = 0
        self._secrets = Tracker()

    def matches(self, call: Call) -> list[Match]:
        """Every rule that the call matches, best first; if none, the default rule."""
        self._secrets.trace(call)
        found, disabled = [], self._rules.disabled
        for rule in self._rules.best_first:
            try:
                if rule not in disabled and passes(rule.when.tests, call):
                    grounds = self._rest(rule.when, call)
                    found += [] if grounds is None else [Match(rule, grounds)]
            except PatternTimeout as timeout:
                self._timed_out(rule, timeout)
        return found or ([Match(self._rules.default, Grounds(call, [], []))] if self._rules.default else [])

    def hits(self, call: Call) -> list[Match]:
        """A matching `allow` is no hit, and makes an exception only to rules of a later priority."""
        if not (found := self.matches(call)):
            return found
        allowed = [match.rule.priority for match in found if match.rule.verdict == "allow"]
        hits: list[Match] = []
        for match in found:
            rule = match.rule
            is_repeat = any(better.rule.id in rule.unless_hit_by for better in hits)
            if rule.verdict != "allow" and rule.priority <= min(allowed, default=rule.priority) and not is_repeat:
                hits.append(match)
        return hits

    def remember(self, call: Call) -> bool:
        """Returns whether the call moved a secret. Such a call bears on later ones however old it is."""
        moved_secret = self._secrets.remember(call)
        self._sequence += 1
        if self._rules.counts_calls:
            self.counts[call.session][call.tool] += 1
        evicted, disabled = id(self._histories[call.session].add(call)), self._rules.disabled
        for rule, step, passed in self._steps:
            if evicted in passed:
                del passed[evicted]
            if rule in disabled:
                continue
            try:
                if step.unless_followed_by is not None and passed and passes(step.unless_followed_by, call):
                    passed.clear()
                if call.timed and passes(step.tests, call):
                    passed[id(call)] = (self._sequence, call)
            except PatternTimeout as timeout:
                self._timed_out(rule, timeout)
        return moved_secret

    def _timed_out(self, rule: Rule, timeout: PatternTimeout) -> None:
        self.incomplete.add(reason := f"{timeout} and was stopped, so the hits of rule {rule.id!r} are incomplete")
        self._rules.count_timeout(rule, reason)

    def _rest(self, when: When, call: Call) -> Grounds | None:
        """The grounds, if all holds that goes beyond the call's own tests; else None."""
        if when.counts and not all(test.holds(self.counts[call.session]) for test in when.counts):
            return None
        if when.own_work is not None and not passes(when.tests, call := self.narrowed(call, when.own_work)):
            return None
        met: list[Met] = []
        for number, step, calls in self.steps(when, call) if when.chain else ():
            if len(calls) < step.min_count:
                return None
            met += [Met(number, step, earlier) for earlier in calls]
        if not when.alternatives:
            return Grounds(call, when.tests, met)
        tried = (self._rest(one, call) for one in when.alternatives if passes(one.tests, call))
        chosen = next((found for found in tried if found is not None), None)
        return chosen and Grounds(chosen.call, when.tests + chosen.tests, met + chosen.evidence)

    def narrowed(self, call: Call, own: bool) -> Call:
        """The call with only the losses that are own work, or only the others."""
        histories = self._histories.values() if call.timed else ()
        recent = (one for history in histories for one in history.search(within_seconds=OWN_WORK_S, now=call.at))
        return own_work.narrowed(call, sorted(recent, key=lambda one: (one.at, one.session, one.order)), own)

    def steps(self, when: When, call: Call) -> list[tuple[int, Step, list[Call]]]:
        """Each step with its number and the latest calls that meet it."""
        result, before = [], self._sequence + 1
        # In an ordered chain each step takes the latest calls that it can, which leaves the most for earlier steps.
        for number, step in reversed(list(enumerate(when.chain, 1))):
            most = step.min_count if when.ordered else max(step.min_count, EVIDENCE_PER_STEP)
            calls: list[Call] = []
            oldest = before
            for sequence, earlier in reversed(self._passed[step].values()) if call.timed else ():
                if len(calls) == most or seconds_between(earlier.at, call.at) > step.within_seconds:
                    break
                if sequence < before and (
                    not step.relations or all(one.holds(earlier, call) for one in step.relations)
                ):
                    calls.append(earlier)
                    oldest = sequence
            before = oldest if when.ordered else before
            result.append((number, step, calls))
        return result[::-1]

    def meets_own_conditions(self, rule: Rule, call: Call) -> bool:
        try:
            return rule not in self._rules.disabled and passes(rule.when.tests, call)
        except PatternTimeout:
            return False

    def latest_passing(self, step: Step) -> Call | None:
        """The latest call in the history that passes the step's own tests, however long ago."""
        return next((call for _, call in reversed(self._passed[step].values())), None)
