"""Keeping the stored hits equal to what the rules make of the stored calls."""

import math
from typing import NamedTuple

from viewer.model.ids import digest
from viewer.rules.matching import Matcher
from viewer.rules.rules import RuleSet
from viewer.store.store import Store
from viewer.version import __version__


class Evaluator(NamedTuple):
    rules: RuleSet
    history_size: int

    @property
    def digest(self) -> str:
        return digest(__version__, self.rules.digest, str(self.history_size))

    def evaluate_all(self, store: Store, family: list[str]) -> None:
        self._judge(store, family, 0, math.inf)
        store.sessions.mark_judged(family, self.digest)

    def evaluate_changes(self, store: Store, family: list[str], times: list[float]) -> None:
        """A changed call matters only to the calls that it is within a window of, unless a rule counts calls."""
        reach = math.inf if self.rules.counts_calls else self.rules.longest_window + 1
        self._judge(store, family, min(times), max(times) + reach)

    def matcher_at(self, store: Store, family: list[str], start: float, *, whole_history: bool = False) -> Matcher:
        """A matcher that has seen all that matters of the calls before `start`."""
        rules, matcher = self.rules, Matcher(self.rules, self.history_size)
        if not start:
            return matcher
        since = 0 if whole_history else start - rules.longest_window - 1
        earlier = (
            call
            for session in family
            for call in store.calls.last(session, self.history_size, since, start, arguments=rules.reads_arguments)
        )
        for call in sorted(earlier, key=lambda call: (call.at, call.session, call.order)):
            matcher.remember(call)
        for session in family if rules.counts_calls else []:
            matcher.counts[session] = store.calls.counts(session, start)
        return matcher

    def _judge(self, store: Store, family: list[str], start: float, end: float) -> None:
        matcher, hits = self.matcher_at(store, family, start), []
        for call in store.calls.between(family, start, end, arguments=self.rules.reads_arguments):
            hits += [(call, rank, match.hit()) for rank, match in enumerate(matcher.hits(call))]
            matcher.remember(call)
        store.hits.replace(family, start, end, hits)
