"""Codex's logs (rollout files), in all three versions of their format."""

from datetime import datetime

from msgspec import field

from viewer.agents.adapter import Adapter, BaseState
from viewer.agents.codex import layout, outputs, presence
from viewer.agents.codex.calls import CALLS, Calls, full_result
from viewer.agents.codex.history import History
from viewer.agents.codex.messages import Messages, MessageState
from viewer.agents.codex.quota import updated_quotas
from viewer.agents.draft import Title
from viewer.agents.records import Json, count, integer, mapping, moment, text
from viewer.model.blocks import INTERRUPTED, Gap
from viewer.model.ids import session_id
from viewer.model.sessions import Tokens, Usage
from viewer.projects.paths import remote_path

_BOOKKEEPING = {
    *("world_state", "inter_agent_communication_metadata", "state", "ghost_snapshot", "additional_tools"),
    *("context_compacted", "ContextCompaction", "compaction", "item_started"),
    # These repeat an item or an output.
    *("agent_reasoning", "agent_reasoning_raw_content", "Reasoning", "Plan", "ImageView", "view_image_tool_call"),
    *("web_search_end", "WebSearch", "dynamic_tool_call_request", "dynamic_tool_call_response"),
    *("CollabAgentToolCall", "collab_agent_interaction_end", "collab_close_end", "collab_waiting_end"),
    *("collab_resume_end", "image_generation_end", "ImageGeneration", "DynamicToolCall"),
}


class State(BaseState):
    history: History = field(default_factory=History)
    opened: datetime | None = None
    messages: MessageState = field(default_factory=MessageState)
    has_turns: bool = False
    # Tokens are logged per request in new versions, and as a running total in all.
    has_requests: bool = False
    total: int | None = None
    last_counted: tuple[str, Tokens] | None = None
    tier: str = ""


class Codex(Adapter[State]):
    name = layout.AGENT
    label = "Codex"
    state_type = State
    probe = presence.ThreadLocks
    resume = "codex resume {}"

    files = layout.FILES
    default_roots = staticmethod(layout.default_roots)
    recognise = staticmethod(layout.recognise)
    ignores = staticmethod(layout.ignores)
    hints = staticmethod(layout.hints)
    result = staticmethod(full_result)

    @property
    def copying(self) -> bool:
        return self.state.history.copying

    def read(self, record: Json) -> None:
        self.time = moment(record.get("timestamp"))
        payload, envelope = outputs.payload_of(record), text(record.get("type") or record.get("record_type"))
        kind = text(payload.get("type")) if envelope in ("event_msg", "response_item") else envelope
        if (header := layout.header_of(record)) is not None:
            self._header(header)
        self.state.history.follow(record, self.time, self.state.position)
        if header is not None or kind in _BOOKKEEPING:
            return
        if envelope == "event_msg" and kind in ("agent_message", "AgentMessage"):
            # A message with questions repeats a tool call, so its text is dropped.
            texts = (
                [] if payload.get("questions") else outputs.texts_in(payload.get("message") or payload.get("content"))
            )
            self._messages().reply(text(payload.get("id")), texts, event=True)
        elif not (self._item(kind, payload) or self._event(kind, payload) or self._sub_agent(kind, payload)):
            self.unknown(kind if kind == envelope else f"{envelope}/{kind}")

    def _header(self, header: Json) -> None:
        session, history = self.main.session, self.state.history
        if text(header.get("id")) != self.claim.native_id:
            history.another_header()
        elif self.state.opened is None or self.place.file != history.file:
            first = self.state.opened is None
            self.state.opened = self.state.opened or self.time
            if first:
                self._describe_session(header)
            self._continue_from(mapping(header.get("history_base")), first)
            history.file = self.place.file
        session.logged_cwd = session.logged_cwd or text(header.get("cwd")) or None

    def _describe_session(self, header: Json) -> None:
        session, source = self.main.session, mapping(header.get("source"))
        spawn = mapping(mapping(source.get("subagent")).get("thread_spawn"))
        parent, origin = (
            text(header.get("parent_thread_id") or spawn.get("parent_thread_id")),
            header.get("forked_from_id"),
        )
        git = mapping(header.get("git"))
        session.branch = text(git.get("branch")) or None
        session.in_repository, session.remote = any(git.values()), remote_path(text(git.get("repository_url")))
        session.logged_origin = session_id(self.name, origin) if text(origin) and origin and origin != parent else None
        self.state.messages.is_child = bool(parent or "subagent" in source)
        if parent:
            path, nickname = (text(header.get(key) or spawn.get(key)) for key in ("agent_path", "agent_nickname"))
            session.owner = session_id(self.name, parent)
            session.links = [f"agent {name}" for name in (self.claim.native_id, path) if name]
            self.main.offer_title(f"{path.rpartition('/')[2]} ({nickname})" if path and nickname else path, Title.NAME)
        self.state.history.begin(header)
        self.active()

    def _continue_from(self, base: Json, first: bool) -> None:
        if base and first:
            self.note("", "Earlier history", "This thread goes on from another log, which holds what came before.")
        elif base:
            dropped = [block for block in self.main.blocks_from(0) if self.state.history.is_past(base, block)]
            if dropped:
                self.rewound(dropped[0].order, "")

    def _item(self, kind: str, payload: Json) -> bool:
        """Read an item: an input or output of the model. Returns whether the kind is known."""
        native = text(payload.get("id"))
        if kind == "message" and payload.get("role") == "user":
            self._messages().user_item(payload)
        elif kind == "message":
            if payload.get("role") == "assistant":
                self._messages().reply(native, outputs.texts_in(payload.get("content")), event=False)
                self._model_acted(replied=True)
        elif kind == "reasoning":
            self._messages().thought(native, outputs.texts_in(payload.get("summary") or payload.get("content")))
            self._model_acted(replied=False)
        elif kind in CALLS:
            self._messages().model_acts()
            Calls(self).call(payload)
        elif kind in outputs.OUTPUTS:
            Calls(self).output(payload)
            self.active("working")
        elif kind in outputs.REPORTS:
            Calls(self).report(payload)
        elif kind == "Extension":
            Calls(self).extension(payload)
        elif kind in ("agent_message", "inter_agent_communication"):
            self._messages().agent_message(native, payload)
        else:
            return False
        return True

    def _event(self, kind: str, payload: Json) -> bool:
        session = self.main.session
        match kind:
            case "user_message" | "UserMessage":
                self._messages().prompt_event(payload, self.state.history.turn)
            case "turn_context":
                self.main.name_model(text(payload.get("model")))
                session.logged_cwd = session.logged_cwd or text(payload.get("cwd")) or None
                reviewer = payload.get("approvals_reviewer") or "user"
                session.may_ask = payload.get("approval_policy") != "never" and reviewer == "user"
            case "thread_settings_applied":
                tier = text(mapping(payload.get("thread_settings")).get("service_tier")).lower()[:40]
                self.state.tier = "" if tier in ("default", "auto") else tier
            case "task_started" | "turn_started":
                session.context_window = count(payload.get("model_context_window")) or session.context_window
                self.state.has_turns = True
                self.active("working")
            case "task_complete" | "turn_complete" | "turn_aborted" | "error":
                self._turn_ended(kind, payload)
            case "token_count":
                self._running_total(mapping(payload.get("info")))
                if self.time and not self.copying:
                    session.quotas = updated_quotas(session.quotas, mapping(payload.get("rate_limits")), self.time)
            case "token_usage_record":
                self._request(payload)
            case "compacted":
                gap = Gap(tokens_before=session.context_tokens)
                self.compacted("", "Context compacted", gap, summary=text(payload.get("message")))
            case "thread_rolled_back":
                prompts = [
                    block for block in self.main.blocks_from(0) if (block.type, block.state) == ("user", "current")
                ]
                if (turns := count(payload.get("num_turns"))) and prompts:
                    self.rewound(prompts[-turns:][0].order, "")
            case "thread_goal_updated":
                self._messages().goal(mapping(payload.get("goal")))
            case "thread_name_updated":
                self.main.offer_title(text(payload.get("thread_name")), Title.GENERATED)
            case "entered_review_mode" | "EnteredReviewMode":
                self.state.messages.in_review = True
                self.note("", "Review", text(payload.get("user_facing_hint")))
            case "exited_review_mode" | "ExitedReviewMode":
                self.state.messages.in_review = False
            case _:
                return False
        return True

    def _sub_agent(self, kind: str, payload: Json) -> bool:
        if kind not in ("collab_agent_spawn_end", "sub_agent_activity", "SubAgentActivity"):
            return False
        if payload.get("kind", "started") == "started":
            call = text(payload.get("call_id") or payload.get("event_id") or payload.get("id"))
            Calls(self).link(call, f"agent {text(payload.get('new_thread_id') or payload.get('agent_thread_id'))}")
        return True

    def _messages(self) -> Messages:
        return Messages(self, self.state.messages)

    def _model_acted(self, *, replied: bool) -> None:
        if not self.state.has_turns:
            self.active("working")
            self.main.session.may_be_done = replied

    def _turn_ended(self, kind: str, payload: Json) -> None:
        error = payload if kind == "error" else payload.get("error")
        if kind == "turn_aborted":
            reason = text(payload.get("reason"))
            self.note("", INTERRUPTED if reason == "interrupted" else f"Turn {reason}", level="warning")
        elif error:
            self.note("", "API error", text(error) or text(mapping(error).get("message")), "error")
        elif (milliseconds := integer(payload.get("duration_ms"))) is not None:
            self.add(self.new("", "duration", seconds=max(0, milliseconds) / 1000))
        self.state.messages.in_review = False
        self.active("failed" if error else "waiting" if self.main.session.open_questions else "idle")

    def _running_total(self, info: Json) -> None:
        """Count a request only if the total changed: the event is repeated, and a fork inherits its parent's total."""
        state, session = self.state, self.main.session
        session.context_window = count(info.get("model_context_window")) or session.context_window
        total = _tokens(mapping(info.get("total_token_usage")))
        before, state.total = state.total, total.context + total.output or state.total
        carried_over = state.history.forked and not state.messages.answered
        if state.total != before and not (state.has_requests or self.copying or carried_over):
            state.last_counted = (
                f"{session.native_id} {state.position}",
                _tokens(mapping(info.get("last_token_usage"))),
            )
            self._use(*state.last_counted)

    def _request(self, payload: Json) -> None:
        state, tokens = self.state, _tokens(mapping(payload.get("usage")))
        request = text(payload.get("response_id")) or f"{self.claim.native_id} {state.position}"
        if not state.has_requests and state.last_counted and state.last_counted[1] == tokens:
            request = state.last_counted[0]
        state.has_requests = True
        self.main.name_model(text(payload.get("model")))
        if not self.copying:
            self._use(request, tokens)

    def _use(self, request: str, tokens: Tokens) -> None:
        self.use(Usage(request, self.state.position, self.time, self.main.session.model, tokens, tier=self.state.tier))


def _tokens(usage: Json) -> Tokens:
    """Codex counts cached tokens within the input, and reasoning within the output."""
    read, written = count(usage.get("cached_input_tokens")), count(usage.get("cache_write_input_tokens"))
    fresh = max(0, count(usage.get("input_tokens")) - read - written)
    return Tokens(input=fresh, output=count(usage.get("output_tokens")), cache_read=read, cache_write=written)
