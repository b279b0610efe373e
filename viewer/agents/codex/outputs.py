"""How Codex's calls turned out. An output is what the model was told, and has no error flag; a report is an
event about the same call, and is exact."""

import json
import re

from viewer.agents import diffs
from viewer.agents.records import Json, embedded, integer, mapping, mappings, sequence, text
from viewer.agents.results import Image, Result
from viewer.model.blocks import Diff

OUTPUTS = ("function_call_output", "custom_tool_call_output", "local_shell_call_output", "tool_search_output")
# The model's provider runs these, and one record holds both the call and its result.
HOSTED_CALLS = ("web_search_call", "image_generation_call")
COMMAND_REPORTS = ("exec_command_end", "CommandExecution")
PATCH_REPORTS = ("patch_apply_end", "FileChange")
PLUGIN_REPORTS = ("mcp_tool_call_end", "McpToolCall")
REPORTS = (*COMMAND_REPORTS, *PATCH_REPORTS, *PLUGIN_REPORTS)

_HEADED = re.compile(r"(?:Command: |Chunk ID: |Wall time|Exit code: |Script (?:completed|failed|running))")
_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d{1,9})$", re.MULTILINE)
_STILL_RUNNING = re.compile(r"^(?:Process running with session|Script running with cell) ID (\S+)$", re.MULTILINE)
_REFUSED = re.compile(
    r"((exec command|patch|command) )?rejected( by user|:)"
    r"|(Command|Tool call) blocked by \w+ hook|user (rejected|declined)"
    r"|(\w+ failed|execution error)\b.*\bRejected\(",
    re.IGNORECASE | re.DOTALL,
)
_FAILED = re.compile(
    r"(apply_patch verification|collab \w+|\w+) failed\b|failed (to|in) |execution error|unsupported call"
    r"|unable to locate image|Full-history forked agents inherit"
)
_SCRIPT_ERROR = "Script error:\n"
_DATA_URL = re.compile(r"data:([\w/+.-]+);base64,")


def payload_of(record: Json) -> Json:
    payload = mapping(record.get("payload")) or record
    return mapping(payload.get("item")) if payload.get("type") == "item_completed" else payload


def texts_in(content: object) -> list[str]:
    return (
        [content]
        if isinstance(content, str)
        else [part["text"] for part in mappings(content) if text(part.get("text"))]
    )


def images_in(content: object) -> list[Image]:
    urls = [text(part) or text(mapping(part).get("image_url")) for part in sequence(content)]
    return [Image(match[1], url[match.end() :]) for url in urls if (match := _DATA_URL.match(url))]


def output_text(payload: Json) -> str:
    output = payload.get("output")
    parts = texts_in(mapping(output).get("content") or output)
    return "".join(part if part.endswith("\n") or part is parts[-1] else f"{part}\n" for part in parts)


def handle_of(payload: Json) -> str | None:
    """The id under which a process or script that is still running can be waited for."""
    head, _ = _split(output_text(payload))
    found = _STILL_RUNNING.search(head)
    return found[1] if found else None


def output_result(payload: Json) -> Result:
    said = output_text(payload)
    head, body = _split(said)
    exited = _EXIT_CODE.search(head)
    result = Result(body, exit_code=int(exited[1]) if exited else None, images=images_in(payload.get("output")))
    if not head and "metadata" in (wrapped := embedded(said) if said.startswith("{") else {}):
        result.output, result.exit_code = (
            text(wrapped.get("output")),
            integer(mapping(wrapped["metadata"]).get("exit_code")),
        )
    failed = head.startswith("Script failed") or mapping(payload.get("output")).get("success") is False
    cause = cause_in(result.output) if failed else result.output
    result.output = result.output.removeprefix(_SCRIPT_ERROR) if failed else result.output
    # A program's own output may say anything, so only Codex's own messages are searched for a cause.
    own_words = failed or (not head and result.exit_code is None)
    if own_words and _REFUSED.match(cause):
        result.outcome = "denied"
    elif re.match(r"(Wall time: .*\n)?aborted( by user|$)", said):
        result.outcome = "interrupted"
    elif failed or result.exit_code or (own_words and _FAILED.match(result.output)):
        result.outcome = "error"
    return result


def hosted_result(payload: Json) -> Result:
    is_image = "image" in f"{payload.get('type')} {payload.get('kind')}" and text(payload.get("result"))
    images = [Image("image/png", payload["result"])] if is_image else []
    return Result(outcome="error" if payload.get("status") == "failed" else "ok", images=images)


def cause_in(output: str) -> str:
    """Why a script failed, which follows whatever it had printed."""
    return output.rpartition(_SCRIPT_ERROR)[2]


def report_result(report: Json) -> Result:
    streams = "".join(text(report.get(stream)) for stream in ("stdout", "stderr"))
    result = Result(text(report.get("aggregated_output")) or streams, exit_code=integer(report.get("exit_code")))
    failed = report.get("status") == "failed" or report.get("success") is False or result.exit_code
    if report.get("type") in PLUGIN_REPORTS:
        given = mapping(report.get("result"))
        answer = mapping(given.get("Ok")) or given
        data = [
            json.dumps(answer[key], indent=2, ensure_ascii=False, sort_keys=True)
            for key in ("structuredContent",)
            if answer.get(key)
        ]
        result.output = text(given.get("Err")) or "\n".join([*texts_in(answer.get("content")), *data])
        failed = failed or "Err" in given or answer.get("isError") is True
    result.outcome = "denied" if report.get("status") == "declined" else "error" if failed else "ok"
    result.diffs = [_edit(path, mapping(change)) for path, change in sorted(mapping(report.get("changes")).items())]
    return result


def _split(said: str) -> tuple[str, str]:
    head, found, body = said.partition("\nOutput:\n") if _HEADED.match(said) else ("", "", said)
    return (head, body) if found else ("", said)


def _edit(path: str, change: Json) -> Diff:
    if change.get("type") == "add":
        return diffs.from_new_file(path, text(change.get("content")))
    if change.get("type") == "delete":
        return diffs.from_deleted_file(path, text(change.get("content")))
    return diffs.from_unified(text(change.get("move_path")) or path, text(change.get("unified_diff")))
