"""Gemini CLI's tools: what their calls mean and how they turned out."""

import re
from collections.abc import Iterator, Sequence

from viewer.agents import diffs
from viewer.agents.records import Json, mapping, mappings, sequence, text
from viewer.agents.results import Image, Result, file_name, shortened
from viewer.agents.vocabulary import (
    Tool,
    ask,
    describe,
    fetching,
    plan_progress,
    reading,
    searching_web,
    steps_of,
    unlisted,
    writing,
)
from viewer.model.blocks import Block, Diff, Effect, Outcome

_GREP = Tool("search", ("pattern",), searched=("path", "dir_path", "include", "include_pattern"))
TOOLS = {
    "read_file": reading("file_path", "absolute_path"),
    "read_many_files": reading(),
    "write_file": writing("file_path"),
    "replace": writing("file_path"),
    "run_shell_command": Tool("shell", ("command",)),
    "grep_search": _GREP,
    "search_file_content": _GREP,
    "glob": Tool("search", ("pattern",)),
    "list_directory": Tool("search", ("dir_path", "path")),
    "web_fetch": fetching("url", "prompt"),
    "google_web_search": searching_web("query"),
    **dict.fromkeys(("invoke_agent", "delegate_to_agent"), Tool("agent", ("prompt", "objective", "agent_name"))),
    "save_memory": Tool("other", ("fact",), ("remember",)),
}

_FENCE = re.compile(r"</?untrusted_context>\n?")
# The shell tool ends its output with these lines, so a program that prints them earlier changes nothing.
_TRAILER = re.compile(r"(Exit Code|Signal|Background PIDs|Process Group PGID): (.*)|Error: \(none\)")
_LEAD = re.compile(r"\A(Command: .*?\nDirectory: [^\n]*\n)?(Output|Stdout): (\(empty\)$)?", re.DOTALL)
_TIMED_OUT = "Command was automatically cancelled because it exceeded the timeout"
_IN_BACKGROUND = ("Command moved to background", "Command is running in background")
_SAVED_TO = re.compile(r"Output too large\.[^\n]*see: ([^\n]*)")
_TRIMMED = re.compile(r"\A<tool_output_masked>|\[Tool output collapsed from previous turn: [^\]\n]*\] \.\.\.\Z")
_REFUSED = re.compile(
    r"\[Operation Cancelled\] Reason: User (did not allow|denied)"
    r"|(Error: )?(Tool execution|Agent execution|Command)( for \S+)? (was |is )?(denied|blocked|rejected)",
    re.IGNORECASE,
)


def describe_call(block: Block, name: str, args: Json, cwd: str | None) -> None:
    target, paths = None, [str(path) for path in sequence(args.get("include") or args.get("paths"))]
    if name == "ask_user":
        target = ask(block, args)
    elif name == "write_todos":
        block.plan = steps_of(args.get("todos"), "description")
        target = plan_progress(block.plan)
    elif name == "read_many_files":
        target = ", ".join(paths)
    describe(block, name, (TOOLS.get(name) or unlisted(args))._replace(folder=cwd or ""), args, target)
    block.cwd = (text(args.get("dir_path") or args.get("directory")) or None) if block.kind == "shell" else None
    if name == "read_many_files":
        block.effects = [Effect(kind="read", target=path) for path in paths]
    block.diffs = shortened(requested_edits(name, args))


def result_of(call: Json) -> Result | None:
    """None while the call is waiting or running."""
    status = call.get("status")
    if status not in ("success", "error", "cancelled"):
        return None
    responses = [mapping(part.get("functionResponse")) for part in mappings(call.get("result"))]
    told = [mapping(response.get("response")) for response in responses]
    output = "\n".join(filter(None, (text(one.get("output")) or text(one.get("error")) for one in told)))
    result = Result(_FENCE.sub("", output).rstrip() or text(call.get("resultDisplay")))
    result.images = images_in(
        [*mappings(call.get("result")), *(p for one in responses for p in mappings(one.get("parts")))]
    )
    if saved := _SAVED_TO.match(output):
        result.output_file = file_name(saved[1])
    if call.get("name") == "run_shell_command" and status == "success":
        read_shell_output(result)
    result.outcome = _outcome(text(status), result)
    args, shown = mapping(call.get("args")), mapping(call.get("resultDisplay"))
    patch, versions = text(shown.get("fileDiff")), (shown.get("originalContent"), shown.get("newContent"))
    made = [diffs.from_unified(text(args.get("file_path")), patch, *versions)] if "\n@@" in patch else []
    result.diffs = made or requested_edits(text(call.get("name")), args)
    return result


def trimmed_calls(messages: list[Json]) -> Iterator[str]:
    """The ids of the calls whose outputs these messages give in a shortened form."""
    for message in messages:
        results = [part for call in mappings(message.get("toolCalls")) for part in mappings(call.get("result"))]
        for part in [*mappings(message.get("content")), *results]:
            answer = mapping(part.get("functionResponse"))
            if any(_TRIMMED.search(text(value)) for value in mapping(answer.get("response")).values()):
                yield text(answer.get("id"))


def messages_in(record: Json) -> list[Json]:
    listed = record.get("messages") or mapping(record.get("$set")).get("messages")
    return [record] if "type" in record else mappings(listed)


def full_result(block: Block, records: Sequence[Json]) -> Result | None:
    for message in _own_messages(block, records[::-1]):
        if block.call_id is None:
            return Result(images=images_in(message.get("content")))
        for call in mappings(message.get("toolCalls")):
            if call.get("id") == block.call_id:
                return result_of(call) or Result(diffs=requested_edits(block.tool or "", block.args or {}))
    return None


def excerpt(block: Block, document: Json) -> list[Json]:
    return list(_own_messages(block, [document])) or [document]


def texts_in(content: object) -> list[str]:
    parts = [content] if not isinstance(content, list) else content
    found = (text(part) or text(mapping(part).get("text")) for part in parts if not mapping(part).get("thought"))
    return list(filter(None, found))


def images_in(content: object) -> list[Image]:
    inline = [mapping(part.get("inlineData")) for part in mappings(content)]
    return [
        Image(one["mimeType"], text(one.get("data")))
        for one in inline
        if text(one.get("mimeType")).startswith("image/")
    ]


def _own_messages(block: Block, records: Sequence[Json]) -> Iterator[Json]:
    return (message for record in records for message in messages_in(record) if message.get("id") == block.request)


def read_shell_output(result: Result) -> None:
    """Take the shell tool's own lines out of the output, and set what they say. The tool itself always succeeds."""
    result.running = result.output.startswith(_IN_BACKGROUND)
    if result.output.startswith(_TIMED_OUT):
        result.stopped_by = "timed out"
        return
    lines, facts = result.output.split("\n"), dict[str, str]()
    while lines and (fact := _TRAILER.fullmatch(lines[-1])) and fact[1] not in facts:
        facts[fact[1]] = fact[2]
        lines.pop()
    result.output = _LEAD.sub("", "\n".join(lines))
    if re.fullmatch(r"-?[0-9]{1,9}", facts.get("Exit Code", "")):
        result.exit_code = int(facts["Exit Code"])
    if re.fullmatch(r"[1-9][0-9]?|SIG[A-Z0-9]{2,8}", facts.get("Signal", "")):
        result.stopped_by = f"killed by signal {facts['Signal']}"


def _outcome(status: str, result: Result) -> Outcome:
    if status != "success" and _REFUSED.match(result.output):
        return "denied"
    if status == "cancelled" or result.output.startswith("Command was cancelled by user"):
        return "interrupted"
    return "error" if status == "error" or result.exit_code or result.stopped_by else "ok"


def requested_edits(name: str, args: Json) -> list[Diff]:
    path = text(args.get("file_path"))
    if name == "replace":
        return [diffs.from_replacements(path, [(text(args.get("old_string")), text(args.get("new_string")))])]
    return [diffs.from_new_file(path, text(args.get("content")))] if name == "write_file" else []
