"""Telling a permission prompt from a running command, for agents whose logs show both as a call with no result.

A command runs as a child of the agent. So if a call is pending and no child is newer than it, the agent is probably
asking for permission.
"""

import time
from collections.abc import Callable
from datetime import UTC, datetime

from viewer.agents.probe import LogState
from viewer.follow.processes import Process
from viewer.model.blocks import Block
from viewer.model.status import FOR_PERMISSION, Presence

# How long an agent may take to start a command that needs no permission.
PROMPT_AFTER_S = 2.0
# The same for logging a command's result. It counts from when the command was last seen, up to a second before its end.
RESULT_WITHIN_S = 4.0
# A call may be logged a moment after its process has started.
_LOGGING_DELAY_S = 0.2
# Agents run short commands of their own, such as `git`, while a prompt is shown. A child ends a wait at this age.
_BRIEF_S = 0.5


class PromptDetector:
    """One instance follows one session."""

    def __init__(self) -> None:
        # When a command was last seen, and the call that it was taken for.
        self._busy_at, self._busy_call = 0.0, ""
        self._wait: Presence | None = None

    def look(self, log: LogState, calls: list[Block], commands: Callable[[float], list[Process]]) -> Presence:
        """`calls` are the pending calls that may hold the agent up. `commands` lists those started since a time."""
        now, wait, self._wait = time.time(), self._wait, None
        if not (asking := [call for call in calls if call.kind in ("shell", "write")]):
            return Presence(alive=True, may_be_asking=any(map(_may_ask_unnoticed, calls)))
        first = asking[0]
        called = min(first.time.timestamp(), log.modified) if first.time else log.modified
        wait = wait if wait and wait.call == first.id else None
        if any(not wait or now - one.started >= _BRIEF_S for one in commands(called - _LOGGING_DELAY_S)):
            self._busy_at, self._busy_call = now, first.id
            return Presence(alive=True, status="working", call=first.id)
        if not log.session.may_ask or not all(map(_is_quick_or_has_process, calls)):
            return Presence(alive=True, may_be_asking=True)
        awaits_result = first.id == self._busy_call and now - self._busy_at < RESULT_WITHIN_S
        if not (wait or awaits_result) and now - max(log.modified, self._busy_at) >= PROMPT_AFTER_S:
            since = datetime.fromtimestamp(max(called, min(log.session.activity, now), self._busy_at), UTC)
            wait = Presence(True, "waiting", FOR_PERMISSION, since, call=first.id, certain=False)
        self._wait = wait
        return wait or Presence(alive=True)


def _is_quick_or_has_process(call: Block) -> bool:
    """Web requests, MCP tools and sub-agents can be slow without starting a process."""
    return call.kind in ("shell", "write", "read", "search") or call.plan is not None


def _may_ask_unnoticed(call: Block) -> bool:
    """Waiting for a sub-agent or an earlier call needs no permission."""
    return not (call.kind == "agent" or call.waits_for or _is_quick_or_has_process(call))
