"""The calls with which Codex waits for a process, a script or a sub-agent, and what they tell about it."""

from typing import Any

from viewer.agents.adapter import Adapter
from viewer.agents.records import Json, embedded, mapping, sequence, text
from viewer.agents.results import Result, add_later_output, end_later
from viewer.agents.vocabulary import action_of
from viewer.model.blocks import LEFT_RUNNING, Block


class Waits:
    def __init__(self, adapter: Adapter[Any]) -> None:
        self._adapter, self._draft, self._batch = adapter, adapter.main, adapter.batch

    def start(self, call: Block) -> Block:
        """Add a call, as plumbing if it only waits for one that is in the log."""
        awaited = self._awaited(call)
        if awaited:
            call.plumbing, call.waits_for = True, awaited.id
        call = self._adapter.start(call)
        if awaited and call.appeared == self._adapter.state.position:
            awaited.waits = (awaited.waits or 0) + 1
            self._draft.put(awaited)
            if not awaited.plumbing:
                self._adapter.active("working", action_of(awaited))
            self.show_progress(awaited.id)
        return call

    def show_progress(self, script_id: str) -> None:
        """Make a running script's first call with no result the session's action. All its calls are logged at once."""
        session, script = self._draft.session, self._draft.get(script_id)
        if not (script and script.outcome == "unfinished" and script.order >= session.turn_start):
            return
        call = next((one for one in map(self._draft.get, script.inner_ids) if one and not one.completed), None)
        if call and session.logged_status == "working" and not self._adapter.copying:
            session.action = action_of(self._draft.get(call.waits_for or "") or call)

    def finish(self, call: Block, result: Result) -> Block | None:
        """Complete a call, and pass on what it learnt. Returns the command that it saw exit, if any."""
        if result.outcome in ("error", "denied") and result.exit_code is None and call.waits_for:
            # The wait itself went wrong, which no other row would show.
            call.plumbing = None
        self._adapter.finish(call, result)
        if _name_of(call) == "wait_agent":
            for agent, status in mapping(embedded(result.output).get("status")).items():
                self._agent_ended(agent, mapping(status))
        command = self._process_of(call)
        if command and result.exit_code and not call.plumbing and call.tests != "failed":
            call.benign, call.remark = True, f"the process exited with {result.exit_code}"
            self._draft.put(call)
        if not command or command.label != LEFT_RUNNING:
            return None
        self._pass_on(command, result)
        return command if result.exit_code is not None else None

    def notified(self, message: str) -> None:
        """Read the note that Codex gives the model when a sub-agent has ended."""
        note = embedded(message.strip().removeprefix("<subagent_notification>").rpartition("</")[0].strip())
        self._agent_ended(text(note.get("agent_id") or note.get("agent_path")), mapping(note.get("status")))

    def _pass_on(self, command: Block, result: Result) -> None:
        # A block keeps every version of its fields, so the output waits in a memo until the command has exited.
        key = f"printed {command.id}"
        command.later_output = self._batch.recall(key)
        add_later_output(command, result.output)
        if result.exit_code is not None:
            end_later(command, result.outcome, result.exit_code, self._adapter.time)
            self._draft.put(command)
        elif result.output:
            self._batch.remember(key, command.later_output or "")

    def _agent_ended(self, agent: str, status: Json) -> None:
        spawn, failed = self._remembered(f"agent {agent}"), "errored" in status
        # A sub-agent that failed can be sent more work, and then complete.
        if spawn and (failed or ("completed" in status and spawn.later_output)):
            spawn.later_output = (text(status["errored"]) or "The sub-agent failed.") if failed else None
            end_later(spawn, "error" if failed else "ok", None, self._adapter.time)
            self._draft.put(spawn)

    def _awaited(self, call: Block) -> Block | None:
        args = call.args or {}
        match _name_of(call):
            case "write_stdin" if not args.get("chars"):
                return self._process_of(call)
            case "wait" | "wait_agent" if "cell_id" not in args:
                # Newer versions wait for whichever sub-agent answers first.
                agents = sequence(args.get("targets") or args.get("ids"))
                return self._remembered(f"agent {agents[0]}" if agents else "last agent")
            case "wait" if script := self._remembered(f"cell {args['cell_id']}"):
                # If the script itself only waits, this waits for the same command.
                first = self._draft.get(f"{script.id}--1") if script.inner == 1 else None
                return self._draft.get(first.waits_for) if first and first.waits_for else script
        return None

    def _process_of(self, call: Block) -> Block | None:
        args = call.args or {}
        return self._remembered(f"process {args['session_id']}") if "session_id" in args else None

    def _remembered(self, key: str) -> Block | None:
        return self._draft.get(self._batch.recall(key) or "")


def _name_of(call: Block) -> str:
    return (call.tool or "").rpartition(".")[2]
