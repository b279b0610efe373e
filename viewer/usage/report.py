"""Tokens and cost over the ledger, by day, project, model, agent, machine or session."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from typing import NamedTuple

from msgspec import json

from viewer.agents.registry import ADAPTERS
from viewer.model.cost import Cost
from viewer.model.sessions import Location
from viewer.model.spending import LoggedCost
from viewer.projects.labels import Project, projects_of
from viewer.queries.cost import shared_rate, total_of
from viewer.queries.prices import Prices, rates_at
from viewer.store.usage import DAY_S, PRICE_STEPS
from viewer.store.usage_sums import Selection, Sums

_LOGGED_COSTS = json.Decoder(dict[str, LoggedCost])
_NO_KEY = {"project": "No project", "model": "Not named", "machine": "This machine"}


class Row(NamedTuple):
    # None for this machine, and for requests with no project or model.
    key: str | None
    label: str
    cost: Cost


class Report:
    """The selected requests, priced. Without a zone, days are this machine's."""

    def __init__(
        self,
        sums: Sums,
        selection: Selection,
        prices: Prices,
        zone: tzinfo | None = None,
        *,
        each_request: bool = False,
    ) -> None:
        self.sums = sums
        keys = sums.select(selection, each_request=each_request)
        found = {key: rates_at(key.model, key.tier, key.day, _size_in(key.bracket), prices) for key in keys}
        shares = [
            (family.id, family.model, shared_rate(logged, 0 if family.is_fork else family.weight))
            for family in sums.families(list({key.model for key, rates in found.items() if not rates}))
            if (logged := _LOGGED_COSTS.decode(family.logged_costs).get(family.model))
        ]
        days = _day_starts({key.day for key in keys}, zone)
        sums.price({key: rates for key, rates in found.items() if rates}, shares, days)

    def total(self) -> Cost:
        return total_of(self.sums.by("model").values())

    def rows(self, by: str, limit: int = -1) -> list[Row]:
        """Days are in order. Otherwise the dearest comes first. The limit applies only to sessions."""
        costs = self.sums.by(by, limit if by == "session" else -1)
        if by == "day":
            return [Row(day, day, cost) for day, cost in sorted(costs.items())]
        if by == "project":
            # Projects of different machines that the filter takes for one are one row.
            projects, merged = recorded_projects(self.sums), defaultdict[str | None, Cost](Cost)
            for location, cost in costs.items():
                merged[projects[location].value if location in projects else None].add(cost)
            costs, labels = merged, {project.value: project.label for project in projects.values()}
        elif by == "session":
            labels = self.sums.titles(list(costs))
        else:
            labels = {name: adapter.label for name, adapter in ADAPTERS.items() if by == "agent"}
        rows = [Row(key, labels.get(key) or key or _NO_KEY[by], cost) for key, cost in costs.items()]
        return sorted(rows, key=lambda row: (-(row.cost.dollars or 0), -row.cost.tokens.context, row.key or ""))


def recorded_projects(sums: Sums) -> dict[str, Project]:
    """By location. They are worked out from all recorded sessions, so a deleted log stays in its project."""
    return _projects_at(frozenset(sums.locations()))


@lru_cache(maxsize=1)
def _projects_at(stored: frozenset[str]) -> dict[str, Project]:
    locations = {}
    for text in stored:
        folder, in_repository, remote, machine = json.decode(text)
        if folder:
            locations[text] = Location(folder, bool(in_repository), remote, machine or "")
    projects = projects_of(set(locations.values()))
    return {text: projects[location] for text, location in locations.items()}


def start_of(day: date, zone: tzinfo | None) -> float:
    return datetime.combine(day, time(), zone).timestamp()


def _day_starts(utc_days: Iterable[int], zone: tzinfo | None) -> dict[float, str]:
    """Of the zone's days that overlap these."""
    dates = {datetime.fromtimestamp(day * DAY_S, UTC).date() for day in utc_days}
    near = {day + timedelta(days=shift) for day in dates for shift in (-1, 0, 1)}
    return {start_of(day, zone): day.isoformat() for day in near}


def _size_in(bracket: int) -> int:
    return PRICE_STEPS[bracket - 1] + 1 if bracket else 0
