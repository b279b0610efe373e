"""Finding secrets in a text. It is best effort: a value with no telling name, place or format is not found.

Few lines can hold a secret. Rust's regex engine, which pydantic-core exposes, picks them out, so the slower
patterns see only those. Every repeat in them is bounded or cannot backtrack, which keeps the time linear.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cache
from itertools import accumulate
from typing import NamedTuple

from pydantic_core import SchemaValidator

from viewer.secrets import formats, values
from viewer.secrets.assignments import assigned
from viewer.secrets.names import KEY_KINDS, PASS_KINDS, holds

PRIVATE_KEY = "private key"

_TELLING = (
    rf"(?:(?i:pass(?:word|wd|phrase|code)|secret|pwd|token|credentials?|(?:{'|'.join(KEY_KINDS)})[_.-]?key)"
    r"(?:[_.A-Z0-9-][\w.-]*)?|(?i:[_.-](?:pass|pw|key|salt|auth|pat)|\bauth|[?&]key"
    rf"|(?:{'|'.join(PASS_KINDS)})pass)"
    r"|[a-z](?:Pass|Key)|\b(?:KEY|PASS|SALT))"
)
_NAME_TRIGGER = (
    rf"""{_TELLING}[\\"'`\]*]*[ \t]*(?::=|=>|\?=|[=:>])\**[ \t]*\S\S\S|[A-Z]["']?=["']?[\w+-]{{24}}"""
    rf"""|(?:(?:^|\W)-|(?:set|setx|ENV|setenv|#define) (?:-\w+ )?)[\w./:-]*{_TELLING} \S\S\S"""
    rf"""|\( ?["'][\w.]*{_TELLING}["'],|{_TELLING}(?:\(| \|\| | \?\? )["']|(?:store|key)Password \S"""
)
_ABOVE_TRIGGER = rf"""{_TELLING}(?:["']?,?\s+(?:\d+[\t→] *)?"?(?i:value)"?[:=]|: [|>]|" \{{)"""
# An escape can hide the start of a word, or split a name from its value.
_ESCAPE_TRIGGER = rf"""\\u001b|\\[nrt](?:{"|".join(map(re.escape, formats.VENDOR_OF))}|eyJ)|PRIVATE KEY"""
_FORMAT_TRIGGER = "|".join(one.trigger for one in formats.FORMATS)
_FORMATTED_TRIGGER = "|".join([_ESCAPE_TRIGGER, *(one.trigger for one in formats.FORMATS if one.formatted)])
# Joined with the formats too, it would outgrow the engine's cache of states, and take twice as long as two passes do.
_NAME_OR_ESCAPE_TRIGGER = f"{_NAME_TRIGGER}|{_ABOVE_TRIGGER}|{_ESCAPE_TRIGGER}"
_ESCAPE = r"""\\u001b\[[0-9;]{0,40}[mK]|\\u[0-9a-fA-F]{4}|\\["\\/nrt]|\""""
_UNESCAPED = {'"': "\n", '\\"': '"', "\\\\": "\\", "\\/": "/", "\\n": "\n", "\\r": "\n", "\\t": "\t"}
_NESTED_STRINGS = 3
_KEY_EDGE = r"-----(BEGIN|END) [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
# A plus at the start is left out, since it may be the sign of a diff's line.
_KEY_LINE = r"(?<![A-Za-z0-9+/=\\])(?:\\n)?\+?+([A-Za-z0-9+/=]{16,}+|[A-Za-z0-9+/=]{4,}+(?=\s+(?:\d+\W)?[+-]?-----END))"
_KEY_CHARS = 16_000

_compiled = cache(re.compile)


class Found(NamedTuple):
    start: int
    end: int
    name: str
    formatted: bool = False


def may_hold_one(text: str) -> bool:
    probe = _probe(text)
    return _matcher(_NAME_OR_ESCAPE_TRIGGER)(probe) or _matcher(_FORMAT_TRIGGER)(probe)


def secrets_in(text: str, depth: int = 0) -> list[Found]:
    """In no order, and they may overlap."""
    if not may_hold_one(text):
        return []
    found = list(_private_keys(text)) if "PRIVATE KEY" in text else []
    if _matcher(_ABOVE_TRIGGER)(_probe(text)):
        found += [one for pattern in formats.NAMED_ABOVE for one in _named(pattern, text)]
    for at, line in _candidate_lines(text, 0):
        in_line = _in_line(line.rstrip("\r"), depth, alone=len(line) == len(text))
        found += [Found(at + start, at + end, name, formatted) for start, end, name, formatted in in_line]
    return found


def may_hold_a_formatted_one(text: str) -> bool:
    return _matcher(_FORMATTED_TRIGGER)(_probe(text))


def is_secret_value(name: str, value: str) -> bool:
    """For a value that comes apart from its name, such as an argument of a call."""
    kind = holds(name) if len(name) <= 80 and len(value) <= _KEY_CHARS else None
    return kind is not None and "\n" not in value and values.is_quoted_secret(value, name, kind)


def _probe(text: str) -> str | bytes:
    """The text as a trigger takes it, which refuses a lone surrogate."""
    return text if text.isascii() else text.encode(errors="replace")


def _candidate_lines(text: str, at: int) -> Iterator[tuple[int, str]]:
    """Each line that may hold a secret, with its offset, in a text that may. It is halved until they are left."""
    middle = len(text) // 2
    if (cut := text.find("\n", middle)) < 0 and (cut := text.rfind("\n", 0, middle)) < 0:
        yield at, text
        return
    for start, half in ((at, text[:cut]), (at + cut + 1, text[cut + 1 :])):
        if may_hold_one(half):
            yield from _candidate_lines(half, start)


def _in_line(line: str, depth: int, *, alone: bool) -> Iterator[Found]:
    probe = _probe(line)
    escaped = '"' in line and bool(_compiled(r'\\[nrt"u]').search(line))
    if _matcher(_NAME_TRIGGER)(probe):
        yield from (Found(*one) for one in assigned(line, escaped=escaped, alone=alone))
        yield from (one for pattern in formats.NAMED for one in _named(pattern, line))
    for name, trigger, pattern, formatted in formats.FORMATS if _matcher(_FORMAT_TRIGGER)(probe) else ():
        for match in _compiled(pattern).finditer(line) if _matcher(trigger)(probe) else ():
            start, end = _span(match, escaped=escaped)
            if values.is_literal(value := line[start:end]) or (formatted and "xxxxxx" not in value.lower()):
                yield Found(start, end, name or _vendor(value), formatted)
    if escaped and depth < _NESTED_STRINGS:
        yield from _in_strings(line, depth)


def _span(match: re.Match[str], *, escaped: bool) -> tuple[int, int]:
    start, end = match.span(match.lastindex or 0)
    escape = match.string.find("\\", start, end) if escaped else -1
    return start, end if escape < 0 else escape


def _vendor(value: str) -> str:
    return next(vendor for prefix, vendor in formats.VENDOR_OF.items() if value.startswith(prefix))


def _named(pattern: str, text: str) -> Iterator[Found]:
    at, search = 0, _compiled(pattern, re.MULTILINE).search
    while match := search(text, at):
        name, at = match["name"], match.end("name")
        start, end = _span(match, escaped="\\n" in match[0])
        value, is_quoted = text[start:end], text[start - 1] in "\"'>"
        # A plain word after an option is more often prose about that option than its value.
        if is_secret_value(name, value) and (is_quoted or not values.is_common_word(value.rstrip(",.:)"))):
            yield Found(start, end, name)


def _in_strings(line: str, depth: int) -> Iterator[Found]:
    """Decodes the line's JSON strings, each onto lines of its own, and maps what is found there back to the line."""
    pieces = _compiled(f"({_ESCAPE})").split(line)
    decoded = pieces.copy()
    decoded[1::2] = [_UNESCAPED.get(one) or (chr(int(one[2:], 16)) if len(one) == 6 else "") for one in pieces[1::2]]
    if not (found := secrets_in("".join(decoded), depth + 1)):
        return
    ends = [0, *accumulate(map(len, decoded))]
    shifts = [0, *accumulate(len(raw) - len(text) for raw, text in zip(pieces, decoded, strict=True))]
    for one in found:
        start, end = (at + shifts[bisect_right(ends, at) - 1] for at in (one.start, one.end))
        yield one._replace(start=start, end=end)


def _private_keys(text: str) -> Iterator[Found]:
    """Each line of a key. A cut text may lack the key's first line or its last."""
    edges = list(_compiled(_KEY_EDGE).finditer(text))
    for edge, following in zip(edges, [*edges[1:], None], strict=True) if edges else ():
        if edge[1] == "BEGIN":
            start, end = edge.end(), min(following.end() if following else len(text), edge.end() + _KEY_CHARS)
        elif edge is edges[0]:
            start, end = max(0, edge.start() - _KEY_CHARS), edge.end()
        else:
            continue
        is_whole = edge[1] == "BEGIN" and following is not None and following[1] == "END"
        for line in _compiled(_KEY_LINE).finditer(text, start, end):
            if is_whole or values.is_random(line[1]) or line.start() - start < 20:
                yield Found(*line.span(1), PRIVATE_KEY, True)


@cache
def _matcher(pattern: str) -> Callable[[str | bytes], bool]:
    # Classes and word boundaries are made ASCII, since the Unicode ones are slow to compile and to run.
    for unicode, plain in (("\\w", "[:word:]"), ("\\d", "[:digit:]"), ("\\s", "[:space:]"), ("\\S", "[:^space:]")):
        pattern = pattern.replace(unicode, f"[{plain}]")
    pattern = pattern.replace("\\W", "[[:^word:]]").replace("\\b", "(?-u:\\b)").replace("(?i:", "(?i-u:")
    return SchemaValidator({"type": "str", "pattern": f"(?mR){pattern}"}).isinstance_python
