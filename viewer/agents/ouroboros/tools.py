"""Ouroboros's tools: what their calls mean and how they turned out."""

import re
from collections.abc import Sequence

from viewer.agents import diffs
from viewer.agents.records import Json, integer, mapping, text
from viewer.agents.results import Result, shortened
from viewer.agents.vocabulary import Tool, command_of, describe, fetching, reading, unlisted, writing
from viewer.model.blocks import Block, Diff, Outcome

_SHELL = Tool("shell")
TOOLS = {
    **dict.fromkeys(("read_file", "repo_read", "drive_read"), reading("path")),
    **dict.fromkeys(("write_file", "edit_text", "apply_patch", "drive_write", "repo_write_commit"), writing("path")),
    **dict.fromkeys(("list_files", "repo_list", "drive_list"), Tool("search", ("path", "dir"))),
    "search_code": Tool("search", ("query",), searched=("path",)),
    **dict.fromkeys(("run_command", "run_shell"), _SHELL),
    "run_script": Tool("other", ("script", "path"), ("execute",)),
    "web_search": fetching("query"),
    "browse_page": fetching("url"),
    "schedule_subagent": Tool("agent", ("objective", "description", "text")),
    "update_scratchpad": Tool("other", ("content",)),
    "send_user_message": Tool("other", ("text", "message")),
}

_EXIT_CODE = re.compile(r"(?:⚠️ \w+: )?exit_code=(-?\d{1,9})")


def describe_call(block: Block, name: str, args: Json) -> None:
    tool = TOOLS.get(name) or unlisted(args)
    describe(block, name, tool, args, command_of(args.get("cmd") or args.get("command")) if tool is _SHELL else None)
    block.diffs = shortened(_edits(name, args))


def result_of(row: Json) -> Result:
    if row.get("type") == "tool_call_timeout":
        return Result(f"No result after {row.get('timeout_sec')} s.", "error")
    output, exit_code = text(row.get("result_preview")), integer(row.get("exit_code"))
    if exit_code is None and (exited := _EXIT_CODE.match(output)):
        exit_code = int(exited[1])
    edits = _edits(text(row.get("tool")), mapping(row.get("args")))
    return Result(output, _outcome(row, output, exit_code), exit_code, edits)


def full_result(block: Block, records: Sequence[Json]) -> Result | None:
    return next((result_of(row) for row in records if "result_preview" in row), None)


def _outcome(row: Json, output: str, exit_code: int | None) -> Outcome:
    status = text(row.get("status")).lower()
    if status.endswith("blocked") or (not status and re.match(r"⚠️ \w*BLOCKED", output)):
        return "denied"
    if status == "interrupted":
        return "interrupted"
    if status:
        return "ok" if status.startswith("ok") and row.get("is_error") is not True else "error"
    return "error" if exit_code or row.get("is_error", output.startswith("⚠")) is True else "ok"


def _edits(name: str, args: Json) -> list[Diff]:
    path = text(args.get("path"))
    if name == "edit_text":
        return [diffs.from_replacements(path, [(text(args.get("old_str")), text(args.get("new_str")))])]
    return [diffs.from_new_file(path, text(args.get("content")))] if name == "write_file" else []
