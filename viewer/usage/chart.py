"""The geometry of the chart by day."""

import math
from collections import defaultdict
from datetime import date, timedelta
from typing import NamedTuple

from viewer.model.cost import Cost
from viewer.usage.report import Row

MAX_BARS = 100
# A shorter span is padded, so that one day does not fill the chart.
_MIN_DAYS = 7


class Bar(NamedTuple):
    first: date
    last: date
    cost: Cost
    # In percent of the chart's width and of the highest bar.
    x: float
    height: float


class Chart(NamedTuple):
    bars: list[Bar]
    first: date
    last: date
    days_per_bar: int
    width: float
    # Heights stand for tokens if nothing has a price.
    in_dollars: bool

    @property
    def highest(self) -> Bar:
        return max(self.bars, key=lambda bar: bar.height)


def chart_of(days: list[Row]) -> Chart | None:
    """Days with no requests keep their place. Over a long span, a bar covers whole weeks."""
    if not days:
        return None
    costs = {date.fromisoformat(row.label): row.cost for row in days}
    last = max(costs)
    first = min(*costs, last - timedelta(days=_MIN_DAYS - 1))
    span = (last - first).days + 1
    step = 1 if span <= MAX_BARS else 7 * math.ceil(span / 7 / MAX_BARS)
    slots = defaultdict[int, Cost](Cost)
    for day, cost in costs.items():
        slots[(day - first).days // step].add(cost)
    in_dollars, width = any(cost.dollars for cost in slots.values()), 100 / math.ceil(span / step)
    sizes = {
        slot: (cost.dollars or 0) if in_dollars else cost.tokens.context + cost.tokens.output
        for slot, cost in slots.items()
    }
    top, bars = max(sizes.values()) or 1, []
    for slot, cost in sorted(slots.items()):
        start = first + timedelta(days=slot * step)
        end = start + timedelta(days=min(step - 1, (last - start).days))
        bars.append(Bar(start, end, cost, slot * width, 100 * sizes[slot] / top))
    return Chart(bars, first, last, step, width, in_dollars)
