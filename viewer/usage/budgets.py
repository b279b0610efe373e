"""Causes under Needs you for budgets that have just been passed."""

import json
from bisect import bisect_right
from datetime import UTC, date, datetime, timedelta
from itertools import accumulate
from typing import NamedTuple

from viewer.config import Settings
from viewer.queries.cost import total_of
from viewer.render.phrases import dollars
from viewer.status.causes import Cause
from viewer.store.usage_ledger import QUARTER_S
from viewer.store.usage_sums import Selection, Sums
from viewer.usage.report import Report, start_of

# How long a budget needs the user after the request that passed it.
PASSED_IS_RECENT = timedelta(hours=1)


class BudgetCheck(NamedTuple):
    causes: tuple[Cause, ...] = ()
    # Of the last hour's tokens, those that no budget can count.
    unpriced_tokens: int = 0


def today_in(served: Selection) -> Selection:
    """What the daily budget covers. Its day is this machine's."""
    return served._replace(since=start_of(date.today(), None), until=start_of(date.today() + timedelta(days=1), None))


class Budgets:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # By id. Finding the request that passed a budget reads every request before it, so it is done once.
        self._passed: dict[str, Cause] = {}

    def check(self, sums: Sums, served: Selection) -> BudgetCheck:
        settings, passed = self._settings, {}
        # Rounded, so that the ledger's totals are read and not each request.
        an_hour_ago = (datetime.now(UTC) - PASSED_IS_RECENT).timestamp() // QUARTER_S * QUARTER_S
        active = Report(sums, served._replace(since=an_hour_ago), settings.prices).sums.by("session")
        if budget := settings.daily_budget:
            today = today_in(served)
            if (Report(sums, today, settings.prices).total().dollars or 0) > budget:
                passed[f"budget {date.today()} {budget}"] = today, budget, "Today's budget"
        if budget := settings.session_budget:
            totals = Report(sums, served._replace(sessions=list(active)), settings.prices).sums.by("session")
            for session in (session for session, cost in totals.items() if (cost.dollars or 0) > budget):
                passed[f"{session} budget {budget}"] = (
                    served._replace(sessions=[session]),
                    budget,
                    "The session's budget",
                )
        self._passed = {key: self._passed.get(key) or self._cause(sums, key, *one) for key, one in passed.items()}
        return BudgetCheck(tuple(self._passed.values()), total_of(active.values()).unpriced_tokens)

    def _cause(self, sums: Sums, key: str, selection: Selection, budget: float, name: str) -> Cause:
        """It belongs to the session and the time of the request that passed the budget, which a restart finds again."""
        costs = Report(sums, selection, self._settings.prices, each_request=True).sums.by("time")
        requests = sorted((json.loads(when), cost.dollars or 0) for when, cost in costs.items())
        running = list(accumulate(amount for _, amount in requests))
        (at, session), _ = requests[min(bisect_right(running, budget), len(requests) - 1)]
        text = f"{name} of {dollars(budget)} is passed"
        return Cause(key, "budget", text, session, None, datetime.fromtimestamp(at, UTC))
