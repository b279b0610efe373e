"""What the rules say about a call before it runs. They go through the matcher that finds hits in logs."""

from contextlib import suppress
from dataclasses import replace

from viewer.hits.evaluate import Evaluator
from viewer.hooks.calls import ReportedCall
from viewer.hooks.history import History, history_of
from viewer.hooks.ruling import Action, Ruling, action_of
from viewer.model.calls import Call
from viewer.model.hits import Hit
from viewer.rules.matching import Match, Matcher
from viewer.rules.rules import Rule, RuleSet
from viewer.store.store import Store

_STRONGEST_FIRST: tuple[Action, ...] = ("deny", "ask", "warn", "pass")
# Calls that are reported this close together, and have not ended, may be running side by side.
BATCH_S = 1.0
# With this many slow patterns the rest are not tried, so that the reply comes before the hook's deadline.
_MOST_TIMEOUTS = 4


class _TooSlow(Exception):
    pass


class _RulesForOneCall(RuleSet):
    """Time-outs are counted afresh for each call, so that no call can switch a rule off for later ones."""

    def count_timeout(self, rule: Rule, reason: str) -> None:
        self.disabled[rule] = reason
        if len(self.disabled) >= _MOST_TIMEOUTS:
            raise _TooSlow


def judge(current: ReportedCall, reported: list[ReportedCall], store: Store | None, evaluator: Evaluator) -> Ruling:
    loaded = evaluator.rules
    rules = _RulesForOneCall(loaded.name, loaded.rules, loaded.default, reads_arguments=loaded.reads_arguments)
    history, matches = history_of(current, reported, store, evaluator), list[Match]()
    awaits_batch = False
    with suppress(_TooSlow):
        batch = _Batch(Evaluator(rules, evaluator.history_size), history, current)
        matches += batch.own_matches()
        matches += batch.matches_with(history.beside)
        awaits_batch = any(action_of(match.rule) != "warn" for match in batch.matches_with(history.expected))
        for sibling in reported:
            if sibling.state == "passed" and sibling.is_open and 0 < current.at - sibling.at <= BATCH_S:
                matches += batch.matches_of(sibling)
    best = {match.rule: match for match in reversed(matches)}
    ranked = sorted(best.values(), key=lambda match: (_STRONGEST_FIRST.index(action_of(match.rule)), match.rule.rank))
    hits = tuple(match.hit() for match in ranked)
    action = action_of(ranked[0].rule) if ranked else "pass"
    if rules.disabled and action in ("warn", "pass"):
        slow = next(iter(rules.disabled)).id
        return Ruling("ask", slow, f"Rule {slow} could not be checked: one of its patterns took too long.", hits)
    ruling = Ruling(action, hits[0].rule, _reason(hits[0], current), hits) if hits else Ruling("pass")
    return ruling._replace(awaits_batch=awaits_batch and action != "deny")


class _Batch:
    """Judges a call in its place, and in the other orders in which its batch may run."""

    def __init__(self, evaluator: Evaluator, history: History, current: ReportedCall) -> None:
        self._evaluator, self._history, self._call = evaluator, history, current.call
        self._matcher = self._matcher_after(history.earlier)

    def own_matches(self) -> list[Match]:
        return self._matcher.hits(self._call)

    def matches_with(self, later: list[Call]) -> list[Match]:
        """The further matches if these calls had come first. They stay in the history."""
        for call in later:
            self._matcher.remember(call)
        found = self._matcher.hits(self._call) if later else []
        return [match for match in found if self._rests_on(match, later)]

    def matches_of(self, sibling: ReportedCall) -> list[Match]:
        """The chains that this call would complete for one that has just been let go, and can no longer be stopped."""
        other = replace(sibling.call, at=self._call.at)
        rules = {rule for rule, _ in self._evaluator.rules.steps if self._matcher.meets_own_conditions(rule, other)}
        if all(self._matcher.meets_own_conditions(rule, self._call) for rule in rules):
            return []
        earlier = [call for call in self._history.earlier if call.block != other.block]
        found = self._matcher_after([*earlier, self._call]).hits(other)
        return [match for match in found if self._rests_on(match, [self._call])]

    def _rests_on(self, match: Match, calls: list[Call]) -> bool:
        """A call that the rule could match by itself does not count: the later of the two gets the hit."""
        evidence = [met.call for met in match.grounds.evidence if any(met.call is call for call in calls)]
        return any(not self._matcher.meets_own_conditions(match.rule, call) for call in evidence)

    def _matcher_after(self, calls: list[Call]) -> Matcher:
        matcher = Matcher(*self._evaluator)
        for session, counts in self._history.older_counts.items():
            matcher.counts[session] = counts.copy()
        for call in calls:
            matcher.remember(call)
        return matcher


def _reason(hit: Hit, current: ReportedCall) -> str:
    words = [f"Rule {hit.rule}: {hit.message}" if hit.message else f"Rule {hit.rule} matched."]
    if hit.block != current.block.id:
        words.append(f"It matches {hit.tool} `{hit.summary}`, which runs beside this call.")
    evidence = [f"{one.tool} `{one.summary}` ({one.seconds_before:.0f} s before)" for one in hit.evidence[-3:]]
    return " ".join([*words, f"Evidence: {'; '.join(evidence)}."] if evidence else words)
