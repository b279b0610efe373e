"""The part of a call that a rule matched, for a hit to show."""

import re
from collections.abc import Callable
from dataclasses import replace

from viewer.model.blocks import INLINE, PATH_EFFECTS
from viewer.model.calls import Call
from viewer.rules.predicates import PatternTimeout

# Whether a part of a call still matches. It is given with the call's whole target, and with its own.
Holds = Callable[[Call, Call], bool]

_MAX_PARTS = 40
_MAX_NAMED = 3


def excerpt(call: Call, holds: Holds) -> Call:
    """The call, with a target that starts at the first command that the match needs and names the files concerned."""
    try:
        parts = _needed_parts(call, holds)
        kept = _with_parts(call, parts)
        text = _text(call, parts, to_end=True) if parts else call.target
        files = ", ".join(_needed_files(kept, text, holds))
    except PatternTimeout:
        return call
    named = "" if not files else f" in {files}" if call.kind == "search" else f" ({files})"
    return call if text + named == call.target else replace(call, target=text + named)


def _needed_parts(call: Call, holds: Holds) -> list[int]:
    """The starts of the pipelines without which the call would not match. If it needs none, all of them."""
    starts = parts = sorted(set(call.starts))
    if len(starts) < 2 or _matches(call, [], holds):
        return starts
    # In a long script, runs of pipelines are tried together before single ones.
    for size in dict.fromkeys((len(starts) // _MAX_PARTS + 1, 1)):
        for run in [set(parts[at : at + size]) for at in range(0, len(parts), size)][::-1][:_MAX_PARTS]:
            if (rest := [start for start in parts if start not in run]) and _matches(call, rest, holds):
                parts = rest
    return parts


def _matches(call: Call, parts: list[int], holds: Holds) -> bool:
    return _holds_with(_with_parts(call, parts), _text(call, parts, to_end=False), holds)


def _holds_with(call: Call, text: str, holds: Holds) -> bool:
    args = {name: text if value == call.target else value for name, value in call.args.items()}
    return holds(call, replace(call, target=text, args=args))


def _with_parts(call: Call, parts: list[int]) -> Call:
    wanted = set(parts)
    return call.only([at for at, start in enumerate(call.starts) if start in wanted]) if call.starts else call


def _text(call: Call, parts: list[int], *, to_end: bool) -> str:
    """The pipelines, with `…` for each gap before one."""
    line, starts, pieces, end = call.target.encode(), sorted(set(call.starts)), [], 0
    ends = dict(zip(starts, [*starts[1:], len(line)], strict=True))
    for start in parts:
        gap = "… " if line[end:start].strip() else ""
        end = len(line) if to_end and start == parts[-1] else ends[start]
        pieces.append(gap + line[start:end].decode(errors="replace"))
    return "".join(pieces)


def _needed_files(call: Call, text: str, holds: Holds) -> list[str]:
    """The files that the match rests on and the text does not name."""
    unnamed = [
        path
        for kind, path in call.effects[:_MAX_PARTS]
        if kind in PATH_EFFECTS and path != INLINE and re.split(r"[/\\]", path.rstrip("/\\*"))[-1] not in text
    ]

    def holds_without(paths: set[str]) -> bool:
        rest = call.only([at for at, (_, target) in enumerate(call.effects) if target not in paths])
        return holds(rest, rest)

    if not unnamed or holds_without(set(unnamed)):
        return []
    return [path for path in dict.fromkeys(unnamed) if holds_without(set(unnamed) - {path})][:_MAX_NAMED]
