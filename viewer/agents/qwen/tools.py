"""Qwen Code's tools: what their calls mean and how they turned out. It began as a fork of Gemini CLI."""

from collections.abc import Sequence

from viewer.agents import diffs
from viewer.agents.gemini import tools as gemini
from viewer.agents.records import Json, embedded, integer, mapping, mappings, sequence, text
from viewer.agents.results import Result, shortened
from viewer.agents.vocabulary import (
    Tool,
    ask,
    describe,
    plan_progress,
    propose,
    searching_web,
    steps_of,
    unlisted,
    writing,
)
from viewer.model.blocks import Block, Diff, Outcome

TOOLS = gemini.TOOLS | {
    "edit": writing("file_path"),
    "notebook_edit": writing("notebook_path"),
    "grep_search": Tool("search", ("pattern",), searched=("path", "glob")),
    "monitor": Tool("shell", ("command",)),
    "web_search": searching_web("query"),
    **dict.fromkeys(("agent", "task"), Tool("agent", ("description",))),
}

_IN_BACKGROUND = ("Background shell started", "Background agent launched")


def describe_call(block: Block, name: str, args: Json) -> None:
    if name == "tool_call" and text(args.get("name")):
        name, args = args["name"], embedded(args.get("arguments"))
    target = None
    if name == "ask_user_question":
        target = ask(block, args)
    elif name == "exit_plan_mode":
        target = propose(block, text(args.get("plan")))
    elif name == "todo_write":
        block.plan = steps_of(args.get("todos"), "content")
        target = plan_progress(block.plan)
    describe(block, name, TOOLS.get(name) or unlisted(args), args, target)
    block.cwd = (text(args.get("directory")) or None) if block.kind == "shell" else None
    block.diffs = shortened(_requested_edits(block))


def parts_of(record: Json) -> list[Json]:
    return mappings(mapping(record.get("message")).get("parts"))


def responses_in(record: Json) -> list[Json]:
    return [mapping(part["functionResponse"]) for part in parts_of(record) if "functionResponse" in part]


def result_of(block: Block, response: Json, record: Json) -> Result:
    told, facts = mapping(response.get("response")), mapping(record.get("toolCallResult"))
    display = mapping(facts.get("resultDisplay"))
    result = Result(text(told.get("output")) or text(told.get("error")))
    result.images = gemini.images_in([*parts_of(record), *mappings(response.get("parts"))])
    if block.kind == "shell":
        _read_shell_result(result, display)
    result.running = result.running or result.output.startswith(_IN_BACKGROUND)
    patch, versions = text(display.get("fileDiff")), (display.get("originalContent"), display.get("newContent"))
    made = [diffs.from_unified(block.target or "", patch, *versions)] if "\n@@" in patch else []
    result.diffs = made or _requested_edits(block)
    result.outcome = _outcome(result, facts, display, failed=bool(told.get("error")))
    return result


def full_result(block: Block, records: Sequence[Json]) -> Result | None:
    for record in reversed(records):
        if block.call_id is None:
            return Result(images=gemini.images_in(parts_of(record)))
        for response in responses_in(record):
            if call_id_of(response, record) == block.call_id:
                return result_of(block, response, record)
    return Result(diffs=_requested_edits(block))


def call_id_of(response: Json, record: Json) -> str:
    return text(response.get("id")) or text(mapping(record.get("toolCallResult")).get("callId"))


def _read_shell_result(result: Result, display: Json) -> None:
    """The text for the model has Gemini CLI's form. Newer versions also give the same facts as fields."""
    if result.output.startswith("Command timed out"):
        result.stopped_by = "timed out"
    gemini.read_shell_output(result)
    if display.get("type") == "shell_result":
        result.exit_code = integer(display.get("exitCode"))
        result.output = text(display.get("output")) or result.output
    elif screen := sequence(display.get("ansiOutput")):
        # Only the terminal's screen has what a cancelled command printed.
        printed = "\n".join("".join(text(span.get("text")) for span in mappings(line)) for line in screen).rstrip()
        result.output = f"{printed}\n{result.output}" if result.output.startswith("[Operation") else result.output


def _outcome(result: Result, facts: Json, display: Json, *, failed: bool) -> Outcome:
    status = facts.get("status")
    refused = result.output.startswith("[Operation Cancelled] Reason: User did not allow")
    if refused or facts.get("errorType") == "execution_denied":
        return "denied"
    if "cancelled" in (status, facts.get("executionStatus"), display.get("status")):
        return "interrupted"
    if result.output.startswith(("[Operation Cancelled]", "Command was cancelled by user")):
        return "interrupted"
    failed = failed or status == "error" or display.get("status") == "failed"
    return "error" if failed or result.exit_code or result.stopped_by else "ok"


def _requested_edits(block: Block) -> list[Diff]:
    return gemini.requested_edits("replace" if block.tool == "edit" else block.tool or "", block.args or {})
