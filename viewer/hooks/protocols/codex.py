"""Codex's hooks. It runs a call that a hook answers with `ask`, and hides its own prompt while a hook waits."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from viewer.agents.codex import layout, tools
from viewer.hooks.payload import Payload
from viewer.hooks.protocols.base import EventKind, HookProtocol, arguments
from viewer.model.blocks import Block, Diff
from viewer.model.ids import session_id

_NAMESPACE = "collaboration"
# For the tools whose hooks give a `command`: the names that the log has for the tool and for that argument.
_LOGGED_NAMES = {"Bash": ("exec_command", "cmd"), "apply_patch": ("apply_patch", "patch")}


class CodexHooks(HookProtocol):
    agent = layout.AGENT
    events: ClassVar[Mapping[str, EventKind]] = {
        "SessionStart": "session_start",
        "SessionEnd": "session_end",
        "UserPromptSubmit": "turn_start",
        "Stop": "turn_end",
        "Interrupt": "interrupt",
        "PreToolUse": "before",
        "PermissionRequest": "permission",
        "PostToolUse": "after",
        "SubagentStart": "agent_start",
        "SubagentStop": "agent_end",
    }
    next_steps = (
        "Start `codex` once and trust the hooks on its review screen. Until then `codex exec` skips them without a "
        "word. Running sessions keep their old hooks."
    )
    # After 30 s the model is told that the call is running, and goes on without its result.
    blind_hold_s = 25

    def settings_file(self) -> Path:
        return layout.default_roots()[0].with_name("hooks.json")

    def sub_agent_id(self, root: str, native: str) -> str:
        return session_id(self.agent, native)

    def describe(self, block: Block, payload: Payload) -> None:
        name, args = payload.tool_name or "", arguments(payload)
        if name in _LOGGED_NAMES:
            name, command = _LOGGED_NAMES[name]
            args = {{"command": command, "description": "justification"}.get(key, key): args[key] for key in args}
        elif name.startswith(_NAMESPACE):
            name = f"{_NAMESPACE}.{name.removeprefix(_NAMESPACE).lstrip('.')}"
        tools.describe_call(block, name, args, payload.cwd)

    def edits(self, block: Block) -> list[Diff]:
        """None: a patch is shown as it was written, since a diff would not say that it moves or deletes a file."""
        return []
