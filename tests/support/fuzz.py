"""Hypothesis settings, and strategies that damage a valid input. Set FUZZ_ROUNDS above 10 for a longer run."""

import json
import math
import os
from contextlib import suppress
from functools import partial

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "10"))


def examples(per_round):
    """Every run tries the same examples. A test's fixtures are made once, and shared by all its examples."""
    return settings(
        max_examples=ROUNDS * per_round,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
    )


def _nested(depth):
    return {"in": _nested(depth - 1)} if depth else []


ODD_VALUES = [
    *(None, True, False, [], {}, [None], [[]], [{}], {"": None}, ["a", 1], _nested(190), _nested(220)),
    *(0, -1, 1.5, 2**48 - 1, 2**63, -(2**64), 10**400, 1e308, math.nan, math.inf),
    *("", " ", "\0", "a\0b", "\ud800", "../..", "{", "²", "x" * 20_000, "<script>", "\x1b[31m", '{"a": NaN}'),
    *("0001-01-01T00:00:00+23:59", "1971-01-01", "9998-12-31T23:59:59.999999Z", "9999-12-31T23:59:59-23:59"),
]
ODD_BYTES = [b"\n", b"\r", b"\0", b"\xff", b"\xef\xbb\xbf", b'"', b"\\", b"\\ud800", b"{", b"}", b"[", b"e999", b"-"]


def lines_of(pieces, most):
    """Text joined from up to `most` of the pieces, with or without spaces between them."""
    words = st.tuples(st.sampled_from(pieces), st.sampled_from([" ", ""])).map("".join)
    return st.integers(1, most).flatmap(lambda least: st.lists(words, min_size=least, max_size=most)).map("".join)


def _copy(value):
    return json.loads(json.dumps(value))


def _slots(value, depth=8):
    if isinstance(value, dict | list) and depth:
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _slots(value[key], depth - 1)


def _edit_values(original, odd, edits):
    slots = list(_slots(value := _copy(original)))
    for target, action, choice in edits:
        holder, key = slots[target]
        # An earlier edit may have deleted the slot.
        with suppress(LookupError):
            if action == "delete":
                del holder[key]
            elif action == "odd":
                holder[key] = _copy(odd[choice % len(odd)])
            else:
                sources = [slot for slot in slots if action == "copy any" or slot[1] == key]
                other, other_key = sources[choice % len(sources)]
                holder[key] = _copy(other[other_key])
    return value


def with_mutated_values(value, odd=ODD_VALUES):
    """Copies of a JSON value with parts deleted, made odd, or copied from elsewhere in it, which makes ids collide."""
    if not (count := len(list(_slots(value)))):
        return st.just(value)
    actions = st.sampled_from(["odd", "odd", "odd", "delete", "copy same key", "copy any"])
    edit = st.tuples(st.integers(0, count - 1), actions, st.integers(0, max(count, len(odd))))
    return st.lists(edit, min_size=1, max_size=30).map(partial(_edit_values, value, odd))


def _edit_bytes(data, edits):
    for at, removed, inserted in edits:
        data = data[:at] + inserted + data[at + removed :]
    return data


def with_mutated_bytes(data, odd=ODD_BYTES):
    places = st.integers(0, len(data))
    inserted = st.binary(max_size=1) | st.sampled_from(odd) | places.map(lambda start: data[start : start + 30])
    edit = st.tuples(places, st.sampled_from([0, 1, 20]), inserted)
    return st.lists(edit, min_size=1, max_size=10).map(partial(_edit_bytes, data))


@st.composite
def mutated_logs(draw, data):
    """The log with records moved or repeated, values mutated, and sometimes bytes too."""
    records = []
    for line in data.split(b"\n"):
        with suppress(ValueError):
            records.append(json.loads(line))
    if len(records) > 1:
        moves = st.tuples(st.integers(0, len(records) - 1), st.integers(1, len(records)), st.booleans())
        for source, target, repeat in draw(st.lists(moves, max_size=5)):
            records.insert(target, records[source] if repeat else records.pop(source))
    data = "".join(f"{json.dumps(record)}\n" for record in draw(with_mutated_values(records))).encode()
    return draw(with_mutated_bytes(data)) + b"\n" if draw(st.integers(0, 3)) == 3 else data
