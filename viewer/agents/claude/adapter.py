"""Claude Code's logs, from version 1.0 on."""

import json
from datetime import timedelta

from viewer.agents.adapter import Adapter
from viewer.agents.claude import background, layout, ownership, presence, tools, usage
from viewer.agents.claude.notices import BOOKKEEPING, kind_of, notice_of
from viewer.agents.claude.prompts import UserText, classify
from viewer.agents.claude.state import State
from viewer.agents.draft import Title
from viewer.agents.records import Json, count, embedded, mapping, mappings, moment, sequence, text
from viewer.agents.vocabulary import steps_of
from viewer.model.blocks import Block, Gap
from viewer.model.calls import one_line
from viewer.model.ids import block_id, digest

_TITLES = {
    "custom-title": ("customTitle", Title.CHOSEN),
    "ai-title": ("aiTitle", Title.GENERATED),
    "agent-name": ("agentName", Title.NAME),
}
_TURN_ENDS = ("end_turn", "stop_sequence", "refusal")
_STARTED_CALLS = 10


class ClaudeCode(Adapter[State]):
    name = layout.AGENT
    label = "Claude Code"
    state_type = State
    probe = presence.StatusFiles
    resume = "claude --resume {}"
    retention = timedelta(days=30)
    logs_calls_before_asking = False

    files = layout.FILES
    default_roots = staticmethod(layout.default_roots)
    recognise = staticmethod(layout.recognise)
    ignores = staticmethod(layout.ignores)
    hints = staticmethod(layout.hints)
    output_path = staticmethod(layout.output_path)
    side_folder = staticmethod(layout.side_folder)
    result = staticmethod(tools.full_result)

    def read(self, record: Json) -> None:
        kind, uuid = kind_of(record), text(record.get("uuid"))
        self.time = moment(record.get("timestamp"))
        self.state.first_time = self.state.first_time or self.time
        if record.get("isSidechain") is True:
            self.draft = ownership.sidechain_of(self, record, uuid)
        session = self.draft.session
        session.logged_cwd = session.logged_cwd or text(record.get("cwd")) or None
        session.branch = text(record.get("gitBranch")) or session.branch
        # Outside a repository, the branch is logged as "HEAD" or as empty.
        if not session.in_repository and record.get("cwd") == session.logged_cwd:
            session.in_repository = text(record.get("gitBranch")) not in ("", "HEAD")
        if uuid in self.state.summaries:
            self.main.offer_title(self.state.summaries.pop(uuid), Title.SUMMARY)
        if kind in ("user", "assistant"):
            self._turn(kind, record, uuid)
        elif kind not in BOOKKEEPING:
            self._other(kind, record, uuid)

    @property
    def copying(self) -> bool:
        return self.state.copying

    def _other(self, kind: str, record: Json, uuid: str) -> None:
        if kind in _TITLES:
            field, rank = _TITLES[kind]
            self.main.offer_title(text(record.get(field)), rank)
        elif kind == "progress":
            if agent := text(mapping(record.get("data")).get("agentId")):
                self.draft.link(f"agent {agent}", block_id(text(record.get("parentToolUseID"))))
        elif kind == "call-started":
            session = self.draft.session
            session.started_calls = [*session.started_calls, block_id(text(record.get("toolUseId")))][-_STARTED_CALLS:]
        elif kind == "cost-state":
            usage.note_cost(self, record)
        elif kind == "summary":
            self._summary(text(record.get("leafUuid")), text(record.get("summary")))
        elif kind == "attachment/queued_command":
            queued = mapping(record["attachment"])
            origin = queued if queued.get("commandMode", "prompt") == "prompt" else {"promptSource": "system"}
            # A prompt that is typed during a turn starts no new one.
            turn_start = self.draft.session.turn_start
            self._user_content(queued.get("prompt"), origin, text(queued.get("source_uuid")) or uuid)
            self.draft.session.turn_start = turn_start
        elif kind == "system/local_command":
            self._user_content(record.get("content"), {"isMeta": True}, uuid)
        elif kind == "system/turn_duration":
            self.add(self.new(uuid, "duration", seconds=count(record.get("durationMs")) / 1000))
            if self.draft.session.logged_status != "failed":
                self.active("idle")
        elif kind == "system/compact_boundary":
            self._compaction(mapping(record.get("compactMetadata")), uuid)
        elif (notice := notice_of(kind, record)) is None:
            self.unknown(kind)
        elif notice.text:
            self.mark_trimmed(map(text, sequence(mapping(record.get("microcompactMetadata")).get("compactedToolIds"))))
            self.note(uuid, *notice)

    def _turn(self, kind: str, record: Json, uuid: str) -> None:
        message = record.get("message")
        if not isinstance(message, dict) or not isinstance(content := message.get("content"), str | list):
            self.problem(f"the {kind} record has no message content")
            return
        if self.draft is self.main:
            ownership.track(self, record, uuid, content)
        if kind == "assistant":
            self._reply(record, message, uuid)
        elif record.get("isCompactSummary") is True:
            self._compaction_summary("\n\n".join(tools.texts_in(content)), uuid)
        else:
            for part in mappings(content):
                if part.get("type") == "tool_result":
                    self._result(part, record)
            self._user_content(content, record, uuid)

    def _user_content(self, content: object, record: Json, uuid: str) -> None:
        images = len(tools.images_in(content))
        entries = classify(tools.texts_in(content), record)
        if images and not (entries and entries[-1].role == "prompt"):
            entries.append(
                UserText("context", "", "Injected image") if record.get("isMeta") else UserText("prompt", "")
            )
        for index, entry in enumerate(entries):
            last = index == len(entries) - 1
            native = uuid if last else f"{uuid or self.state.position}-{index}"
            block = self.new(native, "system", text=entry.text, images=images if last and images else None)
            if entry.role == "prompt":
                self._prompt(block, text(record.get("parentUuid")))
                continue
            block.label, block.level = entry.label, entry.level
            if entry.end and background.note_end(self, entry.end, entry.text) and entry.level == "error":
                # The failure is counted on its call.
                block.level = "warning"
            if entry.text or block.images or entry.role == "interruption":
                self.add(block)
            if entry.role == "command":
                self.draft.offer_title(entry.text, Title.COMMAND)
                self.state.command = one_line(entry.text)
            elif entry.role != "context":
                self.active("working" if entry.role == "notification" else "idle")

    def _prompt(self, block: Block, parent: str) -> None:
        session, words = self.draft.session, block.text or ""
        if session.owner:
            block.label, block.level = "Brief", "info"
            if not session.block_count:
                session.links.append(f"prompt {digest(words.strip())}")
            if session.native_id.startswith("aside_question-"):
                # The question is the last prompt, after the copy of the parent's history.
                self.draft.offer_title(f"Side question: {words}", Title.NAME)
        else:
            block.type, block.state, self.state.copying = "user", "current", False
            known = self.draft.get(block.id)
            if (known and known.text == words) or self._is_replayed(block):
                return
            self._detect_rewind(parent, block)
        self.add(block)
        self.draft.offer_title(words, Title.PROMPT)
        self.active("working")

    def _detect_rewind(self, parent: str, prompt: Block) -> None:
        """Detect a rewind: two typed prompts with one parent. Other branches come from parallel calls and hooks."""
        if not parent:
            return
        earlier = self.batch.recall(f"prompt {parent}")
        if earlier and (first := self.draft.get(earlier)):
            self.rewound(first.order, f"{prompt.id}-rewind")
        self.batch.remember(f"prompt {parent}", prompt.id)

    def _is_replayed(self, block: Block) -> bool:
        """Whether the block repeats a turn, which a compaction may log again with a new id and its old time."""
        key = f"said {digest(str(block.time), block.type, block.text or '')}"
        boundary = self.state.compacted_at
        if boundary and block.time and block.time < boundary and self.batch.recall(key):
            return True
        self.batch.remember(key, "1")
        return False

    def _reply(self, record: Json, message: Json, uuid: str) -> None:
        content, request = message["content"], text(message.get("id")) or text(record.get("requestId"))
        if record.get("isApiErrorMessage") is True:
            self.note(uuid, "API error", error := "\n".join(tools.texts_in(content)), "error")
            self.active("failed", one_line(error))
            return
        ownership.follow_copy(self, text(record.get("requestSessionId")), text(record.get("sessionId")))
        if self.draft.session.title_rank == Title.COMMAND and not self.state.copying:
            # A command that gets a reply ranks as a prompt for the title.
            self.draft.offer_title(self.state.command, Title.PROMPT)
        usage.count_request(self, message, request or uuid or f"r{self.state.position}")
        parts = [{"type": "text", "text": content}] if isinstance(content, str) else mappings(content)
        for index, part in enumerate(parts):
            native = f"{uuid or self.state.position}-{index}" if index else uuid
            match part.get("type"):
                case "text":
                    self._reply_text(self.new(native, "assistant", text=text(part.get("text"))), message)
                case "thinking" | "redacted_thinking":
                    self._reply_text(self.new(native, "thinking", text=text(part.get("thinking"))), message)
                case "tool_use" | "server_tool_use":
                    self._call(part, request, native, text(record.get("cwd")))
                case _ if "tool_use_id" in part:
                    self._result(part, record)
                case other:
                    self.unknown(f"assistant/{text(other)}")

    def _reply_text(self, block: Block, message: Json) -> None:
        if (block.text or "").strip() and not self._is_replayed(block):
            self.add(block)
        # Every line of a reply carries the stop reason, so on a thinking block it does not end the turn.
        reason = message.get("stop_reason") if block.type == "assistant" else "more"
        self.active("idle" if reason in _TURN_ENDS else "working")
        self.draft.session.may_be_done = reason is None

    def _call(self, part: Json, request: str, native: str, cwd: str) -> None:
        call_id = text(part.get("id")) or native or f"r{self.state.position}"
        block = self.new(call_id, "tool_call", call_id=call_id, request=request)
        block.cwd = cwd if cwd and cwd != self.draft.session.logged_cwd else None
        args = mapping(part.get("input"))
        tools.describe_call(block, text(part.get("name")), args)
        block = self.start(block)
        if block.kind == "agent" and block.state != "inherited":
            self.draft.link(f"call {call_id}", block.id)
            self.draft.link(f"prompt {digest(text(args.get('prompt')).strip())}", block.id)

    def _result(self, part: Json, record: Json) -> None:
        block, result = self.call_for(text(part.get("tool_use_id"))), tools.result_of(part, record)
        if block.questions:
            block.questions = tools.answered(block, record, result)
        if block.tool in ("TaskCreate", "TaskUpdate") and result.outcome == "ok" and not block.completed:
            key = f"tasks {self.draft.session.id}"
            tasks = tools.tasks_after(embedded(self.batch.recall(key)), block, record, result.output)
            self.batch.remember(key, json.dumps(tasks))
            block.plan = steps_of(list(tasks.values()), "subject")
        background.note_start(self, block, record, result)
        self.finish(block, result)
        background.note_check(self, block, result)
        self.active("working")
        for field, key in (("agentId", "agent"), ("runId", "run")):
            if block.kind == "agent" and (child := text(mapping(record.get("toolUseResult")).get(field))):
                self.draft.link(f"{key} {child}", block.id)

    def _compaction(self, metadata: Json, uuid: str) -> None:
        kept = text(mapping(metadata.get("preservedSegment")).get("headUuid"))
        label = "Context compacted on request" if metadata.get("trigger") == "manual" else "Context compacted"
        sizes = Gap(
            tokens_before=count(metadata.get("preTokens")) or None,
            tokens_after=count(metadata.get("postTokens")) or None,
        )
        self.state.gap = self.compacted(
            uuid, label, sizes, self.state.recent.get(ownership.short_id(kept)) if kept else None
        ).id
        self.state.compacted_at = self.time

    def _compaction_summary(self, summary: str, uuid: str) -> None:
        if gap := self.state.gap and self.draft.get(self.state.gap):
            gap.text, gap.records = summary, (*gap.records, self.place)
            self.draft.put(gap)
        else:
            self.add(self.new(uuid, "gap", label="Continued from a summary", text=summary, gap=Gap()))
        self.state.gap = None

    def _summary(self, leaf: str, summary: str) -> None:
        if ownership.short_id(leaf) in self.state.recent or self.main.get(block_id(leaf)):
            self.main.offer_title(summary, Title.SUMMARY)
        elif leaf:
            self.state.summaries[leaf] = summary
