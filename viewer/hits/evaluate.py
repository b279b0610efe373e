"""Keeping the stored hits equal to what the rules find in the stored calls."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from viewer.model.calls import Call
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
        moves = []
        for call in self.calls_in(store, family, span):
            hits += [(call, rank, match.hit()) for rank, match in enumerate(matcher.hits(call))]
            moves += [call] if matcher.remember(call) else []
            callers.add(call.session)
        moved = store.secrets.replace_moves(family, span, moves)
        if span.until < math.inf and any(at <= changed.until for at in moved):
            # So does a call that moves a secret.
            return self.update_hits(store, family, Span(changed.since))
        concerned = store.hits.replace(family, span, hits)
        if span == Span():
            concerned.update(store.hits.mark_complete(family))
        store.hits.mark_incomplete(callers, matcher.incomplete)
        return concerned | callers if matcher.incomplete else concerned

    def calls_in(self, store: Store, family: list[str], span: Span) -> Iterator[Call]:
        """With their arguments, if a rule tests those or they may carry a secret."""
        return store.calls.between(family, *span, arguments=self.rules.reads_arguments or store.secrets.any(family))

    def matcher_at(self, store: Store, family: list[str], start: float, *, whole_history: bool = False) -> Matcher:
        """A matcher whose history holds the calls before `start` that are within a window of it."""
        rules, matcher = self.rules, Matcher(self.rules, self.history_size)
        since = 0 if whole_history else start - self._window
        for call in self.calls_before(store, family, since, start, self.history_size):
            matcher.remember(call)
        for session in family if rules.counts_calls else []:
            matcher.counts[session] = store.calls.counts(session, start)
        return matcher

    def calls_before(self, store: Store, family: list[str], since: float, before: float, most: int) -> list[Call]:
        """Each session's `most` latest calls between two times, and older ones that moved a secret; oldest first."""
        latest = [
            call
            for session in store.calls.callers(family, since, before)
            for call in store.calls.last(session, most, since, before, arguments=self.rules.reads_arguments)
        ]
        calls = {
            (call.at, call.session, call.order): call for call in latest + store.calls.secret_moves(family, before)
        }
        return [calls[key] for key in sorted(calls)]

    @property
    def _window(self) -> float:
        """The longest window of any rule, with a second's margin for rounding."""
        return self.rules.longest_window + 1
