"""The geometry of the timeline. The horizontal axis is time, with long pauses shortened."""

from bisect import bisect_right
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from heapq import nlargest
from typing import NamedTuple

from viewer.queries.sub_agents import Trouble
from viewer.store.outline import Step
from viewer.store.store import Store

COLUMNS = 240
# Each lane with the noun for what it holds.
LANES = {
    **{"prompts": "prompt", "tools": "tool call", "agents": "sub-agent"},
    **{"failures": "failure", "hits": "hit", "gaps": "gap"},
}
# The width of the interval between two blocks is clamped to this range, so simultaneous blocks get room too.
SHORTEST_STEP_S, LONGEST_STEP_S = 0.05, 30.0
PAUSE_S = 300
MARKED_PAUSES = 20


@dataclass
class Mark:
    """The blocks of one lane in one column. It links to the first of them."""

    column: int
    block: str
    time: datetime | None
    count: int = 0
    width: int = 1


class Pause(NamedTuple):
    seconds: float
    column: int


class Timeline(NamedTuple):
    lanes: dict[str, list[Mark]]
    pauses: list[Pause]
    # For each column, the order of the first block in it or after it.
    orders: list[int]
    start: datetime | None
    end: datetime | None


def orders_with_hits(store: Store, session: str) -> set[int]:
    """A sub-agent's hit is marked at the call that started it."""
    orders = set(store.hits.orders(session))
    for child in store.sessions.children(session):
        call = store.blocks.get(session, child.parent_block or "")
        if call and any(map(store.hits.orders, store.sessions.with_descendants(child.id))):
            orders.add(call.order)
    return orders


def timeline_of(steps: list[Step], hit_orders: Collection[int], below: Trouble) -> Timeline:
    times, positions = _positions(steps)
    scale = (COLUMNS - 1) / (positions[-1] or 1) if steps else 0
    columns = [int(position * scale) for position in positions]
    lanes: dict[str, dict[int, Mark]] = {lane: {} for lane in LANES}
    orders: list[int] = []
    for index, (step, column) in enumerate(zip(steps, columns, strict=True)):
        orders += [step.order] * (column + 1 - len(orders))
        for lane, count in _lanes_of(step, hit_orders, below):
            mark = lanes[lane].get(column) or lanes[lane].setdefault(column, Mark(column, step.id, _time(step.at)))
            mark.count += count
            if lane == "agents" and step.seconds:
                last = bisect_right(times, times[index] + step.seconds)
                mark.width = max(mark.width, columns[min(last, len(steps) - 1)] - column)
    waits = (Pause(times[i] - times[i - 1], (columns[i] + columns[i - 1] + 1) // 2) for i in range(1, len(steps)))
    pauses = nlargest(MARKED_PAUSES, (pause for pause in waits if pause.seconds >= PAUSE_S))
    known = [step.at for step in steps if step.at]
    marks = {lane: list(found.values()) for lane, found in lanes.items()}
    return Timeline(marks, pauses, orders, _time(min(known, default=None)), _time(max(known, default=None)))


def _positions(steps: list[Step]) -> tuple[list[float], list[float]]:
    """For each block, the seconds since the start, with and without the pauses. A log's clock may run backwards."""
    times, positions = [], []
    elapsed, position, last = 0.0, -SHORTEST_STEP_S, None
    for step in steps:
        wait = step.at - last if step.at and last and step.at > last else 0.0
        last, elapsed = step.at or last, elapsed + wait
        position += LONGEST_STEP_S if wait > LONGEST_STEP_S else wait if wait > SHORTEST_STEP_S else SHORTEST_STEP_S
        times.append(elapsed)
        positions.append(position)
    return times, positions


def _lanes_of(step: Step, hit_orders: Collection[int], below: Trouble) -> list[tuple[str, int]]:
    """The lanes that a block adds to, and how much. A sub-agent's trouble counts at the call that started it."""
    if step.type == "tool_call":
        lanes = [] if " plumbing " in step.facets else [("agents" if " agent " in step.facets else "tools", 1)]
    else:
        lanes = [("prompts", 1)] if step.type == "user" else [("gaps", 1)] if step.type == "gap" else []
    if " failures " in step.facets:
        lanes.append(("failures", 1))
    if step.order in hit_orders:
        lanes.append(("hits", 1))
    if step.order in below.failures:
        lanes.append(("failures", below.failures[step.order]))
    if step.order in below.gaps:
        lanes.append(("gaps", below.gaps[step.order]))
    return lanes


def _time(at: float | None) -> datetime | None:
    return datetime.fromtimestamp(at, UTC) if at else None
