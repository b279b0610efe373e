"""Why a rule did or did not hit a call, condition by condition."""

from typing import NamedTuple

from viewer.model.calls import Call, one_line
from viewer.rules.conditions import passes
from viewer.rules.matching import Matcher
from viewer.rules.own_work import LOSSES
from viewer.rules.predicates import PatternTimeout
from viewer.rules.rules import Rule, Step, When

_LABEL_CHARS = 160


class Check(NamedTuple):
    label: str
    holds: bool
    detail: str = ""
    parts: tuple["Check", ...] = ()


class Explanation(NamedTuple):
    rule: Rule
    hit: bool
    matches: bool
    checks: list[Check]


def explain(matcher: Matcher, rules: list[Rule], call: Call) -> list[Explanation]:
    """Explain each rule for `call`. The matcher must already have been given the earlier calls."""
    hits, explanations = {match.rule for match in matcher.hits(call)}, []
    for rule in rules:
        try:
            checks = _checks(matcher, rule.when, call)
        except PatternTimeout as timeout:
            checks = [Check("a pattern was stopped", False, str(timeout))]
        explanations.append(Explanation(rule, rule in hits, all(check.holds for check in checks), checks))
    return explanations


def _checks(matcher: Matcher, when: When, call: Call) -> list[Check]:
    counts = matcher.counts[call.session]
    checks = [Check(one_line(label, _LABEL_CHARS), holds(call)) for label, holds in when.tests]
    checks += [Check(label, holds(counts), f"{counts.total()} earlier calls") for label, holds in when.counts]
    if when.own_work is not None:
        call = matcher.narrowed(call, when.own_work)
        losses = ", ".join(dict.fromkeys(target for kind, target in call.effects if kind in LOSSES))
        label, detail = f"own_work: {str(when.own_work).lower()}", f"leaves {one_line(losses, 60) or 'no loss'}"
        checks.append(Check(label, passes(when.tests, call), detail))
    for number, step, calls in matcher.steps(when, call):
        label = f"step {number}, within {step.within_seconds:g} s: {step.label}"
        checks.append(Check(label, len(calls) >= step.min_count, _step_detail(matcher, when, step, calls, call)))
    if when.alternatives:
        groups = [_checks(matcher, one, call) for one in when.alternatives]
        parts = tuple(
            Check(f"alternative {number}", all(check.holds for check in group), parts=tuple(group))
            for number, group in enumerate(groups, 1)
        )
        checks.append(Check("any of", any(part.holds for part in parts), parts=parts))
    return checks


def _step_detail(matcher: Matcher, when: When, step: Step, calls: list[Call], call: Call) -> str:
    if calls:
        told = f"{len(calls)} of the {step.min_count} needed; latest " if len(calls) < step.min_count else ""
        return told + _ago(calls[0], call)
    if not step.min_count:
        return ""
    if not call.timed:
        return "the log gives this call no time"
    if (nearest := matcher.latest_passing(step)) is None:
        cancelled = ", or a later call cancelled it" if step.unless_followed_by else ""
        return f"no call in the history meets it{cancelled}"
    unmet = [relation.label for relation in step.relations if not relation.holds(nearest, call)]
    if call.at - nearest.at > step.within_seconds:
        why = f"is outside the window of {step.within_seconds:g} s"
    else:
        why = f"does not have the {' or '.join(unmet)}" if unmet else "is out of order" if when.ordered else ""
    return f"the nearest, {_ago(nearest, call)}, {why}"


def _ago(earlier: Call, call: Call) -> str:
    return f"{earlier.tool} {one_line(earlier.summary, 60)} ({call.at - earlier.at:.1f} s before)"
