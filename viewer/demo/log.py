"""Writing a log in Claude Code's format."""

import json
import uuid
from collections.abc import Mapping
from datetime import UTC, datetime
from difflib import ndiff
from pathlib import Path
from typing import Any

MODEL = "claude-sonnet-4-5"


class Log:
    def __init__(self, path: Path, session: str, cwd: Path, branch: str, agent: str | None = None) -> None:
        self.path, self.session, self.cwd = path, session, cwd
        self._envelope: dict[str, Any] = {"sessionId": session, "cwd": str(cwd), "gitBranch": branch}
        self._envelope |= {"isSidechain": True, "agentId": agent} if agent else {"isSidechain": False}
        self._last: str | None = None
        self._context = 14_000
        path.parent.mkdir(parents=True, exist_ok=True)

    def child(self, agent: str, call: str, description: str) -> "Log":
        path = self.path.with_suffix("") / "subagents" / f"agent-{agent}.jsonl"
        log = Log(path, self.session, self.cwd, self._envelope["gitBranch"], agent)
        path.with_suffix(".meta.json").write_text(json.dumps({"toolUseId": call, "description": description}))
        return log

    def title(self, title: str) -> None:
        self._write("ai-title", aiTitle=title)

    def prompt(self, text: str) -> None:
        self._write("user", message={"role": "user", "content": text})

    def think(self, text: str) -> None:
        self._reply({"type": "thinking", "thinking": text}, "tool_use")

    def say(self, text: str) -> None:
        self._reply({"type": "text", "text": text}, "tool_use")

    def conclude(self, text: str, seconds: float) -> None:
        self._reply({"type": "text", "text": text}, "end_turn")
        self._write("system", subtype="turn_duration", durationMs=round(seconds * 1000))

    def call(self, tool: str, **arguments: object) -> str:
        call = f"toolu_{uuid.uuid4().hex[:24]}"
        self._reply({"type": "tool_use", "id": call, "name": tool, "input": arguments}, "tool_use")
        return call

    def result(self, call: str, output: str, *, failed: bool = False, **details: object) -> None:
        part = {"type": "tool_result", "tool_use_id": call, "content": output, "is_error": failed}
        self._write("user", message={"role": "user", "content": [part]}, toolUseResult=details)

    def edit(self, path: str, line: int, old: str, new: str) -> None:
        """A successful edit of whole lines, from number `line` on."""
        before, after = old.split("\n"), new.split("\n")
        lines = [change[0] + change[2:] for change in ndiff(before, after) if not change.startswith("?")]
        hunk = {"oldStart": line, "oldLines": len(before), "newStart": line, "newLines": len(after), "lines": lines}
        call = self.call("Edit", file_path=path, old_string=old, new_string=new)
        self.result(call, f"The file {path} has been updated.", filePath=path, structuredPatch=[hunk])

    def compact(self, summary: str) -> None:
        sizes = {"trigger": "auto", "preTokens": self._context, "postTokens": 15_000}
        self._write("system", subtype="compact_boundary", compactMetadata=sizes)
        self._write("user", message={"role": "user", "content": summary}, isCompactSummary=True)
        self._context = 15_000

    def _reply(self, part: dict[str, object], stop_reason: str) -> None:
        self._context += 900
        usage = {"input_tokens": 40, "cache_read_input_tokens": self._context, "output_tokens": len(str(part)) // 4}
        message = {"id": f"msg_{uuid.uuid4().hex}", "role": "assistant", "model": MODEL, "content": [part]}
        self._write("assistant", message=message | {"stop_reason": stop_reason, "usage": usage})

    def _write(self, kind: str, **fields: object) -> None:
        parent, self._last = self._last, str(uuid.uuid4())
        record = {"type": kind, "uuid": self._last, "parentUuid": parent, "timestamp": datetime.now(UTC).isoformat()}
        append(self.path, record | self._envelope | fields)


def append(path: Path, record: Mapping[str, object]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.write(json.dumps(record) + "\n")
