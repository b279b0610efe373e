"""Pi's tools: what their calls mean and how they turned out."""

import re
from collections.abc import Sequence

from viewer.agents import diffs
from viewer.agents.records import Json, mapping, mappings, text
from viewer.agents.results import Image, Result, shortened
from viewer.agents.vocabulary import Tool, describe, reading, unlisted, writing
from viewer.model.blocks import Block, Diff

TOOLS = {
    **{shell: Tool("shell", ("command",), shell=shell) for shell in ("bash", "powershell")},
    "read": reading("path"),
    "edit": writing("path"),
    "write": writing("path"),
    "grep": Tool("search", ("pattern",), searched=("path", "glob")),
    "find": Tool("search", ("pattern",)),
    "ls": Tool("search", ("path",)),
}

# The last line of a command that did not succeed.
_ENDING = re.compile(
    r"Command (?:exited with code (?P<code>-?[0-9]{1,9})|(?P<aborted>aborted)"
    r"|(?P<stopped>timed out|terminated)(?: after \S+ seconds| without an exit code))"
)
# Pi's own reasons for not running a call. Any other comes from an extension that blocked it.
_NOT_RUN = re.compile(r"Tool \S+ not found|Validation failed for tool|Tool call \S+ was not executed")


def describe_call(block: Block, name: str, args: Json) -> None:
    describe(block, name, TOOLS.get(name) or unlisted(args), args)
    block.diffs = shortened(_requested_edits(block))


def result_of(block: Block, message: Json, *, timed: bool = False) -> Result:
    """`timed` says that this version of Pi logs the duration of every call that it runs."""
    result = Result(text_in(message.get("content")), images=images_in(message.get("content")))
    patch = text(mapping(message.get("details")).get("patch"))
    result.diffs = [diffs.from_unified(block.target or "", patch)] if "\n@@" in patch else _requested_edits(block)
    before, _, last = result.output.rpartition("\n")
    if message.get("isError") is not True:
        result.exit_code = 0 if block.kind == "shell" else None
    elif block.kind == "shell" and (ending := _ENDING.fullmatch(last)):
        result.output, result.outcome = before.rstrip("\n"), "interrupted" if ending["aborted"] else "error"
        result.exit_code, result.stopped_by = int(ending["code"]) if ending["code"] else None, ending["stopped"]
    elif result.output == "Operation aborted":
        result.outcome = "interrupted"
    else:
        blocked = timed and "durationMs" not in message and not _NOT_RUN.match(result.output)
        result.outcome = "denied" if blocked else "error"
    return result


def full_result(block: Block, records: Sequence[Json]) -> Result | None:
    last = records[-1] if records else {}
    message = mapping(last.get("message")) or last
    if message.get("role") == "toolResult":
        return result_of(block, message)
    return Result(diffs=_requested_edits(block), images=images_in(message.get("content")))


def text_in(content: object) -> str:
    return text(content) or "\n\n".join(filter(None, (text(part.get("text")) for part in mappings(content))))


def images_in(content: object) -> list[Image]:
    parts = (part for part in mappings(content) if part.get("type") == "image")
    return [Image(text(part.get("mimeType")), text(part.get("data"))) for part in parts]


def _requested_edits(block: Block) -> list[Diff]:
    args, path = block.args or {}, block.target or ""
    if block.tool == "edit":
        # Older versions make one replacement for each call.
        edits = mappings(args.get("edits")) or [args]
        return [diffs.from_replacements(path, [(text(one.get("oldText")), text(one.get("newText"))) for one in edits])]
    return [diffs.from_new_file(path, text(args.get("content")))] if block.tool == "write" else []
