"""Pi's logs: a header, and then entries that form a tree."""

from datetime import datetime

from viewer.agents.draft import Title
from viewer.agents.pi import layout, presence, tools
from viewer.agents.records import Json, amount, count, integer, mapping, mappings, moment, text
from viewer.agents.results import Result
from viewer.agents.tree import TreeAdapter, TreeState
from viewer.model.blocks import Gap
from viewer.model.ids import session_id
from viewer.model.sessions import Tokens, Usage

_BOOKKEEPING = {"model_change", "thinking_level_change", "custom", "label", "usage"}


class State(TreeState):
    # For a fork: the native id of its origin, and when it was made. The entries that it copied are older.
    origin: str | None = None
    forked: datetime | None = None
    # Whether this version logs durations.
    timed: bool = False


class Pi(TreeAdapter[State]):
    name = layout.AGENT
    label = "Pi"
    state_type = State
    resume = "pi --session {}"
    probe = presence.FolderProcesses

    files = layout.FILES
    default_roots = staticmethod(layout.default_roots)
    recognise = staticmethod(layout.recognise)
    result = staticmethod(tools.full_result)

    def read(self, record: Json) -> None:
        kind, entry = text(record.get("type")), text(record.get("id"))
        self.time = logged = moment(record.get("timestamp"))
        self.main.session.may_ask = False
        if kind == "session":
            self.main.session.logged_cwd = text(record.get("cwd")) or None
            self.state.origin = layout.native_id_in(text(record.get("parentSession")))
            self.state.forked = logged if record.get("parentSession") else None
            self.active("idle")
            return
        self._track_copy(logged)
        self.follow(entry, text(record["parentId"]) if "parentId" in record else self.state.leaf)
        native = entry or f"r{self.state.position}"
        self.batch.remember(f"order {native}", str(self.main.session.last_order + 1))
        self.use_aside(_tokens(record))
        if kind == "message":
            self._message(native, mapping(record.get("message")))
        elif kind not in _BOOKKEEPING:
            self._other(kind, native, record)

    def _track_copy(self, logged: datetime | None) -> None:
        state = self.state
        state.copying = bool(state.forked and (logged is None or logged < state.forked))
        if not state.copying:
            state.forked = None
        elif state.origin:
            self.main.session.logged_origin = session_id(self.name, state.origin)

    def _other(self, kind: str, native: str, record: Json) -> None:
        if kind == "compaction":
            kept_from = integer(self.batch.recall(f"order {text(record.get('firstKeptEntryId'))}"))
            sizes = Gap(tokens_before=count(record.get("tokensBefore")) or None)
            self.compacted(native, "Context compacted", sizes, kept_from, text(record.get("summary")))
        elif kind == "branch_summary":
            self.note(native, "Summary of the branch that was left", text(record.get("summary")))
        elif kind == "custom_message":
            self._injected(native, record)
        elif kind == "session_info":
            self.main.offer_title(text(record.get("name")), Title.INHERITED if self.copying else Title.CHOSEN)
        elif kind != "context_edit":
            self.unknown(kind)
        elif self.main.session.logged_status == "failed":
            # Pi takes a failed reply out of the context just before it tries again.
            self.active("working")

    def _message(self, native: str, message: Json) -> None:
        match role := text(message.get("role")):
            case "user":
                content = message.get("content")
                self.prompt(native, tools.text_in(content), len(tools.images_in(content)))
            case "assistant":
                self._reply(native, message)
            case "toolResult":
                call = self.call_for(text(message.get("toolCallId")))
                self.finish(call, tools.result_of(call, message, timed=self.state.timed))
                self.use_aside(_tokens(message))
                self.active("working")
            case "bashExecution":
                self.command(native, f"! {text(message.get('command'))}")
                code = integer(message.get("exitCode"))
                self.command_output(f"{native}-output", text(message.get("output")), code)
            case "custom" | "hookMessage":
                self._injected(native, message)
            case "":
                self.problem("the message has no role")
            case _ if role != "system":
                self.unknown(f"message/{role}")

    def _injected(self, native: str, message: Json) -> None:
        words, images = tools.text_in(message.get("content")), len(tools.images_in(message.get("content")))
        self.add(self.new(native, "system", label="Injected text", level="info", text=words, images=images or None))

    def _reply(self, native: str, message: Json) -> None:
        self.state.timed, reason, calls = "durationMs" in message, message.get("stopReason"), []
        if (tokens := _tokens(message)) != Tokens() and not self.copying:
            hour, model = count(mapping(message["usage"]).get("cacheWrite1h")), text(message.get("model")) or None
            dollars = amount(mapping(message["usage"].get("cost")).get("total"))
            self.use(Usage(native, self.state.position, self.time, model, tokens, hour, dollars=dollars))
        for index, part in enumerate(mappings(message.get("content"))):
            match kind := text(part.get("type")):
                case "text" | "thinking":
                    self.say(f"{native}-{index}", text(part.get(kind)), thinking=kind == "thinking")
                case "toolCall":
                    call_id = text(part.get("id")) or f"{native}-{index}"
                    block = self.new(call_id, "tool_call", call_id=call_id, request=native)
                    tools.describe_call(block, text(part.get("name")), mapping(part.get("arguments")))
                    calls.append(self.start(block))
                case _:
                    self.unknown(f"assistant/{kind}")
        if reason == "error":
            self.fail(native, text(message.get("errorMessage")))
        elif reason == "aborted":
            for call in calls:
                self.finish(call, Result(outcome="interrupted"))
            self.interrupt(native)
        elif not calls:
            if reason == "length":
                self.note(native, "Reply cut off", "The reply reached the model's limit of tokens.", "warning")
            self.active("idle")


def _tokens(holder: Json) -> Tokens:
    usage = mapping(holder.get("usage"))
    return Tokens(*(count(usage.get(name)) for name in ("input", "output", "cacheRead", "cacheWrite")))
