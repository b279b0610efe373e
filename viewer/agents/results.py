"""A call's result in full, and the part of it that a block keeps."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from viewer.agents.commands import interpret
from viewer.limits import STORED_DIFF_CHARS, STORED_OUTPUT_CHARS
from viewer.model.blocks import LEFT_RUNNING, Block, Diff, Outcome, Place
from viewer.model.calls import whole_words
from viewer.model.omitted import middle_marker
from viewer.secrets.outputs import file_results
from viewer.secrets.sightings import in_output

RESULT_FIELDS = (
    "outcome",
    "exit_code",
    "output",
    "output_omitted",
    "output_file",
    "secrets",
    "secret_files",
    "diffs",
    "images",
    "completed",
)
_START_OMITTED = "[… the start is in the calls that waited for it …]\n"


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
    # Its command or sub-agent went on after the call had returned.
    running: bool = False
    # Why it was cut short, such as "timed out".
    stopped_by: str | None = None


def complete(block: Block, result: Result, place: Place, position: int, time: datetime | None) -> None:
    block.outcome, block.exit_code, block.output_file = result.outcome, result.exit_code, result.output_file
    block.output, block.output_middle = _ends(result.output)
    block.output_omitted = len(block.output_middle) if block.output_middle else None
    block.secrets = in_output(block, result.output) or None
    block.diffs = shortened(result.diffs) or block.diffs
    block.images = len(result.images) or None
    block.secret_files = None if result.running else file_results(block, result.output) or None
    block.records = block.records if place in block.records else (*block.records, place)
    block.completed = block.completed or position
    if block.seconds is None and block.time and time and time >= block.time:
        block.seconds = (time - block.time).total_seconds()
    if result.running:
        block.label = LEFT_RUNNING
    if block.kind == "shell":
        interpret(block, result.output, exited=not result.stopped_by)
    block.remark = result.stopped_by or block.remark


def add_later_output(block: Block, output: str) -> None:
    """Add to what a call that was left running has printed since. Only the end is kept."""
    whole = (block.later_output or "") + output
    if len(whole) > STORED_OUTPUT_CHARS:
        whole = _START_OMITTED + whole[-STORED_OUTPUT_CHARS:].partition("\n")[2]
    block.later_output = whole or None


def end_later(block: Block, outcome: Outcome, exit_code: int | None, time: datetime | None) -> None:
    """Record the end of a call that was left running."""
    if block.label == LEFT_RUNNING:
        block.label = None
    # A sub-agent can be resumed, and then ends again.
    if (block.total_seconds is None or block.kind == "agent") and block.time and time and time >= block.time:
        block.total_seconds = (time - block.time).total_seconds()
    block.outcome, block.exit_code = outcome, block.exit_code if exit_code is None else exit_code
    if block.kind == "shell":
        interpret(block, f"{block.output or ''}\n{block.later_output or ''}")


def file_name(path: str) -> str | None:
    """The last part of a path with either separator, as the log may come from another system."""
    return path.replace("\\", "/").rpartition("/")[2].strip() or None


def shortened(diffs: list[Diff]) -> list[Diff] | None:
    return [_start(replace(diff, source=None)) for diff in diffs] or None


def _ends(output: str) -> tuple[str, str | None]:
    """Shorten the output to its start and its end, as the cause of a failure usually comes last.

    Also returns what is left out.
    """
    if len(output) <= STORED_OUTPUT_CHARS:
        return output, None
    half = STORED_OUTPUT_CHARS // 2
    start, end = whole_words(output, half), whole_words(output[: -half - 2 : -1], half)[::-1]
    middle = output[len(start) : len(output) - len(end)]
    return start + middle_marker(len(middle)) + end, middle


def _start(diff: Diff) -> Diff:
    if len(diff.text) <= STORED_DIFF_CHARS:
        return diff
    kept = diff.text[:STORED_DIFF_CHARS].rpartition("\n")[0]
    end = diff.text[len(kept) :]
    return replace(diff, text=kept, omitted_lines=end.count("\n") or 1, end=end)
