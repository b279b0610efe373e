"""Composes the edits of one file into its net diff, although the log may show only parts of the file.

The file is a list of cells: the lines that some edit showed, and gaps for those that none did. A line that was removed
stays in the list, so the list holds the first version and the current one.
"""

from collections import deque
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from viewer.model.blocks import Diff
from viewer.review.hunks import Hunk, Row, compare, lines_of, parse

CONTEXT_LINES = 3
# A shorter line, such as a closing bracket, is too common to tell where an edit belongs.
_DISTINCTIVE_CHARS = 8

# The numbers by which the caller knows some edits.
Edits = frozenset[int]


class Line(NamedTuple):
    text: str
    in_first: bool = True
    in_current: bool = True
    edits: Edits = frozenset()


class Gap(NamedTuple):
    # None if it is not known, as for the rest of the file.
    length: int | None = None


Cells = list[Line | Gap]


class NetHunk(NamedTuple):
    hunk: Hunk
    edits: Edits


class Misfit(Exception):
    """The edit expects other lines than those that the earlier edits left."""


class Composition:
    def __init__(self, first: str | None = None) -> None:
        """`first` is the whole first version, if it is known."""
        self._cells: Cells = [Gap()] if first is None else [Line(text) for text in lines_of(first)]
        self._applied: list[tuple[Diff, Edits]] = []

    @property
    def is_whole(self) -> bool:
        return not any(isinstance(cell, Gap) for cell in self._cells)

    @property
    def is_numbered(self) -> bool:
        """Whether the place of every line is known."""
        return Gap() not in self._cells[:-1]

    def confirm(self, content: str) -> None:
        """Fill the gaps from the whole current version. Raises `Misfit` if that differs from what is known."""
        known = self if self.is_numbered else self._replayed_on(self._first_version(content))
        cells, rest = _patched([], known._cells, [Row(" ", text) for text in lines_of(content)], frozenset())
        if any(cell != Gap() and not _is_removed(cell) for cell in rest):
            raise Misfit
        self._cells = cells + [cell for cell in rest if cell != Gap()]

    def overwrite(self, content: str, edits: Edits) -> None:
        """Replace a file that is wholly known."""
        self._cells = _rewritten(self._cells, content, edits)

    def apply(self, diff: Diff, edits: Edits) -> None:
        """Raises `Misfit`, and then changes nothing."""
        self._cells = _with_replacements(self._cells, diff, edits) or self._with_hunks(diff, edits)
        self._applied.append((diff, edits))

    def hunks(self) -> Iterator[NetHunk]:
        old = new = 0
        is_numbered = self.is_numbered
        for run in _runs(self._cells):
            if isinstance(gap := run[0], Gap):
                old, new = old + (gap.length or 0), new + (gap.length or 0)
                continue
            lines = [cell for cell in run if isinstance(cell, Line)]
            yield from _hunks_in(lines, (old, new) if is_numbered else None)
            old, new = old + sum(line.in_first for line in lines), new + sum(line.in_current for line in lines)

    def _with_hunks(self, diff: Diff, edits: Edits) -> Cells:
        cells, by_number = self._cells, self.is_numbered
        for hunk in parse(diff.text):
            head, rest = _split_at(cells, hunk.offsets[1]) if hunk.offsets and by_number else _located(cells, hunk)
            head, rest = _patched(head, rest, hunk.rows, edits)
            cells = head + rest
        return cells

    def _first_version(self, content: str) -> str:
        """Undo each run of known lines in the whole current version."""
        for run in _runs(self._cells):
            first = "".join(cell.text for cell in run if isinstance(cell, Line) and cell.in_first).removesuffix("\n")
            if first != (current := _current_text(run).removesuffix("\n")):
                if not current or content.count(current) != 1:
                    raise Misfit
                content = content.replace(current, first)
        return content

    def _replayed_on(self, first: str) -> "Composition":
        replayed = Composition(first)
        for diff, edits in self._applied:
            replayed.apply(diff, edits)
        return replayed


def _patched(head: Cells, cells: Cells, rows: list[Row], edits: Edits) -> tuple[Cells, Cells]:
    """Apply rows to the start of `cells`. Returns `head` with the result added, and the cells that follow."""
    head, rest, replaced = list(head), deque(cells), edits
    for sign, text in rows:
        if sign == "+":
            head.append(Line(text, in_first=False, edits=replaced))
            continue
        while rest and _is_removed(rest[0]):
            head.append(rest.popleft())
        if not rest:
            raise Misfit
        if isinstance(line := rest.popleft(), Gap):
            rest.extendleft(_shortened(line, 1))
            line = Line(text)
        if _bare(line.text) != _bare(text):
            raise Misfit
        # A line that replaces another one also stems from the edits that made that one.
        replaced = replaced | line.edits if sign == "-" else edits
        if sign == " ":
            head.append(line)
        elif line.in_first:
            head.append(line._replace(in_current=False, edits=edits))
    return head, list(rest)


def _rewritten(run: Cells, content: str, edits: Edits) -> Cells:
    head, rest = _patched([], run, compare(lines_of(_current_text(run)), lines_of(content)), edits)
    return head + rest


def _with_replacements(cells: Cells, diff: Diff, edits: Edits) -> Cells | None:
    """None unless the edit replaces text by search, and all of that text is known. It may be part of a line."""
    if not (diff.source and diff.source.replacements):
        return None
    for old, new in diff.source.replacements:
        runs = [(run, _current_text(run)) for run in _runs(cells)]
        matches = sum(text.count(old) for _, text in runs) if old else 0
        if not matches:
            return None
        if matches > 1 and not diff.source.everywhere:
            # The agent would have refused it, so the file was not as we think.
            raise Misfit
        changed = (_rewritten(run, text.replace(old, new), edits) if old in text else run for run, text in runs)
        cells = [cell for run in changed for cell in run]
    return cells


def _split_at(cells: Cells, offset: int) -> tuple[Cells, Cells]:
    """The cells before and after a place in the current version."""
    for index, cell in enumerate(cells):
        if offset == 0:
            return cells[:index], cells[index:]
        if isinstance(cell, Line):
            offset -= cell.in_current
        elif cell.length is None or cell.length > offset:
            return [*cells[:index], Gap(offset)], [*_shortened(cell, offset), *cells[index + 1 :]]
        else:
            offset -= cell.length
    if offset:
        raise Misfit
    return cells, []


def _located(cells: Cells, hunk: Hunk) -> tuple[Cells, Cells]:
    """The cells before and after the start of a hunk that has no line numbers.

    It is where it overlaps a line that an earlier edit added, or wholly matches known lines. Otherwise it is in a part
    of the file that is not known yet.
    """
    wanted = list(map(_bare, hunk.old_lines))
    current = [(index, cell) for index, cell in enumerate(cells) if not _is_removed(cell)]
    places: dict[str, list[int]] = {}
    for number, text in enumerate(wanted):
        places.setdefault(text, []).append(number)
    starts = {
        at - number
        for at, (_, cell) in enumerate(current)
        if isinstance(cell, Line)
        for number in places.get(_bare(cell.text), [])[:CONTEXT_LINES]
    }
    found = [split for start in starts if (split := _split_if_matching(cells, current, start, wanted))]
    if len(found) == 1:
        return found[0]
    added = {_bare(cell.text) for _, cell in current if isinstance(cell, Line) and _is_distinctive(cell)}
    if found or any(row.sign == "-" and _bare(row.text) in added for row in hunk.rows):
        raise Misfit
    if cells[-1:] == [Gap()]:
        return cells, [Gap()]
    if wanted:
        raise Misfit
    # In a patch, a hunk with no context adds to the end of the file.
    return cells, []


def _split_if_matching(
    cells: Cells, current: list[tuple[int, Line | Gap]], start: int, wanted: list[str]
) -> tuple[Cells, Cells] | None:
    """`start` is a position in `current`. The wanted lines may begin or end in a gap beside the lines that match."""
    window = [(at, current[at][1]) for at in range(max(start, 0), min(start + len(wanted), len(current)))]
    for is_line, group in groupby(window, lambda pair: isinstance(pair[1], Line)):
        overlap = [(at, cell) for at, cell in group if isinstance(cell, Line)]
        if not is_line or any(_bare(cell.text) != wanted[at - start] for at, cell in overlap):
            continue
        first = overlap[0][0]
        if len(overlap) == len(wanted):
            return cells[: current[first][0]], cells[current[first][0] :]
        if any(_is_distinctive(cell) for _, cell in overlap):
            if (overhang := first - start) == 0:
                return cells[: current[first][0]], cells[current[first][0] :]
            index, gap = current[max(first - 1, 0)]
            if isinstance(gap, Gap) and (gap.length is None or gap.length >= overhang):
                return [*cells[:index], *_shortened(gap, overhang)], [Gap(overhang), *cells[index + 1 :]]
    return None


def _hunks_in(lines: list[Line], offsets: tuple[int, int] | None) -> Iterator[NetHunk]:
    """Compare the two versions of a run anew, so that an edit that was undone leaves nothing."""
    first = [index for index, line in enumerate(lines) if line.in_first]
    current = [index for index, line in enumerate(lines) if line.in_current]
    rows = compare([lines[index].text for index in first], [lines[index].text for index in current])
    # For each row: how many lines of each version come before it.
    before = [(0, 0)]
    for row in rows:
        before.append((before[-1][0] + (row.sign != "+"), before[-1][1] + (row.sign != "-")))

    def edits_between(start: int, end: int) -> Edits:
        (old, new), (old_end, new_end) = before[start], before[end]
        return frozenset().union(*(lines[index].edits for index in first[old:old_end] + current[new:new_end]))

    for start, end in _changed_spans(rows):
        low, high = max(0, start - CONTEXT_LINES), min(len(rows), end + CONTEXT_LINES)
        hunk = Hunk(rows[low:high], offsets and (offsets[0] + before[low][0], offsets[1] + before[low][1]))
        # Among equal lines, the comparison may mark another one than the edit did.
        yield NetHunk(hunk, edits_between(start, end) or edits_between(low, high))


def _changed_spans(rows: list[Row]) -> list[tuple[int, int]]:
    spans: list[tuple[int, int]] = []
    for index in (index for index, row in enumerate(rows) if row.sign != " "):
        if spans and index - spans[-1][1] <= 2 * CONTEXT_LINES:
            spans[-1] = (spans[-1][0], index + 1)
        else:
            spans.append((index, index + 1))
    return spans


def _runs(cells: Cells) -> Iterator[Cells]:
    """Each gap alone, and the lines between two gaps together."""
    for is_line, group in groupby(cells, lambda cell: isinstance(cell, Line)):
        run = list(group)
        yield from [run] if is_line else ([gap] for gap in run)


def _current_text(run: Cells) -> str:
    return "".join(cell.text for cell in run if isinstance(cell, Line) and cell.in_current)


def _shortened(gap: Gap, by: int) -> Cells:
    return [gap] if gap.length is None else [Gap(gap.length - by)] if gap.length > by else []


def _is_removed(cell: Line | Gap) -> bool:
    return isinstance(cell, Line) and not cell.in_current


def _is_distinctive(line: Line) -> bool:
    return not line.in_first and len(line.text.strip()) >= _DISTINCTIVE_CHARS


def _bare(text: str) -> str:
    """Logs differ in whether they keep a line's end."""
    return text.rstrip("\r\n")
