"""Gemini CLI's logs: lines in which a message may be repeated with changes, or one document that is rewritten."""

from datetime import datetime, timedelta

from msgspec import Struct, field

from viewer.agents.adapter import Adapter, BaseState, Rewritten
from viewer.agents.draft import Title
from viewer.agents.gemini import context, layout, presence, tools
from viewer.agents.gemini.replay import Replay, was_said
from viewer.agents.records import Json, count, mapping, mappings, moment, sequence, text
from viewer.agents.results import complete
from viewer.agents.vocabulary import action_of
from viewer.model.blocks import INTERRUPTED, Block, Gap, Level, Place
from viewer.model.ids import digest, session_id
from viewer.model.sessions import Tokens, Usage

_CONTEXT = ("<session_context>", "This is the Gemini CLI. We are setting up")
_INJECTED = (*_CONTEXT, "System: Please continue")
_NOTICES: dict[str, tuple[str, Level]] = {
    "info": ("Notice", "info"),
    "warning": ("Warning", "warning"),
    "error": ("Error", "error"),
}
# In a document a block's order comes from its message's index, and its slot in the message.
_SLOTS = 10_000
_COMPRESSION_WINDOW = timedelta(seconds=1)
# Fields that say where a block is, and not what it holds.
_PLACEMENT = {"revisions", "records", "order", "appeared", "added", "changed"}


class Compression(Struct):
    """`/compress` logs a summary, then the turns that it keeps under new ids, then the ids to drop."""

    id: str
    summary: str
    time: datetime | None
    place: Place
    kept_prompts: int = 0


class State(BaseState):
    is_child: bool = False
    compression: Compression | None = None
    replay: Replay = field(default_factory=Replay)
    # Older versions log a call only when it has finished, so a reply can stand alone for as long as its calls run.
    logs_calls_late: bool = False


class Gemini(Adapter[State]):
    name = layout.AGENT
    label = "Gemini CLI"
    state_type = State
    probe = presence.FolderProcesses
    retention = timedelta(days=30)
    resume = "gemini --resume {}"
    document_markers = (b'"projectHash"', b'"messages"')

    files = layout.FILES
    default_roots = staticmethod(layout.default_roots)
    recognise = staticmethod(layout.recognise)
    ignores = staticmethod(layout.ignores)
    hints = staticmethod(layout.hints)
    output_path = staticmethod(layout.output_path)
    side_folder = staticmethod(layout.side_folder)
    result = staticmethod(tools.full_result)
    excerpt = staticmethod(tools.excerpt)

    def read(self, record: Json) -> None:
        if "type" in record:
            self._message(record)
        elif "sessionId" in record:
            self._header(record)
        elif "$set" in record:
            # Those versions begin a log by setting its list of messages.
            self.state.logs_calls_late |= self.state.position == 2 and "messages" in mapping(record["$set"])
            self._set(mapping(record["$set"]))
        elif "$patch" in record:
            # Its updates restate old messages in the API's own form, perhaps merged or with their outputs trimmed.
            updates = mappings(mapping(record["$patch"]).get("updates"))
            if removed := sequence(mapping(record["$patch"]).get("removeIds")):
                self._drop(set(map(text, removed)), updates)
            self._note_trimmed(updates)
        elif "$rewindTo" in record:
            if order := self.batch.recall(f"message {text(record['$rewindTo'])}"):
                self.rewound(int(order), "")
                self.active("idle")
        else:
            self.unknown(min(record, default=""))

    def _header(self, header: Json) -> None:
        session = self.main.session
        self.time, self.state.is_child = moment(header.get("startTime")), header.get("kind") == "subagent"
        session.logged_cwd = text(next(iter(sequence(header.get("directories"))), None)) or session.logged_cwd
        if self.claim.folder:
            session.owner, session.links = session_id(self.name, self.claim.folder), [f"agent {self.claim.native_id}"]
        if self.claim.whole:
            session.first_logged = session.last_logged = session.logged_title = None
            session.title_rank, self.state.logs_calls_late = 0, True
        self.active()
        if self.claim.whole:
            self._document(mappings(header.get("messages")))
            header = header | {"messages": None}
        self._set(header)

    def _document(self, messages: list[Json]) -> None:
        """Compare messages by id, so that only changes are stored. Raises `Rewritten` if one is gone or has moved."""
        self._present: set[str] = set()
        latest = {text(message.get("id")) or index: message for index, message in enumerate(messages)}
        for self.state.position, message in enumerate(latest.values(), 1):
            self._message(message)
        if len(self._present) != self.main.session.block_count:
            raise Rewritten

    def _set(self, fields: Json) -> None:
        self.state.retained_from = moment(fields.get("lastUpdated")) or self.state.retained_from
        if messages := mappings(fields.get("messages")):
            self._note_trimmed(messages)
            for message in messages:
                self._message(message)
            self._end_compression()
            self.state.replay.running = False
        if not self.state.is_child:
            self.main.offer_title(text(fields.get("summary")), Title.GENERATED)
        elif fields.get("summary"):
            self.active("idle")

    def _note_trimmed(self, messages: list[Json]) -> None:
        # These records have no time of their own.
        self.time = self.main.session.last_logged
        if number := self.mark_trimmed(tools.trimmed_calls(messages)):
            outputs = "1 old tool output" if number == 1 else f"{number:,} old tool outputs"
            told = f"The model now sees only a part of {outputs}. The calls marked “trimmed” show what it first saw."
            self.note(f"trimmed{self.state.position}", "Context trimmed", told)

    def _message(self, message: Json) -> None:
        native, kind = text(message.get("id")) or f"r{self.state.position}", text(message.get("type"))
        self.time, words = moment(message.get("timestamp")), "\n\n".join(tools.texts_in(message.get("content")))
        fresh = not self.batch.recall(f"message {native}")
        if fresh:
            self.batch.remember(f"message {native}", str(self.main.session.last_order + 1))
        if not self.claim.whole and fresh and self._is_copy(native, message, words):
            self.batch.remember(f"copy {native}", "yes")
        if self.batch.recall(f"copy {native}"):
            return
        if kind == "user":
            blocks = self._user(native, message, words)
        elif kind == "gemini":
            blocks = self._reply(native, message, words)
        elif kind in _NOTICES:
            blocks = self._notice(native, kind, words)
        else:
            blocks = []
            if fresh:
                self.unknown(f"message/{kind}")
        for slot, block in blocks:
            self._put(native, slot, block)

    def _put(self, native: str, slot: int, block: Block) -> None:
        block.request = native
        if self.claim.whole:
            block.order = self.state.position * _SLOTS + slot
            # Make a repeated id unique, or each read would take it for a block that has moved.
            while block.id in self._present:
                block.id = f"{block.id}-{block.order}"
            self._present.add(block.id)
            if (known := self.main.get(block.id)) and known.order != block.order:
                raise Rewritten
        elif known := self.main.get(block.id):
            if known.trimmed:
                return
            block.time = known.time
            block.state, block.completed = known.state, block.completed and (known.completed or block.completed)
            # An unchanged repeat causes no event. A changed one becomes the block's second record.
            unchanged = _PLACEMENT.issuperset(block.differences(known))
            block.records = known.records if unchanged else (known.records[0], self.place)
        self.main.put(block)

    def _user(self, native: str, message: Json, words: str) -> list[tuple[int, Block]]:
        shown = "\n\n".join(tools.texts_in(message.get("displayContent"))) or words
        images = 0 if _answers_a_call(message) else len(tools.images_in(message.get("content")))
        if not shown and not images:
            return []
        if _is_summary(words):
            return [(0, self.new(native, "gap", label="Context compressed", text=words, gap=Gap()))]
        block = self.new(native, "user", text=shown, images=images or None)
        if _is_injected(message, words):
            block.type, block.label, block.level = "system", "Injected text", "info"
            if words.lstrip().startswith(_CONTEXT):
                context.note_folder(self.main.session, words)
            return [(0, block)]
        if self.state.is_child:
            block.type, block.label, block.level = "system", "Brief", "info"
            self.main.session.links = [f"agent {self.claim.native_id}", f"prompt {digest(words.strip())}"]
        self.main.offer_title(shown, Title.PROMPT)
        self.active("working")
        return [(0, block)]

    def _reply(self, native: str, message: Json, words: str) -> list[tuple[int, Block]]:
        thoughts = "\n\n".join(
            f"**{text(one.get('subject'))}** {text(one.get('description'))}".removeprefix("**** ")
            for one in mappings(message.get("thoughts"))
        )
        blocks = [(0, self.new(f"{native}-thoughts", "thinking", text=thoughts))] if thoughts.strip() else []
        if words.startswith("[The previous response was interrupted"):
            blocks.append((1, self.new(native, "system", label="Injected text", level="info", text=words)))
        elif words.strip():
            blocks.append((1, self.new(native, "assistant", text=words)))
        self._usage(native, message)
        calls = mappings(message.get("toolCalls"))[: _SLOTS - 2]
        if not calls:
            self.active("working")
            # No record ends a turn, and calls may yet be added to this message.
            session, state = self.main.session, self.state
            session.may_be_done = bool(words)
            # A sub-agent that only replies is asked to go on.
            session.calls_follow_at_once = not (state.logs_calls_late or state.is_child)
        return blocks + [(slot, self._call(f"{native}-{slot}", call)) for slot, call in enumerate(calls, 2)]

    def _call(self, fallback_id: str, call: Json) -> Block:
        call_id, args = text(call.get("id")) or fallback_id, mapping(call.get("args"))
        if logged := moment(call.get("timestamp")):
            self.time = logged
        block = self.new(call_id, "tool_call", call_id=call_id)
        tools.describe_call(block, text(call.get("name")), args, self.draft.session.logged_cwd)
        known = None if self.claim.whole else self.main.get(block.id)
        block.time = known.time if known else block.time
        result = tools.result_of(call)
        if not (known or self.claim.whole):
            self.state.logs_calls_late = result is not None
        if result:
            complete(block, result, self.place, self.state.position, self.time if self.time != block.time else None)
            stopped = block.outcome == "interrupted" or (block.tool, block.outcome) == ("complete_task", "ok")
            self.active("idle" if stopped else "working")
        else:
            self.active("waiting" if block.type == "question" else "working", action_of(block))
        if agent := text(call.get("agentId")):
            block.kind = "agent"
            self.main.link(f"agent {agent}", block.id)
        if block.kind == "agent":
            self.main.link(f"prompt {digest(text(args.get('prompt')).strip())}", block.id)
        return block

    def _notice(self, native: str, kind: str, words: str) -> list[tuple[int, Block]]:
        label, level = _NOTICES[kind]
        if words == "Request cancelled.":
            label, level, words = INTERRUPTED, "warning", ""
            self.active("idle")
        elif not words:
            return []
        elif kind == "error":
            self.active("failed")
        return [(0, self.new(native, "system", label=label, level=level, text=words or None))]

    def _usage(self, native: str, message: Json) -> None:
        """Gemini counts cached tokens within the input, and thoughts apart from the output."""
        given = {name: count(number) for name, number in mapping(message.get("tokens")).items()}
        if given:
            cached = given.get("cached", 0)
            fresh = max(0, given.get("input", 0) - cached) + given.get("tool", 0)
            tokens = Tokens(input=fresh, output=given.get("output", 0) + given.get("thoughts", 0), cache_read=cached)
            self.use(Usage(native, self.state.position, self.time, text(message.get("model")) or None, tokens))

    def _is_copy(self, native: str, message: Json, words: str) -> bool:
        """Whether a message with a new id belongs to a compression, or to a history that is logged again."""
        state, first = self.state, next(iter(tools.texts_in(message.get("content"))), "")
        # Without a context, a history begins with an earlier compression's summary or with a sub-agent's brief.
        again = state.logs_calls_late and (_is_summary(first) or state.is_child) and was_said(self, first)
        opens = message.get("type") == "user" and (first.lstrip().startswith(_CONTEXT) or again)
        replayed = state.replay.is_copy(self, native, message, opens_history=opens)
        return (not (again and replayed) and self._is_compression(native, message, words)) or replayed

    def _is_compression(self, native: str, message: Json, words: str) -> bool:
        """Whether the message is a compression's summary or one of the copies that follow it."""
        running = self.state.compression
        if message.get("type") == "user" and _is_summary(words):
            self._end_compression()
            self.state.compression = Compression(id=native, summary=words, time=self.time, place=self.place)
            return True
        if running is None:
            return False
        late = self.time and running.time and self.time - running.time > _COMPRESSION_WINDOW
        if late or message.get("tokens") or message.get("type") not in ("user", "gemini"):
            self._end_compression()
            return False
        running.kept_prompts += message.get("type") == "user" and not _is_injected(message, words)
        return True

    def _end_compression(self) -> None:
        running, self.state.compression = self.state.compression, None
        if running is None:
            return
        current = [block for block in self.main.blocks_from(0) if block.state == "current"]
        kept = [block for block in current if block.type == "user"][::-1][: running.kept_prompts]
        kept_from = kept[-1].order if kept else self.main.session.last_order + 1
        now, (self.time, self.place) = (self.time, self.place), (running.time, running.place)
        sizes = Gap(tokens_before=self.main.session.context_tokens)
        summary = running.summary.strip().removeprefix("<state_snapshot>").removesuffix("</state_snapshot>")
        self.compacted(running.id, "Context compressed", sizes, kept_from, summary)
        if self.main.session.may_be_done:
            self.active("idle")
        self.time, self.place = now
        self._mark_compacted([block for block in current if block.order < kept_from and block.type != "gap"])

    def _drop(self, messages: set[str], updates: list[Json]) -> None:
        if self.state.compression:
            # The list also has the first ids of the turns that were kept.
            self._end_compression()
        else:
            gone = [one for one in self.main.blocks_from(0) if one.state == "current" and one.request in messages]
            # A message that was merged into its neighbour loses its id, and stays in the context.
            texts = {words for update in updates for words in tools.texts_in(update.get("content"))}
            merged = {block.request for block in gone if block.text in texts}
            self._mark_compacted([block for block in gone if block.request not in merged])

    def _mark_compacted(self, blocks: list[Block]) -> None:
        for block in blocks:
            block.state = "compacted"
            self.main.put(block)


def _answers_a_call(message: Json) -> bool:
    return any("functionResponse" in part for part in mappings(message.get("content")))


def _is_injected(message: Json, words: str) -> bool:
    return _answers_a_call(message) or words.lstrip().startswith(_INJECTED)


def _is_summary(words: str) -> bool:
    return words.lstrip().startswith(("<state_snapshot>", "<scratchpad>")) and "</state_snapshot>" in words
