"""Gemini CLI's hooks. A hook cannot answer its prompt, and a hook's `ask` would override the user's own deny policy."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from viewer.agents.gemini import layout, tools
from viewer.agents.records import Json, mapping, text
from viewer.agents.results import Result
from viewer.hooks.payload import Payload
from viewer.hooks.protocols.base import EventKind, HookProtocol, arguments
from viewer.model.blocks import Block, Diff


class GeminiHooks(HookProtocol):
    agent = layout.AGENT
    events: ClassVar[Mapping[str, EventKind]] = {
        "SessionStart": "session_start",
        "SessionEnd": "session_end",
        "BeforeAgent": "turn_start",
        "AfterAgent": "turn_end",
        "BeforeTool": "before",
        "Notification": "permission",
        "AfterTool": "after",
    }
    next_steps = "Restart running sessions. Gemini CLI runs hooks only in folders that you have trusted (/permissions)."
    blind_hold_s = 50
    answers_prompts = False
    context_bytes = 30_000
    # It has no event after a compression, and drops the context of a session that starts with /clear.
    context_events = ("turn_start", "after")

    def settings_file(self) -> Path:
        return layout.default_roots()[0].with_name("settings.json")

    def switched_off(self, settings: Json) -> str | None:
        is_off = mapping(settings.get("hooksConfig")).get("enabled") is False
        return "`hooksConfig.enabled` is false" if is_off else None

    def timeout(self, kind: EventKind) -> int:
        return super().timeout(kind) * 1000

    def kind_of(self, payload: Payload) -> EventKind | None:
        kind = super().kind_of(payload)
        return None if kind == "permission" and payload.notification_type != "ToolPermission" else kind

    def describe(self, block: Block, payload: Payload) -> None:
        name, args = (payload.tool_name, arguments(payload)) if payload.tool_name else _prompted(payload.details or {})
        tools.describe_call(block, name, args, payload.cwd)

    def is_prompt_for(self, prompted: Block, call: Block) -> bool:
        if prompted.tool == "edit":
            return call.kind == "write" and (prompted.target or "").endswith((call.target or "").lstrip("./"))
        return prompted.kind != "shell" and call.kind not in ("shell", "write", "agent") and call.type == prompted.type

    def edits(self, block: Block) -> list[Diff]:
        return tools.requested_edits(block.tool or "", block.args or {})

    def result(self, payload: Payload) -> Result:
        response = mapping(payload.tool_response)
        told = {"output": "\n".join(tools.texts_in(response.get("llmContent")))}
        status = "error" if response.get("error") else "success"
        call = {"name": payload.tool_name, "status": status, "result": [{"functionResponse": {"response": told}}]}
        return tools.result_of(call) or Result()

    def deny(self, reason: str) -> str:
        return json.dumps({"decision": "deny", "reason": reason})


def _prompted(details: Json) -> tuple[str, Json]:
    """A prompt's notification names no tool and has only some of the arguments."""
    match details.get("type"):
        case "exec":
            return "run_shell_command", {"command": text(details.get("command"))}
        case "edit":
            return "edit", {"file_path": text(details.get("filePath")), "patch": text(details.get("fileDiff"))}
        case "ask_user":
            return "ask_user", {}
    return text(details.get("toolName") or details.get("title")) or "tool", {"prompt": text(details.get("prompt"))}
