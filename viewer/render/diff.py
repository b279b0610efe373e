"""A diff as rows, with line numbers, highlighting, and the changed part of each changed line marked."""

import re
from itertools import groupby, pairwise, takewhile, zip_longest
from typing import NamedTuple

from markupsafe import Markup, escape

from viewer.model.blocks import Diff
from viewer.render.ansi import plain
from viewer.render.code import HIGHLIGHT_CHARS, html_of, spans_by_line

_HEADER = re.compile(r"@@ -(\d{1,12})(?:,\d+)? \+(\d{1,12})")
_WORDS = re.compile(r"\w+|.")
_KINDS = {"+": "added", "-": "removed"}


class Row(NamedTuple):
    kind: str
    old: int | None
    new: int | None
    html: Markup


def rows_of(diff: Diff) -> list[Row]:
    hunks: list[list[str]] = []
    for line in plain(diff.text + "\n").split("\n")[:-1]:
        if line.startswith("@@") or not hunks:
            hunks.append([] if line.startswith("@@") else ["@@"])
        hunks[-1].append(line)
    path = diff.path if len(diff.text) <= 2 * HIGHLIGHT_CHARS else ""
    return [row for header, *lines in hunks for row in _hunk(header, lines, path)][1:]


def hunk_rows(text: str, path: str) -> list[Row]:
    return rows_of(Diff(path, text.removesuffix("\n"), 0, 0))


def side_by_side(rows: list[Row]) -> list[tuple[Row | None, Row | None]]:
    """Each run of removed lines stands beside the added lines that follow it."""
    pairs: list[tuple[Row | None, Row | None]] = []
    for is_change, group in groupby(rows, lambda row: row.kind in _KINDS.values()):
        run = list(group)
        old, new = ([row for row in run if row.kind != other] for other in ("added", "removed"))
        pairs += zip_longest(old, new) if is_change else zip(run, run, strict=True)
    return pairs


def _hunk(header: str, lines: list[str], path: str) -> list[Row]:
    numbered = _HEADER.match(header)
    old, new = (int(numbered[1]), int(numbered[2])) if numbered else (0, 0)
    before, after = (
        iter(spans_by_line("\n".join(line[1:] for line in lines if line[:1] not in (other, "\\")), "", path))
        for other in "+-"
    )
    rows, changed = [Row("break", None, None, Markup("⋯"))], _changed_parts(lines)
    for index, line in enumerate(lines):
        if line.startswith("\\"):
            rows.append(Row("break", None, None, escape(line[1:].strip())))
            continue
        in_old, in_new = not line.startswith("+"), not line.startswith("-")
        spans = [next(side) for side, present in ((before, in_old), (after, in_new)) if present][-1]
        numbers = (old if numbered and in_old else None, new if numbered and in_new else None)
        rows.append(Row(_KINDS.get(line[:1], "same"), *numbers, html_of(spans, changed.get(index, range(0)))))
        old, new = old + in_old, new + in_new
    return rows


def _changed_parts(lines: list[str]) -> dict[int, range]:
    """Where as many lines were added as removed, each pair is compared word by word."""
    runs = [(sign, list(run)) for sign, run in groupby(range(len(lines)), lambda index: lines[index][:1])]
    parts: dict[int, range] = {}
    for (sign, removed), (next_sign, added) in pairwise(runs):
        if (sign, next_sign) != ("-", "+") or len(removed) != len(added):
            continue
        for pair in zip(removed, added, strict=True):
            old, new = (_WORDS.findall(lines[index][1:]) for index in pair)
            head = _shared_start(old, new)
            tail = _shared_start(old[len(head) :][::-1], new[len(head) :][::-1])
            if "".join([*head, *tail]).strip():
                parts |= {i: range(len("".join(head)), len(lines[i]) - 1 - len("".join(tail))) for i in pair}
    return parts


def _shared_start(old: list[str], new: list[str]) -> list[str]:
    return [word for word, _ in takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False))]
