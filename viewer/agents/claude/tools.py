"""Claude Code's tools: what their calls mean and how their results turned out."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from viewer.agents import diffs
from viewer.agents.records import Json, count, integer, mapping, mappings, sequence, text
from viewer.agents.results import Image, Result, file_name, shortened
from viewer.agents.vocabulary import (
    Tool,
    ask,
    describe,
    fetching,
    plan_progress,
    propose,
    reading,
    searching_web,
    steps_of,
    unlisted,
    writing,
)
from viewer.model.blocks import Block, Diff, Outcome, Question

TOOLS = {
    "Read": reading("file_path"),
    "NotebookRead": reading("notebook_path"),
    "Write": writing("file_path"),
    "Edit": writing("file_path"),
    "MultiEdit": writing("file_path"),
    "NotebookEdit": writing("notebook_path"),
    "Bash": Tool("shell", ("command",), shell="bash"),
    "PowerShell": Tool("shell", ("command",), shell="powershell"),
    "Monitor": Tool("shell", ("command",)),
    "Grep": Tool("search", ("pattern",), searched=("path", "glob")),
    "Glob": Tool("search", ("pattern",)),
    "LS": Tool("search", ("path",)),
    "WebFetch": fetching("url"),
    "WebSearch": searching_web("query"),
    "Task": Tool("agent", ("description", "prompt")),
    "Agent": Tool("agent", ("description", "prompt")),
    "Workflow": Tool("agent", ("name", "script")),
    "SendMessage": Tool("other", ("summary", "to")),
    "Skill": Tool("other", ("skill",)),
}

_DENIED = re.compile(
    r"(Error: )?(The user doesn't want to (proceed|take this action)|User rejected"
    r"|Permission (to use|to read|to write|for this (action|tool use))\b.*\b(has been|was) denied"
    r"|Claude requested permissions to|This command requires approval"
    r"|PreToolUse:\S+ hook (blocking )?error|Hook PreToolUse:\S+ denied|\S+ operation blocked by hook)",
    re.DOTALL,
)
_EXIT_CODE = re.compile(r"(?:Error: )?Exit code (-?\d{1,9})\b\n?")
_SAVED_TO = re.compile(r"<persisted-output>.*?saved to: ([^\n]*)", re.DOTALL)
_INDENT = re.compile(r"(?<=\A[-+ ])(  )+")
_ERROR_TAGS = re.compile(r"\A<tool_use_error>|</tool_use_error>\Z")


def describe_call(block: Block, name: str, args: Json) -> None:
    target = None
    if name == "AskUserQuestion":
        target = ask(block, args)
    elif name == "ExitPlanMode":
        target = propose(block, text(args.get("plan")))
    elif name == "TodoWrite":
        block.plan = steps_of(args.get("todos"), "content")
        target = plan_progress(block.plan)
    elif name == "TaskUpdate":
        target = f"#{args.get('taskId')} {text(args.get('status') or args.get('subject'))}".strip()
    describe(block, name, TOOLS.get(name) or unlisted(args), args, target)
    block.diffs = shortened(requested_edits(name, args))


def tasks_after(tasks: Json, call: Block, record: Json, output: str) -> Json:
    """The task list, by id, after a `TaskCreate` or `TaskUpdate` that succeeded."""
    args = call.args or {}
    if call.tool == "TaskCreate":
        numbered = re.match(r"Task #(\w+)", output)
        made = mapping(mapping(record.get("toolUseResult")).get("task")).get("id") or (numbered and numbered[1])
        return tasks | {str(made or len(tasks) + 1): {"subject": args.get("subject")}}
    task = str(args.get("taskId"))
    if args.get("status") == "deleted":
        return {key: value for key, value in tasks.items() if key != task}
    changed = {key: args[key] for key in ("subject", "status") if key in args}
    return tasks | {task: tasks.get(task, {"subject": f"Task #{task}"}) | changed}


def answered(block: Block, record: Json, result: Result) -> list[Question]:
    answers = mapping(mapping(record.get("toolUseResult")).get("answers"))
    if block.tool == "ExitPlanMode" and result.outcome == "ok":
        answers = {block.target or "": "Approved"}
    given = {asked: text(answer) or ", ".join(map(str, sequence(answer))) for asked, answer in answers.items()}
    return [replace(question, answer=given.get(question.text)) for question in block.questions or []]


def result_of(part: Json, record: Json) -> Result:
    if isinstance(content := part.get("content"), dict):
        return _server_result(content)
    output = "\n".join(texts_in(part.get("content")))
    result = Result(outcome=_outcome(part, record, output), images=images_in(part.get("content")))
    if result.outcome == "error" and (exited := _EXIT_CODE.match(output)):
        result.exit_code, output = int(exited[1]), output[exited.end() :]
    if saved := _SAVED_TO.match(output):
        result.output_file = file_name(saved[1])
    result.output = _ERROR_TAGS.sub("", output) if result.outcome != "ok" else output
    result.diffs = _applied_edits(mapping(record.get("toolUseResult")))
    return result


def full_result(block: Block, records: Sequence[Json]) -> Result | None:
    for record in reversed(records):
        content = mapping(record.get("message")).get("content") or mapping(record.get("attachment")).get("prompt")
        if block.call_id is None:
            return Result(images=images_in(content))
        for part in mappings(content):
            if part.get("tool_use_id") == block.call_id:
                result = result_of(part, record)
                result.diffs = result.diffs or requested_edits(block.tool or "", block.args or {})
                return result
    return Result(diffs=requested_edits(block.tool or "", block.args or {}))


def texts_in(content: object) -> list[str]:
    if isinstance(content, str):
        return [content]
    return [_part_text(part) for part in mappings(content) if part.get("type") not in ("image", "tool_result")]


def images_in(content: object) -> list[Image]:
    sources = [mapping(part.get("source")) for part in mappings(content) if part.get("type") == "image"]
    return [Image(text(source.get("media_type")), text(source.get("data"))) for source in sources]


def _server_result(content: Json) -> Result:
    """The result of a tool that runs on the API's side, such as the advisor. It is one object, not a list of parts."""
    kind = text(content.get("type"))
    if kind.endswith("_error"):
        return Result(text(content.get("error_code")) or kind, "error")
    if "encrypted_content" in content:
        return Result("The log holds this only in encrypted form.")
    printed = "".join(text(content.get(key)) for key in ("text", "stdout", "stderr"))
    code = integer(content.get("return_code"))
    return Result(printed or _part_text(content), "error" if code else "ok", code)


def _part_text(part: Json) -> str:
    if part.get("type") == "text":
        return text(part.get("text"))
    named = text(part.get("tool_name") or part.get("url") or part.get("title"))
    return named or f"[{text(part.get('type'))} part: see the raw record]"


def _outcome(part: Json, record: Json, output: str) -> Outcome:
    ended = record.get("toolCallEnded")
    if ended == "end_unknown":
        return "unfinished"
    stopped = ended == "stopped_during_run" or mapping(record.get("toolUseResult")).get("interrupted") is True
    if stopped or record.get("toolDenialKind") == "interrupted":
        return "interrupted"
    if part.get("is_error") is not True:
        return "ok"
    if output.startswith(("[Request interrupted by user", "Interrupted by user")):
        return "interrupted"
    refused = record.get("toolDenialKind") or mapping(record.get("permissionDecision")).get("decision") == "reject"
    return "denied" if refused or _DENIED.match(output) else "error"


def requested_edits(name: str, args: Json) -> list[Diff]:
    path = text(args.get("file_path"))
    if name == "Write":
        return [diffs.from_new_file(path, text(args.get("content")))]
    edits = [args] if name == "Edit" else mappings(args.get("edits")) if name == "MultiEdit" else []
    pairs = [(text(edit.get("old_string")), text(edit.get("new_string"))) for edit in edits]
    everywhere = any(edit.get("replace_all") is True for edit in edits)
    return [diffs.from_replacements(path, pairs, everywhere=everywhere)] if pairs else []


def _applied_edits(details: Json) -> list[Diff]:
    lines = []
    for hunk in mappings(details.get("structuredPatch")):
        old, new = (f"{count(hunk.get(f'{s}Start'))},{count(hunk.get(f'{s}Lines'))}" for s in ("old", "new"))
        lines += [f"@@ -{old} +{new} @@", *map(text, sequence(hunk.get("lines")))]
    if not lines:
        return []
    before, after = details.get("originalFile", details.get("originalFileContents")), details.get("content")
    edits = mappings(details.get("edits"))
    exact = [
        before,
        after,
        details.get("oldString"),
        details.get("newString"),
        *(one.get("new_string") for one in edits),
    ]
    patch = "\n".join(_with_tabs(lines, "\n" + "\n".join(map(text, exact))))
    return [diffs.from_unified(text(details.get("filePath")), patch, before, after)]


def _with_tabs(lines: list[str], exact: str) -> list[str]:
    """Claude Code logs each leading tab of a patch as two spaces. `exact` is other text of the file, with its tabs."""
    if "\n\t" not in exact:
        return lines
    known = set(exact.split("\n"))
    return [line if line[1:] in known else _INDENT.sub(_as_tabs, line) for line in lines]


def _as_tabs(indent: re.Match[str]) -> str:
    return "\t" * (len(indent[0]) // 2)
