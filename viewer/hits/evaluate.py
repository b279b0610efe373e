"""Keeping the stored hits equal to what the rules find in the stored calls."""

import math
from typing import NamedTuple

from viewer.model.ids import digest
from viewer.rules.matching import Matcher
from viewer.rules.rules import RuleSet
from viewer.store.checks import Span
from viewer.store.store import Store
from viewer.version import __version__


class Evaluator(NamedTuple):
    rules: RuleSet
    history_size: int

    @property
    def digest(self) -> str:
        """Changes with all that the hits depend on, apart from the calls."""
        return digest(__version__, self.rules.digest, str(self.history_size))

    def update_hits(self, store: Store, family: list[str], changed: Span) -> set[str]:
        """Find the hits again for the calls in a span and those that they affect. Returns the sessions concerned."""
        # A call affects later ones for as long as the longest window, or for ever if a rule counts calls.
        span = Span(changed.since, changed.until + (math.inf if self.rules.counts_calls else self._window))
        matcher, hits, callers = self.matcher_at(store, family, span.since), [], set()
        for call in store.calls.between(family, *span, arguments=self.rules.reads_arguments):
            hits += [(call, rank, match.hit()) for rank, match in enumerate(matcher.hits(call))]
            matcher.remember(call)
            callers.add(call.session)
        concerned = store.hits.replace(family, span, hits)
        if span == Span():
            concerned.update(store.hits.mark_complete(family))
        store.hits.mark_incomplete(callers, matcher.incomplete)
        return concerned | callers if matcher.incomplete else concerned

    def matcher_at(self, store: Store, family: list[str], start: float, *, whole_history: bool = False) -> Matcher:
        """A matcher whose history holds the calls before `start` that are within a window of it."""
        rules, matcher = self.rules, Matcher(self.rules, self.history_size)
        since = 0 if whole_history else start - self._window
        earlier = (
            call
            for session in store.calls.callers(family, since, start)
            for call in store.calls.last(session, self.history_size, since, start, arguments=rules.reads_arguments)
        )
        for call in sorted(earlier, key=lambda call: (call.at, call.session, call.order)):
            matcher.remember(call)
        for session in family if rules.counts_calls else []:
            matcher.counts[session] = store.calls.counts(session, start)
        return matcher

    @property
    def _window(self) -> float:
        """The longest window of any rule, with a second's margin for rounding."""
        return self.rules.longest_window + 1
