"""Tests of one value: names, patterns, comparisons."""

import operator
import re
from collections.abc import Callable
from typing import Any

import regex

from viewer.rules.document import Item
from viewer.rules.suggestions import suggestion

Predicate = Callable[[Any], bool]
Warn = Callable[[Item, str], None]

PATTERN_SECONDS = 0.25
PATTERN_CHARS = 5_000
COMPARISONS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
OPERATORS = ("regex", "eq", "contains", "not_regex", "not_eq", "not_contains", *COMPARISONS)

_LITERAL = re.compile(r"[\w:/ -]*")
_GLOB = re.compile(r"(?<!\\)[\w:/-]\*")
# Finds counted repeats such as {1000}. `regex` unrolls them when it compiles, so large counts exhaust memory.
_REPEAT = re.compile(r"(\)?)\{0*(\d{1,10})")
# Whitespace and comments, which a verbose pattern may put between a group and its repeat count.
_LAYOUT = re.compile(r"\s+|(?<![\\?])#.*")
_CHOICE = re.compile(r"[*+?{(]")
_GROUP_REPEATED = re.compile(r"\)\s*[*+{]|\(\?|\{\D")
_MAX_REPEATS = 100_000
_SHORT_CHARS = 256


class PatternTimeout(Exception):
    """A pattern ran past its time limit. The message names the pattern."""


def pattern(item: Item, what: str, *, whole: bool = False) -> Predicate:
    source = item.text(what)
    if len(source) > PATTERN_CHARS or max(_repeats(source), _repeats(_LAYOUT.sub("", source))) > _MAX_REPEATS:
        item.fail(f"the pattern for {what} is too large")
    try:
        compiled = regex.compile(source)
    except Exception as error:
        # Besides its own error, the library raises KeyError, ValueError and others for a bad pattern.
        hint = "; patterns are regular expressions, so write .* for any text" if source.startswith("*") else ""
        item.fail(f"the pattern {source!r} for {what} is not valid: {error}{hint}")
    find = compiled.fullmatch if whole else compiled.search
    simple = len(source) <= _SHORT_CHARS and len(_CHOICE.findall(source)) <= 2 and not _GROUP_REPEATED.search(source)
    # A cache of results, as the same names, paths and commands recur.
    known: dict[str, bool] = {}

    def matches(value: object) -> bool:
        subject = str(value)
        if simple and len(subject) <= _SHORT_CHARS:
            # A simple pattern on short text cannot backtrack for long, and a timeout would cost more than the search.
            return find(subject) is not None
        if (found := known.get(subject)) is None:
            try:
                found = find(subject, timeout=PATTERN_SECONDS) is not None
            except (TimeoutError, MemoryError):
                raise PatternTimeout(item.note(f"the pattern {source!r} ran for over {PATTERN_SECONDS} s")) from None
            if len(subject) <= _SHORT_CHARS and len(known) < 2_000:
                known[subject] = found
        return found

    return matches


def _repeats(source: str) -> int:
    found = [(bool(grouped), max(1, int(times))) for grouped, times in _REPEAT.findall(source)]
    total = sum(times for grouped, times in found if not grouped) or 1
    for grouped, times in found:
        total *= times if grouped else 1
    return total


def name_test(item: Item, what: str, warn: Warn) -> Predicate:
    """A list holds exact names. One string is a pattern for the whole name."""
    if isinstance(item.value, list):
        for name in item.value:
            if set(name.text(what)) & set("*+?[|\\^$("):
                warn(name, f"a list holds exact names, so {name.value!r} is not read as a pattern")
        return {name.text(what) for name in item.value}.__contains__
    source = item.text(what)
    if _LITERAL.fullmatch(source):
        return source.__eq__
    test = pattern(item, what, whole=True)
    if _GLOB.search(source):
        warn(item, f"in {source!r}, * repeats the character before it; write .* for any text")
    if "|" in re.sub(r"\(.*\)|\[.*?\]", "", source):
        warn(item, f"{source!r} matches whole names here; PolicyShield also matches longer ones, so write ({source})")
    elif what == "tool" and not set(source) & set("*.+?[|"):
        warn(item, f"{source!r} is a pattern here; PolicyShield takes it for a literal name")
    return test


def value_test(item: Item, what: str, warn: Warn) -> Predicate:
    """A scalar is a pattern to search for. In a mapping of operators, all must hold."""
    if not isinstance(item.value, dict):
        return pattern(item, what)
    entries = item.value
    if "predicate" in entries:
        item.mapping(what, ("predicate", "value"))
        name = entries["predicate"].choice("predicate", OPERATORS)
        if name not in ("regex", "eq", "contains", "not_contains"):
            warn(item, f"PolicyShield does not know the predicate {name} and takes its value for a pattern")
        return _operator(name, entries.get("value") or item.fail(f"the predicate for {what} needs a value"), what)
    if not entries:
        item.fail(f"the condition on {what} is empty")
    if len(entries) > 1:
        warn(item, f"all the conditions on {what} must hold here; PolicyShield uses only one of them")
    tests = [_entry(name, inner, what, warn) for name, inner in entries.items()]
    return tests[0] if len(tests) == 1 else lambda value: all(test(value) for test in tests)


def _entry(name: str, item: Item, what: str, warn: Warn) -> Predicate:
    if name in OPERATORS:
        if name not in ("regex", "eq", "contains"):
            warn(item, f"{name} does what it says here; PolicyShield searches for its value as a pattern")
        return _operator(name, item, what)
    hint = suggestion(name, OPERATORS)
    if not what.startswith("argument") or "did you mean" in hint:
        item.fail(f"unknown operator {name!r} for {what}{hint}")
    warn(item, f"{name!r} is no operator, so it is read as a key inside {what}; PolicyShield searches the whole value")
    inner = value_test(item, f"{what}.{name}", warn)
    return lambda value: isinstance(value, dict) and value.get(name) is not None and inner(value[name])


def _operator(name: str, item: Item, what: str) -> Predicate:
    if name.startswith("not_"):
        test = _operator(name.removeprefix("not_"), item, what)
        return lambda value: not test(value)
    if name == "regex":
        return pattern(item, what)
    wanted = item.text(what)
    if name == "eq":
        return lambda value: str(value) == wanted
    if name == "contains":
        return lambda value: wanted in str(value)
    if (limit := _number(wanted)) is None:
        item.fail(f"{name} needs a number, not {wanted!r}")
    compare = COMPARISONS[name]
    return lambda value: (number := _number(value)) is not None and compare(number, limit)


def _number(value: object) -> float | None:
    try:
        return float(str(value))
    except ValueError:
        return None
