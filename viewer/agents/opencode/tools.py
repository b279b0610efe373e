"""OpenCode's tools: what their calls mean and how they turned out."""

import re
from collections.abc import Sequence
from itertools import islice

from msgspec.structs import replace

from viewer.agents import diffs
from viewer.agents.patches import describe_patch, requested_edits
from viewer.agents.records import Json, integer, mapping, mappings, sequence, text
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
from viewer.model.blocks import Block, Diff

TOOLS = {
    "bash": Tool("shell", ("command",)),
    "read": reading("filePath"),
    **dict.fromkeys(("edit", "multiedit", "write"), writing("filePath")),
    "grep": Tool("search", ("pattern",), searched=("path", "include")),
    "glob": Tool("search", ("pattern",)),
    "list": Tool("search", ("path",)),
    "lsp": Tool("search", ("filePath",)),
    "webfetch": fetching("url"),
    **dict.fromkeys(("websearch", "codesearch"), searching_web("query")),
    "task": Tool("agent", ("description",)),
}

_REJECTED, _DISMISSED = "The user rejected permission", "The user dismissed this question"
_DENIED = (_REJECTED, _DISMISSED, "The user has specified a rule")
_SHELL_NOTES = re.compile(r"<(shell|bash)_metadata>\n(.*)\n</\1_metadata>\s*", re.DOTALL)
_COMPARED_LINES = 100
_DATA_URL = re.compile(r"data:(image/[\w.+-]+);base64,")


def describe_call(block: Block, part: Json, folder: str) -> None:
    name, args = text(part.get("tool")), mapping(mapping(part.get("state")).get("input"))
    if name in ("apply_patch", "patch"):
        describe_patch(block, name, args, text(args.get("patchText")))
        return
    tool, target = TOOLS.get(name) or unlisted(args), None
    if name == "question":
        target = ask(block, args)
    elif name == "todowrite":
        block.plan = steps_of(args.get("todos"), "content")
        target = plan_progress(block.plan)
    elif name == "bash":
        tool, block.cwd = tool._replace(folder=folder), text(args.get("workdir")) or None
    describe(block, name, tool, args, target)
    block.diffs = shortened(_requested_edits(block))


def result_of(block: Block, state: Json) -> Result:
    metadata, error = mapping(state.get("metadata")), text(state.get("error"))
    result = Result(text(state.get("output")), images=images_in(mappings(state.get("attachments"))))
    result.diffs = _edits(block, metadata)
    result.output_file = file_name(text(metadata.get("outputPath")))
    if state.get("status") == "error":
        interrupted = metadata.get("interrupted") is True or error == "Tool execution aborted"
        result.outcome = "interrupted" if interrupted else "denied" if error.startswith(_DENIED) else "error"
        result.output = "\n".join(filter(None, [text(metadata.get("output")), error]))
    elif state.get("status") != "completed":
        result.outcome, result.output = "unfinished", text(metadata.get("output"))
    elif block.kind == "shell":
        _read_exit(result, metadata)
    return result


def add_answers(block: Block, state: Json) -> None:
    """The answers to each question are a list of the chosen options."""
    answers = [", ".join(map(text, sequence(one))) for one in sequence(mapping(state.get("metadata")).get("answers"))]
    if block.questions and len(answers) == len(block.questions):
        pairs = zip(block.questions, answers, strict=True)
        block.questions = [replace(question, answer=answer or None) for question, answer in pairs]


def ends_turn(state: Json) -> bool:
    """A refusal at the prompt stops the agent, unless the user gave feedback with it."""
    error = text(state.get("error"))
    return error.startswith((_REJECTED, _DISMISSED)) and "with the following feedback" not in error


def full_result(block: Block, records: Sequence[Json]) -> Result | None:
    parts = [mapping(record.get("part")) for record in records]
    if block.is_call:
        return result_of(block, mapping(parts[-1].get("state"))) if parts else None
    return Result(images=images_in(parts))


def images_in(files: list[Json]) -> list[Image]:
    urls = (text(file.get("url")) for file in files)
    return [Image(found[1], url[found.end() :]) for url in urls if (found := _DATA_URL.match(url))]


def _read_exit(result: Result, metadata: Json) -> None:
    """A command is `completed` however it ended. If it was stopped, its exit code is null."""
    result.exit_code = integer(metadata.get("exit"))
    if result.exit_code is not None:
        result.outcome = "error" if result.exit_code else "ok"
    elif "exit" in metadata:
        start = max(result.output.rfind(f"<{name}_metadata>") for name in ("shell", "bash"))
        notes = found[2] if (found := _SHELL_NOTES.fullmatch(result.output, max(0, start))) else ""
        if "User aborted" in notes:
            result.outcome, result.output = "interrupted", result.output[:start].rstrip("\n")
        else:
            result.outcome, result.stopped_by = "error", "timed out" if "timeout" in notes else "terminated"


def _edits(block: Block, metadata: Json) -> list[Diff]:
    """OpenCode's own diffs have line numbers, but lose the indentation that all their lines share."""
    requested, applied = _requested_edits(block), _applied_edits(block, metadata) if block.kind == "write" else []
    logged = "\n".join(diff.text for diff in applied)
    added = (line[1:] for diff in requested for line in diff.text.split("\n") if line.startswith("+"))
    return applied if applied and all(line in logged for line in islice(added, _COMPARED_LINES)) else requested


def _applied_edits(block: Block, metadata: Json) -> list[Diff]:
    """Older versions also log the whole file, before and after."""
    whole = mapping(metadata.get("filediff")) | {"relativePath": block.target, "patch": metadata.get("diff")}
    edits = []
    for file in mappings(metadata.get("files")) or [whole]:
        path, patch = text(file.get("relativePath")), text(file.get("patch")) or text(file.get("diff"))
        if not path or "\n@@" not in patch:
            return []
        edits.append(diffs.from_unified(path, patch, file.get("before"), file.get("after")))
    return edits


def _requested_edits(block: Block) -> list[Diff]:
    args, path = block.args or {}, block.target or ""
    if block.tool in ("edit", "multiedit"):
        edits = mappings(args.get("edits")) or [args]
        pairs = [(text(one.get("oldString")), text(one.get("newString"))) for one in edits]
        return [diffs.from_replacements(path, pairs, everywhere=any(one.get("replaceAll") is True for one in edits))]
    if block.tool == "write":
        return [diffs.from_new_file(path, text(args.get("content")))]
    return requested_edits(text(args.get("patchText"))) if block.kind == "write" else []
