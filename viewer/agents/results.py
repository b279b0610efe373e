"""A call's result in full, and the part of it that a block keeps."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from viewer.limits import STORED_DIFF_CHARS, STORED_OUTPUT_CHARS
from viewer.model.blocks import Block, Diff, Outcome, Place

RESULT_FIELDS = ("outcome", "exit_code", "output", "output_omitted", "output_file", "diffs", "images", "completed")


class Image(NamedTuple):
    media_type: str
    base64: str


@dataclass
class Result:
    output: str = ""
    outcome: Outcome = "ok"
    exit_code: int | None = None
    diffs: list[Diff] = field(default_factory=list)
    images: list[Image] = field(default_factory=list)
    # The name of the side file that holds the output, where the log has only its start.
    output_file: str | None = None


def complete(block: Block, result: Result, place: Place, position: int, time: datetime | None) -> None:
    block.outcome, block.exit_code, block.output_file = result.outcome, result.exit_code, result.output_file
    block.output, block.output_omitted = _ends(result.output)
    block.diffs = shortened(result.diffs) or block.diffs
    block.images = len(result.images) or None
    block.records = block.records if place in block.records else (*block.records, place)
    block.completed = block.completed or position
    if block.seconds is None and block.time and time and time >= block.time:
        block.seconds = (time - block.time).total_seconds()


def file_name(path: str) -> str | None:
    """The last part of a path with either separator, as the log may come from another system."""
    return path.replace("\\", "/").rpartition("/")[2].strip() or None


def shortened(diffs: list[Diff]) -> list[Diff] | None:
    return [_start(diff) for diff in diffs] or None


def _ends(output: str) -> tuple[str, int | None]:
    """Shorten the output to its start and its end, as the cause of a failure usually comes last."""
    omitted, half = len(output) - STORED_OUTPUT_CHARS, STORED_OUTPUT_CHARS // 2
    if omitted <= 0:
        return output, None
    return f"{output[:half]}\n[… {omitted:,} characters not shown …]\n{output[-half:]}", omitted


def _start(diff: Diff) -> Diff:
    if len(diff.text) <= STORED_DIFF_CHARS:
        return diff
    kept = diff.text[:STORED_DIFF_CHARS].rpartition("\n")[0]
    return replace(diff, text=kept, omitted_lines=diff.text.count("\n") - kept.count("\n"))
