"""Copilot CLI's logs: one event on each line, with those of sub-agents in between."""

from functools import partial

from viewer.agents.adapter import Adapter
from viewer.agents.copilot import background, layout, markers, presence, tools, usage
from viewer.agents.copilot.state import State, Turn
from viewer.agents.draft import Draft, Title
from viewer.agents.records import Json, integer, mapping, mappings, moment, text
from viewer.agents.results import Result
from viewer.model.ids import block_id, child_id, digest
from viewer.projects.paths import remote_path

_BOOKKEEPING = {
    *("system.message", "hook.start", "hook.end", "tool_search.activated", "permission.carriedForward"),
    *("session.usage_checkpoint", "session.permissions_changed", "session.auto_mode_resolved", "session.mode_changed"),
    *("session.model_deselected", "session.mode_notice_delivered", "session.session_limits_changed"),
    *("session.plan_changed", "session.workspace_file_changed", "session.remote_steerable_changed"),
    *("session.compaction_start", "session.completion_receipt", "session.autopilot_objective_changed"),
    *("subagent.configured", "subagent.selected", "subagent.deselected"),
    *("external_tool.requested", "external_tool.completed"),
}
_ERASED = "Copilot CLI deleted the turns that were taken back from its log."


class Copilot(Adapter[State]):
    name = layout.AGENT
    label = "Copilot CLI"
    state_type = State
    resume = "copilot --resume={}"
    probe = presence.LockFiles

    files = layout.FILES
    default_roots = staticmethod(layout.default_roots)
    recognise = staticmethod(layout.recognise)
    hints = staticmethod(layout.hints)
    result = staticmethod(tools.full_result)

    def read(self, record: Json) -> None:
        kind, data = text(record.get("type")), mapping(record.get("data"))
        self.time, native = moment(record.get("timestamp")), text(record.get("id")) or f"r{self.state.position}"
        agent = text(record.get("agentId")) or self._sub_agent_of(kind, data)
        if kind in _BOOKKEEPING:
            return
        self.draft, self._turn = self._draft_of(agent), self.state.turns.setdefault(agent, Turn())
        handlers = (self._conversation, self._tool_event, self._life_cycle, partial(markers.read, self))
        if not any(handle(kind, native, data) for handle in handlers):
            self.unknown(kind)
        self._show_prompts()
        if self._turn == Turn():
            self.state.turns.pop(agent, None)

    def _sub_agent_of(self, kind: str, data: Json) -> str:
        """Older versions know a sub-agent only by the call that started it."""
        call = text(data.get("toolCallId" if kind.startswith("subagent.") else "parentToolCallId"))
        return call and (self.batch.recall(f"agent {call}") or call)

    def _draft_of(self, agent: str) -> Draft:
        draft, main = self.batch.draft(child_id(self.claim.id, agent), agent) if agent else self.main, self.main.session
        # Its prompts are in the log, so none has to be inferred from its processes.
        draft.session.may_ask = False
        if agent and not draft.session.owner:
            draft.session.owner, draft.session.logged_cwd, draft.session.branch = main.id, main.logged_cwd, main.branch
        return draft

    def _show_prompts(self) -> None:
        """A session waits for as long as a permission prompt is open, whatever else is logged meanwhile."""
        session, calls = self.draft.session, self._turn.prompts.values()
        session.awaiting_permission = [self.call_for(call).id for call in calls]
        if calls:
            session.logged_status = "waiting"

    def _conversation(self, kind: str, native: str, data: Json) -> bool:
        match kind:
            case "user.message":
                self._user(native, data)
            case "assistant.reasoning":
                self.say(native, text(data.get("content")), thinking=True)
            case "assistant.message":
                self._reply(native, data)
            case "assistant.turn_start":
                self._forget_lost_calls()
                self._turn.is_ending = False
                self.active("working")
            case "assistant.turn_end" if self._turn.is_ending:
                self._turn.is_ending = False
                self.active("idle")
            case "session.task_complete":
                self._turn.is_ending = True
            case "session.usage_record":
                usage.count_request(self, native, mapping(data.get("usage")))
            case _:
                return kind == "assistant.turn_end"
        return True

    def _forget_lost_calls(self) -> None:
        """The model is only asked again once its calls have returned, so an open one has lost its result.

        In older versions, a request during a sub-agent's call may be that sub-agent's.
        """
        if not self._turn.prompts and all(self.call_for(call).kind != "agent" for call in self._turn.calls):
            self._turn.calls = []

    def _user(self, native: str, data: Json) -> None:
        session, words = self.draft.session, text(data.get("content"))
        if data.get("delivery") == "idle":
            self._turn.calls, self._turn.prompts = [], {}
        if not session.owner and (text(data.get("source")) not in ("", "user") or data.get("isAutopilotContinuation")):
            self.note(native, "Injected text", words)
            self.active("working")
            return
        self.prompt(native, words, len(tools.images_in(data.get("attachments"))), mid_turn=bool(self._turn.calls))
        if not session.owner:
            # A log does not name the session that it is a fork of, so forks are found by the prompts that they share.
            self.main.changes.anchors.append(anchor := digest(native, str(self.time), words))
            session.opening = session.opening or anchor

    def _reply(self, native: str, data: Json) -> None:
        usage.count_reply(self, native, data)
        self.say(f"{native}-thoughts", text(data.get("reasoningText")), thinking=True)
        self.say(native, text(data.get("content")))
        if not self._turn.calls:
            self.active("working")
        for index, call in enumerate(calls := mappings(data.get("toolRequests"))):
            self._call(text(call.get("toolCallId")) or f"{native}-{index}", text(call.get("name")), call, native)
        self._turn.is_ending = not (calls or self._turn.calls)

    def _call(self, call_id: str, name: str, call: Json, request: str) -> None:
        block = self.new(call_id, "tool_call", call_id=call_id, request=request)
        tools.describe_call(block, name, call.get("arguments"))
        block = self.start(block)
        if not block.completed and call_id not in self._turn.calls:
            self._turn.calls.append(call_id)
        if block.kind == "agent":
            self.draft.link(f"call {call_id}", block.id)

    def _tool_event(self, kind: str, native: str, data: Json) -> bool:
        call_id, request = text(data.get("toolCallId")), text(data.get("requestId"))
        match kind:
            case "tool.user_requested":
                self.batch.remember(f"typed {call_id}", "yes")
                self.command(native, f"! {text(mapping(data.get('arguments')).get('command'))}")
            case "tool.execution_start":
                if not (self.draft.get(block_id(call_id)) or self.batch.recall(f"typed {call_id}")):
                    self._call(call_id or native, text(data.get("toolName")), data, native)
            case "tool.execution_complete" if data.get("isUserRequested") or self.batch.recall(f"typed {call_id}"):
                told = mapping(data.get("result")).get("content") or mapping(data.get("error")).get("message")
                self.command_output(native, text(told), integer(mapping(data.get("shellExecution")).get("exitCode")))
            case "tool.execution_complete":
                self._end_call(call_id, tools.result_of(self.call_for(call_id), data))
            case "permission.requested":
                if not data.get("resolvedByHook"):
                    self._turn.prompts[request] = text(mapping(data.get("permissionRequest")).get("toolCallId"))
                    self.active()
            case "permission.completed":
                self._answer(self._turn.prompts.pop(request, "") or call_id, mapping(data.get("result")))
            case _:
                return False
        return True

    def _answer(self, call_id: str, answer: Json) -> None:
        self.active("working", self.draft.session.action)
        # A call whose prompt is dismissed never completes.
        if call_id in self._turn.calls and text(answer.get("kind")).startswith(("denied", "cancelled")):
            self._end_call(call_id, Result(text(answer.get("feedback") or answer.get("reason")), "denied"))

    def _end_call(self, call_id: str, result: Result) -> None:
        turn, was_open, block = self._turn, call_id in self._turn.calls, self.call_for(call_id)
        background.note_result(self, block, result)
        self.finish(block, result)
        turn.calls = [call for call in turn.calls if call != call_id]
        turn.prompts = {request: call for request, call in turn.prompts.items() if call != call_id}
        if was_open:
            asking = any(self.call_for(call).type == "question" for call in turn.calls)
            self.active("waiting" if asking else "working", self.draft.session.action if turn.calls else None)

    def _life_cycle(self, kind: str, native: str, data: Json) -> bool:
        session = self.draft.session
        match kind:
            case "session.start" | "session.resume":
                self._end_turns(interrupted=False)
                self._context(mapping(data.get("context")))
                self.active("idle")
            case "session.context_changed":
                self._context(data)
            case "session.model_change":
                session.model = text(data.get("newModel")) or session.model
            case "session.shutdown":
                usage.count_totals(self, native, data)
                self._end_turns(interrupted=True)
                if data.get("shutdownType") == "error":
                    self.fail(native, text(data.get("errorReason")))
                elif session.logged_status != "failed":
                    self.active("ended")
            case "abort":
                self._end_turns(interrupted=True)
                self.interrupt(native)
            case "session.info" if data.get("infoType") == "rewind":
                self.note(native, "Rewound", f"{text(data.get('message'))} {_ERASED}".strip())
                self._end_turns(interrupted=False)
                self.active("idle")
            case "session.error":
                self.fail(native, text(data.get("message")))
            case "subagent.started" | "subagent.completed" | "subagent.failed":
                self._sub_agent(kind, native, data)
            case _:
                return False
        return True

    def _sub_agent(self, kind: str, native: str, data: Json) -> None:
        call_id = text(data.get("toolCallId"))
        call = self.main.get(block_id(call_id))
        if kind == "subagent.started":
            self.batch.remember(f"agent {call_id}", self.draft.session.native_id)
            self.draft.session.links = [f"call {call_id}"]
            self.draft.offer_title((call and call.target) or "", Title.NAME)
            self.active("working")
            return
        self._end_turns(interrupted=True)
        if kind == "subagent.failed":
            self.fail(native, text(data.get("error")))
            background.note_sub_agent_end(self, call, "error", text(data.get("error")))
        else:
            self.active("idle")
            background.note_sub_agent_end(self, call, "interrupted" if data.get("cancelled") else "ok")

    def _context(self, context: Json) -> None:
        session = self.draft.session
        session.branch = text(context.get("branch")) or session.branch
        if not session.logged_cwd:
            session.logged_cwd, session.in_repository = text(context.get("cwd")) or None, bool(context.get("gitRoot"))
            if (host := text(context.get("repositoryHost"))) and (repository := text(context.get("repository"))):
                session.remote = remote_path(f"https://{host}/{repository}")

    def _end_turns(self, *, interrupted: bool) -> None:
        """End the current agent's turn and, for the main agent, those of its sub-agents. Open calls get no result."""
        current = self.draft
        turns = self.state.turns if current is self.main else {current.session.native_id: self._turn}
        for agent, turn in turns.items():
            self.draft = self._draft_of(agent)
            for call in turn.calls if interrupted else ():
                self.finish(self.call_for(call), Result(outcome="interrupted"))
            if agent and (turn.calls or turn.prompts):
                self.draft.session.logged_status, self.draft.session.awaiting_permission = "ended", []
            turn.calls, turn.prompts, turn.is_ending = [], {}, False
        self.draft = current
