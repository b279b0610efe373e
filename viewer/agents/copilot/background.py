"""Commands and sub-agents that go on after their call has returned. Their end is told by a later record."""

import re

from viewer.agents.adapter import Adapter
from viewer.agents.copilot.state import State
from viewer.agents.records import Json, integer, text
from viewer.agents.results import Result, add_later_output, end_later
from viewer.model.blocks import LEFT_RUNNING, Block, Outcome

_SHELL_ID = re.compile(r"shellId: ([\w-]+)")
_READERS, _STOPPERS = ("read_bash", "read_powershell"), ("stop_bash", "stop_powershell")


def note_result(adapter: Adapter[State], call: Block, result: Result) -> None:
    """Before a call is completed: remember a command that it leaves running, or update one that it asked about."""
    if result.running and (shell := _SHELL_ID.search(result.output.rpartition("\n")[2])):
        adapter.batch.remember(_key(adapter, shell[1]), call.id)
    if call.tool not in (*_READERS, *_STOPPERS) or not (command := _command(adapter, call.args or {})):
        return
    if call.tool in _STOPPERS:
        if result.outcome == "ok" and command.label == LEFT_RUNNING:
            _end(adapter, command, "interrupted")
    elif result.exit_code is not None:
        add_later_output(command, result.output)
        # The failure is counted on the command.
        call.benign = bool(result.exit_code) or None
        _end(adapter, command, "error" if result.exit_code else "ok", result.exit_code)


def note_notification(adapter: Adapter[State], about: Json) -> None:
    code = integer(about.get("exitCode"))
    if about.get("type") == "shell_completed" and code is not None and (command := _command(adapter, about)):
        _end(adapter, command, "error" if code else "ok", code)


def note_sub_agent_end(adapter: Adapter[State], call: Block | None, outcome: Outcome, reason: str = "") -> None:
    """`call` is the main agent's call that started it."""
    if call and call.label == LEFT_RUNNING:
        add_later_output(call, reason)
        end_later(call, outcome, None, adapter.time)
        adapter.main.put(call)


def _command(adapter: Adapter[State], naming: Json) -> Block | None:
    block_id = adapter.batch.recall(_key(adapter, text(naming.get("shellId"))))
    return adapter.draft.get(block_id) if block_id else None


def _key(adapter: Adapter[State], shell: str) -> str:
    return f"shell {adapter.draft.session.id} {shell}"


def _end(adapter: Adapter[State], command: Block, outcome: Outcome, exit_code: int | None = None) -> None:
    end_later(command, outcome, exit_code, adapter.time)
    adapter.draft.put(command)
