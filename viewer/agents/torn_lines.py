"""Finding the whole record at the end of a line that starts with half of another, as a crash leaves it."""

import json
import re

# Reading backwards: all up to the next brace outside a string. Only an escaped quote has a backslash before it.
_NEXT_BRACE = re.compile(rb'(?:[^"{}]++|"(?:[^"]++|"(?=\\))*+")*+([{}])')
_FIRST_KEY = re.compile(rb'\{\s*("[^"]*")')
_TIME_KEYS = {"timestamp", "ts"}


def last_object_start(line: bytes) -> int | None:
    """The offset of the brace that matches the line's last byte, if something unfinished comes before it."""
    # After a power cut, the lost part of a file may read as zeros.
    if not (line.startswith((b"{", b"\0")) and line.endswith(b"}")):
        return None
    backwards, position, depth = line[::-1], 0, 0
    while found := _NEXT_BRACE.match(backwards, position):
        position, depth = found.end(), depth + (1 if found[1] == b"}" else -1)
        if not depth:
            return len(line) - position or None
    return None


def is_separate_record(half: bytes, whole: bytes, record: dict[str, object]) -> bool:
    """Whether `whole`, parsed as `record`, is a record of its own and not the last value in `half`.

    If it could be either, it counts as a record only if it has a time and begins with the same key as `half`.
    """
    if not record or not _expects_a_value(half):
        return bool(record)
    first, second = _FIRST_KEY.match(half), _FIRST_KEY.match(whole)
    return bool(first and second and first[1] == second[1] and _TIME_KEYS & record.keys())


def _expects_a_value(half: bytes) -> bool:
    completed = half.decode(errors="replace") + "null"
    try:
        json.loads(completed, strict=False)
    except json.JSONDecodeError as error:
        return error.pos == len(completed)
    except (ValueError, RecursionError):
        pass
    return True
