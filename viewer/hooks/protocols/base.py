"""What differs between agents' hooks: where they are set up, what their events mean, and which replies they obey."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, Literal

from viewer.agents.records import Json, mapping, text
from viewer.agents.registry import ADAPTERS
from viewer.agents.results import Result
from viewer.hooks.payload import Payload
from viewer.model.blocks import Block, Diff

EventKind = Literal[
    "session_start",
    "session_end",
    "turn_start",
    "turn_end",
    "turn_failed",
    "interrupt",
    "before",
    "permission",
    "after",
    "agent_start",
    "agent_end",
]
# A hook may wait this much longer than the viewer's own deadline, and the agent that much longer again.
GRACE_S = 2
_SHORT_TIMEOUT_S = 10


class HookProtocol(ABC):
    agent: ClassVar[str]
    events: ClassVar[Mapping[str, EventKind]]
    # What the user must still do after an install.
    next_steps: ClassVar[str]
    # The longest hold while the agent shows nothing of it. An agent with no terminal stalls for this long.
    blind_hold_s: ClassVar[int] = 25
    # The longest hold while the agent's own prompt is showing too, if it can do that.
    shared_hold_s: ClassVar[int] = 0
    # Whether a hook can answer the agent's own permission prompt.
    answers_prompts: ClassVar[bool] = True
    # Whether a call has the same id in its hooks and in the log.
    has_logged_ids: ClassVar[bool] = False
    # The most context that the agent takes whole from a hook.
    context_bytes: ClassVar[int] = 9_000
    # The events at which context can be given. With only "session_start", that event follows each compaction too.
    context_events: ClassVar[tuple[EventKind, ...]] = ("session_start",)

    @property
    def label(self) -> str:
        return ADAPTERS[self.agent].label

    @abstractmethod
    def settings_file(self) -> Path: ...

    def switched_off(self, settings: Json) -> str | None:
        """The setting that stops all hooks from running, in words."""
        return None

    def timeout(self, kind: EventKind) -> int:
        """The value of a hook's `timeout` setting. The hook's own deadline always comes first."""
        longest = {"before": self.blind_hold_s, "permission": max(self.blind_hold_s, self.shared_hold_s)}
        return longest.get(kind, 0) + _SHORT_TIMEOUT_S

    def kind_of(self, payload: Payload) -> EventKind | None:
        return self.events.get(payload.hook_event_name)

    def sub_agent_id(self, root: str, native: str) -> str:
        """The id of a sub-agent's session, as its log will give it."""
        return root

    def is_interactive(self, interface: str) -> bool:
        """Whether it has a prompt that a hook can safely call up, and that stays usable while a hook waits."""
        return False

    @abstractmethod
    def describe(self, block: Block, payload: Payload) -> None:
        """Fill in the call as the adapter will from the log, so that rules see the same in both."""

    def is_prompt_for(self, prompted: Block, call: Block) -> bool:
        """Whether a prompt that does not repeat its call's arguments may be about this call."""
        return False

    @abstractmethod
    def edits(self, block: Block) -> list[Diff]:
        """The call's diffs, uncut."""

    def result(self, payload: Payload) -> Result:
        return Result(text(payload.tool_response))

    def deny(self, reason: str) -> str:
        """Codex runs the call if the reason is empty, or if the reply has a key that it does not know."""
        return specific("PreToolUse", permissionDecision="deny", permissionDecisionReason=reason)

    def ask(self, reason: str) -> str:
        """Only for an agent that `is_interactive`."""
        raise NotImplementedError

    def warn(self, message: str) -> str:
        return json.dumps({"systemMessage": message})

    def allow_prompt(self, block: Block, answers: Mapping[str, str]) -> str:
        return specific("PermissionRequest", decision={"behavior": "allow"})

    def refuse_prompt(self, message: str) -> str:
        return specific("PermissionRequest", decision={"behavior": "deny", "message": message})

    def context(self, event: str, given: str) -> str:
        return specific(event, additionalContext=given)


def specific(event: str, **fields: object) -> str:
    return json.dumps({"hookSpecificOutput": {"hookEventName": event, **fields}})


def arguments(payload: Payload) -> Json:
    given = payload.tool_input
    return mapping(given) if isinstance(given, dict) or given is None else {"input": given}
