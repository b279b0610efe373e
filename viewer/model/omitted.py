"""The text that a block leaves out of a long output or diff. It is stored apart, for searching only."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from viewer.limits import SEARCHED_CHARS
from viewer.model.blocks import Block

# The numbers of a block's parts. Its diffs are numbered from 0.
MIDDLE, SAVED_OUTPUT = -1, -2


class Omitted(NamedTuple):
    text: str
    # False if the text is over the limit, or its file could not be read.
    complete: bool
    # For saved output, the name of its file.
    file: str | None = None

    @classmethod
    def of(cls, text: str) -> "Omitted":
        return cls(text[:SEARCHED_CHARS], len(text) <= SEARCHED_CHARS)


def middle_marker(omitted: int) -> str:
    return f"\n[… {omitted:,} characters not shown …]\n"


def take_omitted(block: Block) -> dict[int, Omitted]:
    """Remove from a block the omitted text that an adapter gave it, and return that by part."""
    parts = {MIDDLE: Omitted.of(block.output_middle)} if block.output_middle else {}
    block.output_middle = None
    if block.diffs and (ends := {number: Omitted.of(diff.end) for number, diff in enumerate(block.diffs) if diff.end}):
        block.diffs = [replace(diff, end=None) for diff in block.diffs]
        parts |= ends
    return parts


def with_omitted(block: Block, parts: Mapping[int, str], *, preview: bool) -> Block:
    """A copy with its whole output and diffs. A part that an earlier version of the block left out is ignored.

    With `preview`, saved output is followed by what the log has in its place.
    """
    output = block.output or ""
    if block.output_omitted and MIDDLE in parts:
        # Text that was cut at the limit must not run into the end.
        middle = parts[MIDDLE] + "\n" * (len(parts[MIDDLE]) < block.output_omitted)
        output = output.replace(middle_marker(block.output_omitted), middle, 1)
    if block.output_file and SAVED_OUTPUT in parts:
        output = f"{parts[SAVED_OUTPUT]}\n{output}" if preview else parts[SAVED_OUTPUT]
    diffs = [
        replace(diff, text=diff.text + parts[number]) if diff.omitted_lines and number in parts else diff
        for number, diff in enumerate(block.diffs or ())
    ]
    return replace(block, output=output, diffs=diffs)
