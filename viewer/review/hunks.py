"""Reading and writing the hunks of a unified diff. Here a line's text includes its line end, if it has one."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import takewhile
from typing import NamedTuple

_HEADER = re.compile(r"@@ -(\d{1,12})(?:,\d+)? \+(\d{1,12})")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_NO_LINE_END = "\n\\ No newline at end of file\n"
# Comparing is quadratic at worst. Past this product of the two lengths, every line between the common ends is replaced.
_COMPARED_PAIRS = 10**8


class Row(NamedTuple):
    # " ", "-" or "+".
    sign: str
    text: str


class Hunk(NamedTuple):
    rows: list[Row]
    # How many lines come before it in the old and the new version, if the log tells.
    offsets: tuple[int, int] | None = None

    @property
    def old_lines(self) -> list[str]:
        return [row.text for row in self.rows if row.sign != "+"]

    def size(self, signs: str) -> int:
        return sum(row.sign in signs for row in self.rows)

    def __str__(self) -> str:
        header = "@@"
        if self.offsets:
            sizes = (self.size(" -"), self.size(" +"))
            old, new = (f"{offset + bool(size)},{size}" for offset, size in zip(self.offsets, sizes, strict=True))
            header = f"@@ -{old} +{new} @@"
        return f"{header}\n" + "".join(sign + text + _NO_LINE_END * (text[-1:] != "\n") for sign, text in self.rows)


def lines_of(text: str) -> list[str]:
    return _LINE.findall(text)


def parse(text: str) -> Iterator[Hunk]:
    shift = 0
    for header, *lines in (part.split("\n") for part in re.split(r"\n(?=@@)", text) if part):
        rows: list[Row] = []
        for line in lines:
            if not line.startswith("\\"):
                rows.append(Row(line[:1] or " ", f"{line[1:]}\n"))
            elif rows:
                rows[-1] = Row(rows[-1].sign, rows[-1].text.removesuffix("\n"))
        hunk = Hunk(rows)
        if numbers := _HEADER.match(header):
            # Programs disagree on the number of a side that has no lines, so the other side's is used.
            old = max(0, int(numbers[1]) - 1 if hunk.size(" -") else int(numbers[2]) - 1 - shift)
            hunk = Hunk(rows, (old, max(0, old + shift)))
            shift += hunk.size("+") - hunk.size("-")
        if rows:
            yield hunk


def compare(old: Sequence[str], new: Sequence[str]) -> list[Row]:
    """All the lines of both versions."""
    head = _common_start(old, new)
    tail = _common_start(old[head:][::-1], new[head:][::-1])
    before, after = old[head : len(old) - tail], new[head : len(new) - tail]
    can_compare = before and after and len(before) * len(after) <= _COMPARED_PAIRS
    matches = SequenceMatcher(None, before, after).get_matching_blocks() if can_compare else []
    rows, old_at, new_at = [Row(" ", line) for line in old[:head]], 0, 0
    for old_start, new_start, size in [*matches, (len(before), len(after), 0)]:
        rows += [Row("-", line) for line in before[old_at:old_start]]
        rows += [Row("+", line) for line in after[new_at:new_start]]
        rows += [Row(" ", line) for line in before[old_start : old_start + size]]
        old_at, new_at = old_start + size, new_start + size
    return rows + [Row(" ", line) for line in old[len(old) - tail :]]


def _common_start(old: Sequence[str], new: Sequence[str]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False)))
