"""Claude Code's hooks."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from viewer.agents.claude import layout, tools
from viewer.agents.records import Json, mapping, text
from viewer.agents.results import Result
from viewer.hooks.payload import Payload
from viewer.hooks.protocols.base import EventKind, HookProtocol, arguments, specific
from viewer.model.blocks import Block, Diff
from viewer.model.ids import child_id


class ClaudeHooks(HookProtocol):
    agent = layout.AGENT
    events: ClassVar[Mapping[str, EventKind]] = {
        "SessionStart": "session_start",
        "SessionEnd": "session_end",
        "UserPromptSubmit": "turn_start",
        "Stop": "turn_end",
        "StopFailure": "turn_failed",
        "PreToolUse": "before",
        "PermissionRequest": "permission",
        "PostToolUse": "after",
        "PostToolUseFailure": "after",
        "SubagentStart": "agent_start",
        "SubagentStop": "agent_end",
    }
    next_steps = "Nothing more to do: running sessions take up the change."
    shared_hold_s = 12 * 3600
    has_logged_ids = True

    def settings_file(self) -> Path:
        return layout.default_roots()[0].with_name("settings.json")

    def switched_off(self, settings: Json) -> str | None:
        return "`disableAllHooks` is set" if settings.get("disableAllHooks") is True else None

    def sub_agent_id(self, root: str, native: str) -> str:
        return child_id(root, native)

    def is_interactive(self, interface: str) -> bool:
        """`claude -p` and the SDKs are "sdk-cli", "sdk-ts" and so on."""
        return not interface.startswith("sdk")

    def describe(self, block: Block, payload: Payload) -> None:
        tools.describe_call(block, payload.tool_name or "", arguments(payload))

    def edits(self, block: Block) -> list[Diff]:
        return tools.requested_edits(block.tool or "", block.args or {})

    def result(self, payload: Payload) -> Result:
        if payload.hook_event_name == "PostToolUseFailure":
            failure = {"content": text(payload.error), "is_error": True}
            return tools.result_of(failure, {"toolUseResult": {"interrupted": payload.is_interrupt}})
        response = mapping(payload.tool_response)
        parts = (response.get("stdout"), response.get("stderr"), mapping(response.get("file")).get("content"))
        return Result("\n".join(filter(None, map(text, (*parts, response.get("content"), payload.tool_response)))))

    def ask(self, reason: str) -> str:
        return specific("PreToolUse", permissionDecision="ask", permissionDecisionReason=reason)

    def allow_prompt(self, block: Block, answers: Mapping[str, str]) -> str:
        """For a question or a plan, an allow counts only together with the call's input."""
        if block.type != "question":
            return super().allow_prompt(block, answers)
        updated = (block.args or {}) | ({"answers": dict(answers)} if answers else {})
        return specific("PermissionRequest", decision={"behavior": "allow", "updatedInput": updated})
