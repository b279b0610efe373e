"""Commands and sub-agents that Claude Code runs in the background. Their calls return at once, and always succeed.
The real result comes later, in a notification or in the output of a tool that asks for it."""

import re
from typing import Any

from viewer.agents.adapter import Adapter
from viewer.agents.claude.prompts import TaskEnd, inside
from viewer.agents.records import Json, mapping, text
from viewer.agents.results import Result, add_later_output, end_later
from viewer.model.blocks import LEFT_RUNNING, Block, Outcome
from viewer.model.ids import block_id

_STARTED = re.compile(r"Command (?:running in|was manually|did not complete)[^\n]{0,120}?\bID: ([\w-]+)")
_EXIT_CODE = re.compile(r"\bexit code (-?\d{1,9})\)?$")
_OUTCOMES: dict[str, Outcome] = {
    **{"completed": "ok", "failed": "error"},
    **{"killed": "interrupted", "stopped": "interrupted"},
}
_READERS = ("TaskOutput", "BashOutput")
_KILLERS = ("TaskStop", "KillShell", "KillBash")


def note_start(adapter: Adapter[Any], call: Block, record: Json, result: Result) -> None:
    """Before a call is completed: mark it as left running, if its result says so."""
    if call.kind not in ("shell", "agent") or call.completed or result.outcome != "ok":
        return
    details, started = mapping(record.get("toolUseResult")), _STARTED.match(result.output)
    task = text(details.get("backgroundTaskId")) or (started and started[1])
    if details.get("status") == "async_launched":
        task = text(details.get("agentId") or details.get("taskId")) or call.id
    if task:
        result.running = True
        adapter.batch.remember(_key(adapter, task), call.id)


def note_check(adapter: Adapter[Any], check: Block, result: Result) -> None:
    """Update the call of the task that `check` has asked about or stopped."""
    if check.tool not in (*_READERS, *_KILLERS) or result.outcome != "ok":
        return
    args = check.args or {}
    call = _call_of(adapter, text(args.get("task_id") or args.get("bash_id") or args.get("shell_id")))
    if call is None or (check.tool in _KILLERS and call.label != LEFT_RUNNING):
        return
    # The task's own output follows these facts, and could hold the same tags.
    facts = re.split("<(?:output|stdout|stderr)>", result.output, maxsplit=1)[0]
    if outcome := "interrupted" if check.tool in _KILLERS else _OUTCOMES.get(inside("status", facts)):
        printed = inside("output", result.output) or "\n".join(inside(t, result.output) for t in ("stdout", "stderr"))
        if call.kind == "shell" and printed.strip():
            call.later_output = None
            add_later_output(call, printed)
        exited = inside("exit_code", facts)
        _end(adapter, call, outcome, int(exited) if re.fullmatch(r"-?[0-9]{1,9}", exited) else None)


def note_end(adapter: Adapter[Any], end: TaskEnd, message: str) -> bool:
    """Update the call that a notification is about. Returns whether there is one."""
    call = (end.call and adapter.draft.get(block_id(end.call))) or _call_of(adapter, end.task)
    if not call or call.kind not in ("shell", "agent") or not (outcome := _OUTCOMES.get(end.status)):
        return False
    if call.kind == "agent":
        call.later_output = None
        add_later_output(call, message if outcome != "ok" else "")
    exited = _EXIT_CODE.search(message) if call.kind == "shell" else None
    call.records = (*call.records, adapter.place)
    _end(adapter, call, outcome, int(exited[1]) if exited else None)
    return True


def _end(adapter: Adapter[Any], call: Block, outcome: Outcome, exit_code: int | None) -> None:
    end_later(call, "error" if outcome == "ok" and exit_code else outcome, exit_code, adapter.time)
    adapter.draft.put(call)


def _call_of(adapter: Adapter[Any], task: str) -> Block | None:
    return adapter.draft.get(adapter.batch.recall(_key(adapter, task)) or "")


def _key(adapter: Adapter[Any], task: str) -> str:
    return f"background {adapter.draft.session.id} {task}"
