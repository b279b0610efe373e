"""Parsing JSON records, and reading their values safely when a log gives the wrong type."""

import codecs
import json
import math
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

from pydantic_core import from_json

from viewer.agents.torn_lines import is_separate_record, last_object_start
from viewer.follow.tail import Overlong, Tail
from viewer.limits import LINE_BYTES
from viewer.model.blocks import Place
from viewer.model.sessions import Skipped

Json = dict[str, Any]

_DECODER = json.JSONDecoder(strict=False)
_BRACE = ord("{")
_SURROGATE = re.compile("[\ud800-\udfff]")
_WHOLE_NUMBER = re.compile(r"-?[0-9]{1,14}")
_TOO_DEEP = "the record is nested more than 200 levels deep"
_TORN = "a record breaks off, as after a crash; the whole record that follows it on this line was read"


class Record(NamedTuple):
    data: Json
    place: Place


def records_of(tail: Tail, file: int = 0) -> Iterator[Record | Skipped]:
    """The tail's position is past each item by the time it is yielded, so a checkpoint can follow any of them."""
    for line in tail.lines():
        if isinstance(line, Overlong):
            message = f"the line is longer than the limit of {LINE_BYTES // 2**20} MB"
            yield Skipped(Place(file, line.line, line.offset, 0), message=message)
        elif data := _plain(line):
            place = Place(file, tail.line, tail.offset, len(line) - 1)
            tail.advance(line)
            yield Record(data, place)
        else:
            yield from _records_in(line, tail, file)


def _plain(line: bytes) -> Json | None:
    """The fast path for a line that holds exactly one valid record."""
    try:
        return from_json(line, cache_strings="keys") if line[0] == _BRACE and line.endswith(b"}\n") else None
    except ValueError:
        return None


def _records_in(line: bytes, tail: Tail, file: int) -> Iterator[Record | Skipped]:
    """A line usually holds one record, but a lost newline joins two, and the last may be half written."""
    rest, ended, number = line, line.endswith(b"\n"), tail.line
    while body := rest.lstrip().removeprefix(codecs.BOM_UTF8).lstrip():
        lead, offset = len(rest) - len(body), tail.offset
        try:
            data, length = first_object(body.rstrip())
        except ValueError as error:
            # Until the line has ended, it may still become one valid record.
            if not ended:
                return
            half = broken_start(body.rstrip())
            used, message = (lead + half, _TORN) if half else (len(rest), str(error))
            tail.advance(rest[:used])
            rest = rest[used:]
            yield Skipped(Place(file, number, offset + lead, half or len(body.rstrip())), message=message)
            continue
        used = lead + length if body[length:].strip() else len(rest)
        tail.advance(rest[:used])
        rest = rest[used:]
        yield Record(data, Place(file, number, offset + lead, length))
    if ended:
        tail.advance(rest)


def broken_start(line: bytes) -> int:
    """The length of the broken part of an invalid line that ends in a whole record. 0 for any other invalid line."""
    if not (start := last_object_start(line)):
        return 0
    try:
        record, _ = first_object(line[start:])
    except ValueError:
        return 0
    return start if is_separate_record(line[:start], line[start:], record) else 0


def document_of(tail: Tail) -> Record | None:
    """A whole file as one record, or None if it is incomplete. Its place is constant, as its bytes keep moving."""
    tail.seek(0)
    try:
        data, _ = first_object(tail.read(LINE_BYTES).removeprefix(codecs.BOM_UTF8).strip())
    except ValueError:
        return None
    return Record(data, Place(0, 1, 0, 0))


def first_object(data: bytes) -> tuple[Json, int]:
    """The JSON object that `data` starts with, and its length in bytes."""
    try:
        value, length = from_json(data), len(data)
    except ValueError:
        value, length = _repaired(data)
    if not isinstance(value, dict):
        raise ValueError("the line is JSON, but not an object")
    return value, length


def _repaired(data: bytes) -> tuple[Any, int]:
    """Invalid bytes and lone surrogates, which real logs hold, become U+FFFD."""
    source = data.decode(errors="surrogateescape")
    try:
        value, end = _DECODER.raw_decode(source)
        clean = _SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False))
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON ({error.msg.removesuffix(' at')} at column {error.pos + 1})") from None
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    try:
        return from_json(clean), len(source[:end].encode(errors="surrogateescape"))
    except ValueError:
        raise ValueError(_TOO_DEEP) from None


def embedded(value: object) -> Json:
    """An object that a log may hold either as it is or as JSON inside a string."""
    if not isinstance(value, str):
        return mapping(value)
    try:
        return first_object(value.strip().encode())[0]
    except ValueError:
        return {}


def canonical(value: object) -> str:
    """The same text for the same value, whatever the order of its keys."""
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def finite(value: Any) -> Any:
    """The value as it will come back from the store, whose JSON has null for NaN and infinity."""
    if isinstance(value, dict):
        return {key: item if type(item) is str else finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def text(value: object) -> str:
    return value if isinstance(value, str) else ""


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def sequence(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def mappings(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def integer(value: object) -> int | None:
    if isinstance(value, str) and _WHOLE_NUMBER.fullmatch(value):
        return int(value)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return int(value) if abs(value) < 2**48 and math.isfinite(value) else None


def count(value: object) -> int:
    if type(value) is int and 0 <= value < 2**48:
        return value
    return 0 if value is None else max(0, integer(value) or 0)


def amount(value: object) -> float | None:
    """A number above zero, such as a cost. Agents log a cost of zero for a model whose price they do not know."""
    return float(value) if isinstance(value, int | float) and value is not True and 0 < value < 2**48 else None


def moment(value: object) -> datetime | None:
    """An ISO 8601 time. One without a zone is UTC, as agents write it, whatever this machine's zone is."""
    if not isinstance(value, str):
        return None
    try:
        time = datetime.fromisoformat(value.strip().upper())
        if time.tzinfo is not UTC:
            time = time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None
    return time if 1970 < time.year < 9999 else None
