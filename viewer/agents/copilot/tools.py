"""Copilot CLI's tools: what their calls mean and how they turned out."""

import re
from collections.abc import Sequence

from viewer.agents import diffs, patches
from viewer.agents.records import Json, embedded, integer, mapping, mappings, text
from viewer.agents.results import Image, Result, shortened
from viewer.agents.vocabulary import (
    Tool,
    ask,
    describe,
    fetching,
    plan_progress,
    propose,
    reading,
    searching_web,
    unlisted,
    writing,
)
from viewer.model.blocks import Block, Diff, PlanStep

_SHELLS = ("bash", "powershell")
TOOLS = {
    **{shell: Tool("shell", ("command",), shell=shell) for shell in _SHELLS},
    # What is typed into a running shell may be a command.
    **{f"write_{shell}": Tool("shell", ("input",), shell=shell) for shell in _SHELLS},
    "view": reading("path"),
    **dict.fromkeys(("edit", "create", "str_replace", "insert"), writing("path")),
    **dict.fromkeys(("grep", "rg"), Tool("search", ("pattern",), searched=("path", "glob"))),
    "glob": Tool("search", ("pattern",)),
    "web_fetch": fetching("url"),
    "web_search": searching_web("query"),
    "task": Tool("agent", ("description",)),
    "store_memory": Tool("other", ("fact",), ("remember",)),
    "report_intent": Tool("other", ("intent",)),
}

# The shell tools end their output with one of these lines.
_EXITED = re.compile(r"<(?:shellId: \S+ completed|exited) with exit code (-?[0-9]{1,9})>")
_RUNNING = re.compile(r"<command .*(still running|started in).*>")
_TODO = re.compile(r"^ *[-*] \[([ xX])\] (.+)", re.MULTILINE)
_FILE_DIFF = re.compile(r"^diff --git ", re.MULTILINE)


def describe_call(block: Block, name: str, given: object) -> None:
    args, target = embedded(given) or ({"input": given} if text(given) else {}), None
    if name == "apply_patch":
        patches.describe_patch(block, name, args, _patch_in(args))
        return
    if name == "ask_user":
        asked = {"question": args.get("question") or args.get("message"), "options": args.get("choices")}
        target = ask(block, {"questions": [asked]})
    elif name == "exit_plan_mode":
        target = propose(block, text(args.get("summary")))
    elif name == "update_todo":
        steps = _TODO.findall(text(args.get("todos")))
        block.plan = [PlanStep(step.strip(), "pending" if mark == " " else "completed") for mark, step in steps]
        target = plan_progress(block.plan)
    describe(block, name, TOOLS.get(_action(name, args)) or unlisted(args), args, target)
    block.diffs = shortened(_requested_edits(block))


def result_of(block: Block, data: Json) -> Result:
    told, error = mapping(data.get("result")), mapping(data.get("error"))
    result = Result(text(told.get("content")) or text(error.get("message")) or text(data.get("error")))
    result.images = images_in(told.get("binaryResultsForLlm"))
    before, _, last = result.output.rpartition("\n")
    # Reading a file that ends in such a line says nothing about the call.
    if block.kind == "shell" or (block.tool or "").endswith(_SHELLS):
        if exited := _EXITED.fullmatch(last):
            result.output, result.exit_code = before, int(exited[1])
        result.running = block.kind == "shell" and bool(_RUNNING.fullmatch(last))
    if (code := integer(mapping(data.get("shellExecution")).get("exitCode"))) is not None:
        result.exit_code = code
    if block.kind == "agent" and (block.args or {}).get("mode") == "background":
        result.running = data.get("success") is not False
    result.diffs = _edits(block, text(told.get("detailedContent")))
    if data.get("success") is False:
        refused = block.outcome == "denied" or error.get("code") in ("denied", "rejected")
        result.outcome = "denied" if refused else "error"
    elif result.exit_code:
        result.outcome = "error"
    return result


def full_result(block: Block, records: Sequence[Json]) -> Result | None:
    for record in reversed(records):
        if record.get("type") == "tool.execution_complete":
            return result_of(block, mapping(record.get("data")))
        if record.get("type") == "user.message":
            return Result(images=images_in(mapping(record.get("data")).get("attachments")))
    return Result(diffs=_requested_edits(block))


def images_in(listed: object) -> list[Image]:
    found = (Image(text(one.get("mimeType")), text(one.get("data"))) for one in mappings(listed))
    return [image for image in found if image.media_type.startswith("image/") and image.base64]


def _action(name: str, args: Json) -> str:
    """Older versions have one tool for all work on files."""
    return text(args.get("command")) if name == "str_replace_editor" else name


def _patch_in(args: Json) -> str:
    return text(args.get("input") or args.get("patch"))


def _edits(block: Block, detail: str) -> list[Diff]:
    """The diffs with line numbers that the result gives, if it has one for each file that was to be changed."""
    requested, made = _requested_edits(block), _FILE_DIFF.split(detail)[1:]
    if len(made) != len(requested) or not all("\n@@" in patch for patch in made):
        return requested
    # The result numbers a new file's hunk as if it were an insertion, so the request is kept for that.
    return [
        one
        if one.text.startswith("@@ -0,0 ") and "\n--- a/dev/null\n" in patch
        else diffs.from_unified(one.path, patch.rstrip("\n"))
        for one, patch in zip(requested, made, strict=True)
    ]


def _requested_edits(block: Block) -> list[Diff]:
    args, path = block.args or {}, block.target or ""
    match _action(block.tool or "", args):
        case "apply_patch":
            return patches.requested_edits(_patch_in(args))
        case "create":
            return [diffs.from_new_file(path, text(args.get("file_text")))]
        case "edit" | "str_replace" | "insert":
            return [diffs.from_replacements(path, [(text(args.get("old_str")), text(args.get("new_str")))])]
    return []
