"""Codex's rollouts, of all three generations."""

from datetime import datetime
from typing import Literal

from viewer.agents.adapter import Adapter, BaseState
from viewer.agents.codex import layout, messages, outputs
from viewer.agents.codex.calls import CALLS, Calls
from viewer.agents.codex.history import History
from viewer.agents.draft import Title
from viewer.agents.records import Json, count, integer, mapping, moment, text
from viewer.model.blocks import Gap, Place
from viewer.model.ids import digest, session_id
from viewer.model.sessions import Tokens, Usage


class State(BaseState):
    history: History = History()
    opened: datetime | None = None
    is_child: bool = False
    in_review: bool = False
    has_turns: bool = False
    # Prompts are logged twice: first as the model saw them, among injected text, then as an event.
    has_prompt_events: bool = False
    unconfirmed: str | None = None
    pictured: tuple[Place, int] | None = None
    # Tokens are logged per request in new versions, and as a running total in all.
    has_requests: bool = False
    total: int | None = None
    last_counted: tuple[str, Tokens] | None = None
    answered: bool = False


class Codex(Adapter[State]):
    name = layout.AGENT
    label = "Codex"
    state_type = State

    default_roots = staticmethod(layout.default_roots)
    recognise = staticmethod(layout.recognise)
    ignores = staticmethod(layout.ignores)
    hints = staticmethod(layout.hints)
    result = staticmethod(outputs.full_result)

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
        if header is not None or kind in messages.BOOKKEEPING or (envelope, kind) == ("event_msg", "agent_message"):
            return
        if not (self._item(kind, payload) or self._event(kind, payload) or self._sub_agent(kind, payload)):
            self.unknown(kind if kind == envelope else f"{envelope}/{kind}")

    def _header(self, header: Json) -> None:
        session, history = self.main.session, self.state.history
        if text(header.get("id")) != self.claim.native_id:
            history.another_header()
        elif self.state.opened is None or self.place.file != history.file:
            first = self.state.opened is None
            self.state.opened = self.state.opened or self.time
            if first:
                self._introduce(header)
            self._continue_from(mapping(header.get("history_base")), first)
            history.file = self.place.file
        session.logged_cwd = session.logged_cwd or text(header.get("cwd")) or None

    def _introduce(self, header: Json) -> None:
        session, source = self.main.session, mapping(header.get("source"))
        spawn = mapping(mapping(source.get("subagent")).get("thread_spawn"))
        parent, origin = (
            text(header.get("parent_thread_id") or spawn.get("parent_thread_id")),
            header.get("forked_from_id"),
        )
        session.branch = text(mapping(header.get("git")).get("branch")) or None
        session.logged_origin = session_id(self.name, origin) if text(origin) and origin and origin != parent else None
        self.state.is_child = bool(parent or "subagent" in source)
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
        """What the model saw and said."""
        native = text(payload.get("id"))
        if kind == "message" and payload.get("role") == "user":
            self._user_item(payload)
        elif kind == "message":
            if payload.get("role") == "assistant":
                self._model_spoke(native, "assistant", outputs.texts_in(payload.get("content")))
        elif kind == "reasoning":
            self._model_spoke(native, "thinking", outputs.texts_in(payload.get("summary") or payload.get("content")))
        elif kind in CALLS:
            self._model_spoke(native, "thinking", [])
            Calls(self).call(payload)
        elif kind in outputs.OUTPUTS:
            Calls(self).output(payload)
            self.active("working")
        elif kind in outputs.REPORTS:
            Calls(self).report(payload)
        elif kind == "agent_message":
            self._mail(native, payload)
        else:
            return False
        return True

    def _event(self, kind: str, payload: Json) -> bool:
        session = self.main.session
        match kind:
            case "user_message" | "UserMessage":
                self._prompt_event(payload)
            case "turn_context":
                session.model = text(payload.get("model")) or session.model
                session.logged_cwd = session.logged_cwd or text(payload.get("cwd")) or None
            case "task_started" | "turn_started":
                session.context_window = count(payload.get("model_context_window")) or session.context_window
                self.state.has_turns = True
                self.active("working")
            case "task_complete" | "turn_complete" | "turn_aborted" | "error":
                self._turn_ended(kind, payload)
            case "token_count":
                self._running_total(mapping(payload.get("info")))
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
            case "thread_name_updated":
                self.main.offer_title(text(payload.get("thread_name")), Title.GENERATED)
            case "entered_review_mode" | "EnteredReviewMode":
                self.state.in_review = True
                self.note("", "Review", text(payload.get("user_facing_hint")))
            case "exited_review_mode" | "ExitedReviewMode":
                self.state.in_review = False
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

    def _model_spoke(self, native: str, type: Literal["assistant", "thinking"], texts: list[str]) -> None:
        self.state.unconfirmed, self.state.answered = None, self.state.answered or not self.copying
        words = "\n\n".join(texts).removeprefix("<proposed_plan>").removesuffix("</proposed_plan>")
        if words.strip():
            self.add(self.new(native, type, text=words))
        if not self.state.has_turns:
            self.active("working")
            self.main.session.may_be_done = type == "assistant"

    def _user_item(self, payload: Json) -> None:
        texts, images = outputs.texts_in(payload.get("content")), len(outputs.images_in(payload.get("content")))
        injected = [part for part in texts if messages.is_injected(part)]
        typed = messages.typed_in([part for part in texts if not messages.is_injected(part)])
        self.state.pictured = (self.place, images) if images else None
        for part in injected:
            self.main.session.logged_cwd = self.main.session.logged_cwd or messages.cwd_in(part)
        if injected and not injected[0].startswith("<turn_aborted>"):
            label = "Notification" if injected[0].startswith("<subagent_notification>") else "Injected text"
            self.note(f"i{self.state.position}", label, "\n\n".join(injected))
        if (typed or images) and not self.state.has_prompt_events:
            self.state.unconfirmed = self._prompt(typed, images, None)

    def _prompt_event(self, payload: Json) -> None:
        typed = messages.typed_in(outputs.texts_in(payload.get("message") or payload.get("content")))
        if self.state.in_review:
            # Codex writes this one, twice.
            self.note(f"review-{digest(typed, self.state.history.turn)}", "Review request", typed)
            return
        images = len(outputs.images_in(payload.get("images") or payload.get("content")))
        self._prompt(typed, images, self.state.unconfirmed)
        self.state.has_prompt_events, self.state.unconfirmed, self.state.pictured = True, None, None

    def _prompt(self, typed: str, images: int, replacing: str | None) -> str:
        block = self.main.get(replacing or "") or self.new("", "user")
        place, pictured = self.state.pictured or (self.place, 0)
        block.text, block.images = typed, pictured or images or None
        block.records = tuple(sorted({*block.records, place, self.place}))
        if self.state.is_child and not self.copying:
            block.type, block.label, block.level = "system", "Brief", "info"
            if not self.state.answered:
                self.main.session.links = [*self.main.session.links, f"prompt {digest(typed.strip())}"]
        self.main.put(block)
        if not (self.state.is_child and self.copying):
            self.main.offer_title(typed, Title.BORROWED if self.copying else Title.PROMPT)
        self.active("working")
        return block.id

    def _mail(self, native: str, payload: Json) -> None:
        words = "\n".join(outputs.texts_in(payload.get("content")))
        body = words.partition("Payload:\n")[2] if words.startswith("Message Type:") else words
        label = "Brief" if words.startswith("Message Type: NEW_TASK") else f"From {text(payload.get('author'))}"
        self.note(native, label, body.strip() or "The log holds this only in encrypted form.")

    def _turn_ended(self, kind: str, payload: Json) -> None:
        error = payload if kind == "error" else payload.get("error")
        if kind == "turn_aborted":
            reason = text(payload.get("reason"))
            self.note("", "Interrupted by the user" if reason == "interrupted" else f"Turn {reason}", level="warning")
        elif error:
            self.note("", "API error", text(error) or text(mapping(error).get("message")), "error")
        elif (milliseconds := integer(payload.get("duration_ms"))) is not None:
            self.add(self.new("", "duration", seconds=max(0, milliseconds) / 1000))
        self.state.in_review = False
        self.active("failed" if error else "idle")

    def _running_total(self, info: Json) -> None:
        """The event repeats unchanged, and a fork's total starts from its parent's."""
        state, session = self.state, self.main.session
        session.context_window = count(info.get("model_context_window")) or session.context_window
        total = _tokens(mapping(info.get("total_token_usage")))
        before, state.total = state.total, total.context + total.output or state.total
        carried_over = state.history.forked and not state.answered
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
        self.main.session.model = text(payload.get("model")) or self.main.session.model
        if not self.copying:
            self._use(request, tokens)

    def _use(self, request: str, tokens: Tokens) -> None:
        self.main.use(Usage(request, self.state.position, self.time, self.main.session.model, tokens))


def _tokens(usage: Json) -> Tokens:
    """Codex counts cached tokens within the input, and reasoning within the output."""
    read, written = count(usage.get("cached_input_tokens")), count(usage.get("cache_write_input_tokens"))
    fresh = max(0, count(usage.get("input_tokens")) - read - written)
    return Tokens(input=fresh, output=count(usage.get("output_tokens")), cache_read=read, cache_write=written)
