"""PolicyShield's `context` and `session` conditions."""

import operator
import re
from collections import Counter
from collections.abc import Callable
from datetime import datetime

from viewer.model.calls import Call
from viewer.rules.document import Item
from viewer.rules.predicates import COMPARISONS, Warn
from viewer.rules.suggestions import suggestion

CallTest = Callable[[Call], bool]

_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_HOURS = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)\s*[-–]\s*([01]?\d|2[0-4]):([0-5]\d)")


def context_test(key: str, item: Item, warn: Warn) -> CallTest:
    negated = isinstance(item.value, str) and item.value.startswith("!")
    values = [one.text(key) for one in item.each()]
    values = [values[0][1:]] if negated else values
    if key in ("time_of_day", "day_of_week"):
        tests = [_hours(value, item) if key == "time_of_day" else _days(value, item) for value in values]
        return lambda call: (time := call.time) is not None and any(test(time) for test in tests) != negated
    warn(item, f"logs do not record the caller's context, so {key!r} {'always' if negated else 'never'} holds")
    return lambda call: bool(call.context and key in call.context and str(call.context[key]) in values) != negated


def _hours(span: str, item: Item) -> Callable[[datetime], bool]:
    match = _HOURS.fullmatch(span.strip()) or item.fail(f"time_of_day must look like 09:00-17:30, not {span!r}")
    start, end = int(match[1]) * 60 + int(match[2]), int(match[3]) * 60 + int(match[4])
    return lambda time: _between(start, time.hour * 60 + time.minute, end)


def _days(spans: str, item: Item) -> Callable[[datetime], bool]:
    days: set[int] = set()
    for span in spans.split(","):
        ends = [name.strip().lower()[:3] for name in span.split("-")]
        if len(ends) > 2 or not set(ends) <= set(_DAYS):
            item.fail(f"day_of_week must look like Mon-Fri or Sat,Sun, not {spans!r}")
        days |= {day for day in range(7) if _between(_DAYS.index(ends[0]), day, _DAYS.index(ends[-1]))}
    return lambda time: time.weekday() in days


def _between(start: int, value: int, end: int) -> bool:
    return start <= value <= end if start <= end else value >= start or value <= end


def count_test(key: str, item: Item, warn: Warn) -> Callable[[Counter[str]], bool]:
    """Build a test of the session's counts of earlier calls, by tool."""
    if key == "taints":
        warn(item, "logs do not record PolicyShield's taints, so this condition never holds")
        return lambda counts: False
    if key == "tool_counts":
        wanted = {tool: times.number(tool) for tool, times in item.mapping(key).items()}
        return lambda counts: dict(counts) == wanted
    if key != "total_calls" and not key.startswith("tool_count."):
        item.fail(f"unknown key {key!r} in session{suggestion(key, ('total_calls', 'tool_count.TOOL', 'taints'))}")
    known = COMPARISONS | {"eq": operator.eq}
    entries = item.mapping(key, known) if isinstance(item.value, dict) else {"eq": item}
    if not entries:
        warn(item, f"{key} has no value, so it tests nothing")
    limits = [(known[name], limit.number(name)) for name, limit in entries.items()]

    def holds(number: int) -> bool:
        return all(compare(number, limit) for compare, limit in limits)

    if key == "total_calls":
        return lambda counts: holds(counts.total())
    if holds(0):
        warn(item, "a tool that was never called counts as 0 here; in PolicyShield the condition then fails")
    return lambda counts: holds(counts[key.removeprefix("tool_count.")])
