"""OpenCode's sessions. A message is read again whenever it changes, and its blocks then replace the earlier ones."""

import re
from datetime import datetime
from typing import Any

from msgspec import Struct, field

from viewer.agents.adapter import Adapter, BaseState, Rewritten
from viewer.agents.draft import Title
from viewer.agents.opencode import layout, messages, presence, tools
from viewer.agents.opencode.messages import (
    END_SLOT,
    MESSAGE_SLOT,
    REWIND_SLOT,
    SLOTS,
    UNDO_SLOT,
    Message,
    Part,
    time_of,
)
from viewer.agents.records import Json, amount, canonical, mapping, sequence, text
from viewer.agents.results import complete
from viewer.agents.vocabulary import action_of
from viewer.limits import LINE_BYTES
from viewer.model.blocks import INTERRUPTED, Block, BlockType, Gap, Level
from viewer.model.calls import one_line
from viewer.model.ids import digest, session_id
from viewer.model.sessions import Skipped, Tokens, Usage
from viewer.model.status import Status

_BOOKKEEPING = {"step-start", "step-finish", "patch", "snapshot", "agent"}
_DEFAULT_TITLE = re.compile(r"(New|Child) session - \d{4}-\d\d-\d\dT\S+")
_NEWER_FORMAT = "Its messages are in the table session_message, whose format is not known. They are not shown."
_UNREADABLE = f"is not a JSON object, or is longer than {LINE_BYTES // 2**20} MB"


class Reply(Struct):
    """The latest message of the model, and the status that it leaves."""

    line: int = 0
    is_open: bool = False
    status: Status = "idle"
    action: str | None = None


class State(BaseState):
    # What was undone or deleted when the session was first read. If that changes, it is read again.
    history: str | None = None
    revert: dict[str, str] = {}
    removed: list[str] = []
    # The order from which blocks were undone.
    undone_from: int | None = None
    created: datetime | None = None
    last_line: int = 0
    reply: Reply = field(default_factory=Reply)
    # For the compaction that was last asked for: the order of the first block that it keeps.
    kept_from: int | None = None


class OpenCode(Adapter[State]):
    name = layout.AGENT
    label = "OpenCode"
    state_type = State
    resume = "opencode --session {}"
    resumable_id = re.compile(r"ses_[0-9A-Za-z]{1,64}")
    probe = presence.FolderProcesses

    files = layout.FILES
    containers = layout.CONTAINERS
    default_roots = staticmethod(layout.default_roots)
    recognise = staticmethod(layout.recognise)
    output_path = staticmethod(layout.output_path)
    outputs_named = staticmethod(layout.outputs_named)
    result = staticmethod(tools.full_result)
    excerpt = staticmethod(messages.excerpt)

    _is_copy = False

    @property
    def copying(self) -> bool:
        return self._is_copy

    def new(self, native_id: str, type: BlockType, **fields: Any) -> Block:
        """Unless it is a call, a block is named after its message's time and its slot, which a fork's copy keeps."""
        position, undone_from = self.state.position, self.state.undone_from
        block = super().new(native_id or f"{self._name}-{position % SLOTS}", type, order=position, **fields)
        if undone_from and position >= undone_from and not self.copying:
            block.state = "rewound"
        return block

    def read(self, record: Json) -> None:
        self._is_copy, self.state.position = False, self.place.line * SLOTS
        if "session" in record:
            self._describe_session(mapping(record["session"]))
            return
        message, memo = Message.of(record), f"made {self.place.line}"
        created = time_of(message.data, "created")
        self._name = f"m{round(created.timestamp() * 1000) if created else ''}-{self.place.line}"
        # A fork's copies keep their times, which are earlier than the fork.
        self._is_copy = bool(created and self.state.created and created < self.state.created)
        self._before, self._made = set((self.batch.recall(memo) or "").split()), set[str]()
        self._mark_history(message, created)
        self._read_message(message, created)
        if not self._before <= self._made:
            raise Rewritten
        self.batch.remember(memo, " ".join(sorted(self._made)))
        self._set_status()

    def _describe_session(self, found: Json) -> None:
        state, session, title = self.state, self.main.session, text(found.get("title"))
        history = digest(*(canonical(found.get(name)) for name in ("revert", "removed", "created", "parentID")))
        if state.history is None:
            state.revert = {name: text(value) for name, value in mapping(found.get("revert")).items()}
            state.history, state.removed = history, list(map(text, sequence(found.get("removed"))))
            if found.get("unreadable"):
                self.problem(f"the session's file {_UNREADABLE}")
        elif history != state.history:
            raise Rewritten
        self.time = state.created = messages.from_milliseconds(found.get("created"))
        self.active()
        session.logged_cwd = text(found.get("directory")) or None
        session.log_notes = [note for note in session.log_notes if note != _NEWER_FORMAT]
        session.log_notes += [_NEWER_FORMAT] if found.get("newerFormat") else []
        if parent := text(found.get("parentID")):
            session.owner, session.links = session_id(self.name, parent), [f"agent {session.native_id}"]
        if not _DEFAULT_TITLE.fullmatch(title):
            self.main.offer_title(title, Title.GENERATED)
        if not state.last_line:
            session.logged_status = "unknown" if found.get("newerFormat") else "idle"

    def _mark_history(self, message: Message, created: datetime | None) -> None:
        """Ids grow with time, so deleted messages stood before the first one with a higher id."""
        state = self.state
        if self.place.line <= state.last_line:
            return
        state.last_line = self.place.line
        self.batch.remember(f"order {message.id}", str(self.place.line * SLOTS))
        if deleted := sum(removed < message.id for removed in state.removed):
            del state.removed[:deleted]
            self._at(REWIND_SLOT, created)
            self.note(
                "", "Rewound", f"Turns were taken back here. OpenCode deleted their messages, {deleted:,} in all."
            )
        if message.id == state.revert.get("messageID"):
            self._at(UNDO_SLOT, created)
            self.note(
                "", "Rewound", "The turns marked below were taken back. OpenCode deletes them at the next prompt."
            )
            slot = next((part.slot for part in message.parts if part.id == state.revert.get("partID")), MESSAGE_SLOT)
            state.undone_from = self.place.line * SLOTS + slot

    def _read_message(self, message: Message, created: datetime | None) -> None:
        role = text(message.data.get("role"))
        self._at(MESSAGE_SLOT, created)
        self.active()
        if role == "user":
            self._prompt(message)
        elif role != "assistant":
            self._skip_once(f"message {message.id}", message.data and f"message/{role}")
        calls = []
        for part in message.parts:
            self._at(part.slot, time_of(part.data, "start") or time_of(part.data, "created") or created)
            if part.type == "tool":
                calls += self._call(part, created)
            elif not (role == "user" and _is_typed(part)):
                self._part(part, message)
        if role == "assistant":
            self._at(END_SLOT, time_of(message.data, "completed") or created)
            self._end_reply(message, calls)

    def _prompt(self, message: Message) -> None:
        typed, session = [part.data for part in message.parts if _is_typed(part)], self.main.session
        words, images = "\n\n".join(filter(None, (text(one.get("text")) for one in typed))), tools.images_in(typed)
        if not (words or images):
            return
        block = self.new("", "user", text=words, images=len(images) or None)
        if session.owner:
            block.type, block.label, block.level = "system", "Brief", "info"
        elif session.opening is None:
            session.opening, session.opening_looks_copied = digest(self.name, self._name, words), self.copying
            self.main.changes.anchors.append(session.opening)
        self._put(block)
        self.main.offer_title(words, Title.INHERITED if self.copying else Title.PROMPT)

    def _part(self, part: Part, message: Message) -> None:
        data, words = part.data, text(part.data.get("text"))
        match part.type:
            case "text" if message.data.get("role") == "user" or data.get("synthetic"):
                self._note("Injected text", words)
            case "text" | "reasoning":
                # The text of a summary is shown in its compaction's marker.
                if words.strip() and not (part.type == "text" and message.data.get("summary") is True):
                    self._put(self.new("", "assistant" if part.type == "text" else "thinking", text=words))
            case "file":
                self._note("Attached file", text(data.get("filename")) or text(data.get("mime")))
            case "subtask":
                self._note("Command", text(data.get("prompt")))
            case "retry":
                self._note("Request retried", _error_text(mapping(data.get("error"))), "warning")
            case "compaction":
                self.state.kept_from = int(self.batch.recall(f"order {text(data.get('tail_start_id'))}") or 0) or None
            case kind if kind not in _BOOKKEEPING:
                self._skip_once(f"part {part.id}", data and f"part/{kind}")

    def _call(self, part: Part, created: datetime | None) -> list[Block]:
        """A `pending` call is still being written by the model, and has no arguments yet."""
        state, call_id = mapping(part.data.get("state")), text(part.data.get("callID"))
        if state.get("status") == "pending":
            return []
        if (status := text(state.get("status"))) not in ("running", "completed", "error"):
            self._skip_once(f"part {part.id}", f"part/tool/{status}")
        self._at(part.slot, time_of(state, "start") or created)
        # Some providers use an id again.
        first_use = self.batch.recall(f"call {call_id}") or str(self.state.position)
        self.batch.remember(f"call {call_id}", first_use)
        call = self.new(call_id if first_use == str(self.state.position) else "", "tool_call", call_id=call_id or None)
        tools.describe_call(call, part.data, self.main.session.cwd or "")
        if child := call.kind == "agent" and text(mapping(state.get("metadata")).get("sessionId")):
            self.main.link(f"agent {child}", call.id)
        self.active()
        self._at(part.slot + 1, time_of(state, "end"))
        ended, result = call.copy(), tools.result_of(call, state)
        if call.kind == "shell" and result.outcome == "ok" and result.exit_code is None:
            ended.label = "exit code not logged"
        complete(ended, result, self.place, self.state.position, self.time)
        if result.outcome == "unfinished":
            if result.output:
                call.output, call.output_omitted, call.secrets = ended.output, ended.output_omitted, ended.secrets
            self._put(call)
            return [call]
        tools.add_answers(ended, state)
        ended.trimmed = time_of(state, "compacted") is not None or None
        self._put(ended, call)
        return [ended]

    def _end_reply(self, message: Message, calls: list[Block]) -> None:
        data, error = message.data, mapping(message.data.get("error"))
        finish, is_open = text(data.get("finish")), not (time_of(data, "completed") or error)
        stopped = any(tools.ends_turn(mapping(part.data.get("state"))) for part in message.parts)
        reply = Reply(self.place.line, is_open)
        self.active()
        if error.get("name") == "MessageAbortedError":
            self._put(self.new("", "system", label=INTERRUPTED, level="warning"))
        elif error:
            self._note("API error", _error_text(error), "error")
            reply.status, reply.action = "failed", one_line(_error_text(error))
        elif is_open:
            running = [call for call in calls if not call.completed]
            reply.status = "waiting" if any(call.type == "question" for call in running) else "working"
            reply.action = action_of(running[-1]) if running else None
        elif finish == "length":
            self._note("Reply cut off", "The reply reached the model's limit of tokens.", "warning")
        elif finish and not stopped and (calls or finish in ("tool-calls", "unknown")):
            reply.status = "working"
        self._count_tokens(message, is_done=not (is_open or error))
        if reply.line >= self.state.reply.line:
            self.state.reply = reply
            self.main.session.model = text(data.get("modelID")) or self.main.session.model

    def _count_tokens(self, message: Message, *, is_done: bool) -> None:
        tokens, memo = message.tokens, f"tokens {self.place.line}"
        if message.data.get("summary") is not True:
            if tokens != Tokens() and not self.copying and self.batch.recall(memo) != repr(tokens):
                self.batch.remember(memo, repr(tokens))
                model = text(message.data.get("modelID")) or None
                time, dollars = time_of(message.data, "created"), amount(message.data.get("cost"))
                self.use(Usage(self._name, self.state.position, time, model, tokens, dollars=dollars))
        elif is_done and self._is_new("compaction"):
            summary = "\n\n".join(text(part.data.get("text")) for part in message.parts if part.type == "text")
            self._at(MESSAGE_SLOT, self.time)
            sizes = Gap(tokens_before=self.main.session.context_tokens)
            self.compacted("", "Context compacted", sizes, self.state.kept_from or self.state.position, summary)
            self.use_aside(tokens)

    def _set_status(self) -> None:
        """A prompt that is typed while a reply is open waits in a queue, and starts no turn yet."""
        state, session = self.state, self.main.session
        reply, is_answered = state.reply, state.reply.line == state.last_line
        if state.undone_from or (self.copying and self.place.line == state.last_line):
            session.logged_status, session.action = "idle", None
        elif not self.copying:
            is_current = is_answered or reply.is_open
            session.logged_status, session.action = (reply.status, reply.action) if is_current else ("working", None)
        session.turn_start = (reply.line if reply.is_open else state.last_line + 1) * SLOTS

    def _at(self, slot: int, time: datetime | None) -> None:
        self.state.position, self.time = self.place.line * SLOTS + slot, time

    def _note(self, label: str, words: str, level: Level = "info") -> None:
        if words.strip():
            self._put(self.new("", "system", label=label, text=words, level=level))

    def _put(self, block: Block, first: Block | None = None) -> None:
        self._is_new(f"{block.id} {block.order} {block.is_call}")
        self.main.restate(block, first)
        self.active()

    def _skip_once(self, what: str, kind: str | Json) -> None:
        """With no kind, it could not be read at all."""
        if self._is_new(f"{what} {kind}"):
            self.skip(
                Skipped(self.place, kind=str(kind)) if kind else Skipped(self.place, message=f"{what} {_UNREADABLE}")
            )

    def _is_new(self, made: str) -> bool:
        """Whether the message did not give this when it was last read. What it gave cannot be taken back."""
        self._made.add(mark := digest(made))
        return mark not in self._before


def _is_typed(part: Part) -> bool:
    is_text = part.type == "text" and not part.data.get("synthetic")
    return is_text or (part.type == "file" and bool(tools.images_in([part.data])))


def _error_text(error: Json) -> str:
    return text(mapping(error.get("data")).get("message")) or text(error.get("name")) or "The request failed."
