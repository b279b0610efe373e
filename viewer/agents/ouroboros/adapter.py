"""An Ouroboros data folder: all tasks share its logs, and each task is a session."""

import re
from bisect import bisect_left, bisect_right
from datetime import datetime
from functools import cached_property

from msgspec.structs import replace

from viewer.agents.adapter import Rewritten
from viewer.agents.draft import Title
from viewer.agents.interleaved import Interleaved, InterleavedState
from viewer.agents.ouroboros import layout, tools
from viewer.agents.ouroboros.requests import NO_TASK, note_message, note_task
from viewer.agents.ouroboros.timeline import TaskEvent, task_event_of, task_of, timeline_of
from viewer.agents.records import Json, canonical, count, integer, mapping, moment, text
from viewer.agents.vocabulary import action_of
from viewer.model.blocks import Block, Level
from viewer.model.ids import block_id, digest
from viewer.model.sessions import Tokens, Usage
from viewer.model.status import Status

# These repeat a tool row or a round.
_BOOKKEEPING = ("tool_error", "tool_timeout", "llm_usage")
_TASK = block_id("task")
# A name that sorts after the name of every archive.
_LIVE_FILE = "~"
# Within one millisecond: what was asked, commentary, calls, the answer, the end.
_ASKED, _PROGRESS, _CALL, _ANSWER, _END = range(5)


class State(InterleavedState):
    # The time of the latest row whose task was inferred from the timeline.
    inferred_until: datetime | None = None


class Ouroboros(Interleaved[State]):
    name = "ouroboros"
    keepable = False
    label = "Ouroboros"
    state_type = State
    database = layout.DATABASE

    files = layout.FILES
    default_roots = staticmethod(layout.default_roots)
    recognise = staticmethod(layout.recognise)
    ignores = staticmethod(layout.ignores)
    result = staticmethod(tools.full_result)

    def read(self, record: Json) -> None:
        kind, task = text(record.get("type")), mapping(record.get("task"))
        native, time = task_of(record), moment(record.get("ts"))
        is_call = "tool" in record and kind in ("", "tool_call", "tool_call_started", "tool_call_timeout")
        # An event with no task is the supervisor's.
        if kind in _BOOKKEEPING or not (native or is_call or "direction" in record):
            return
        # An empty id says that there was no task, and an incoming message may be meant for a new one.
        if time and not native and "task_id" not in record and (is_call or record.get("direction") == "out"):
            native = self._running_at(time)
        elif self._is_late(task_event_of(record)):
            raise Rewritten
        self.enter(native or NO_TASK)
        self._describe_session(text(task.get("parent_task_id") or record.get("parent_task_id")))
        if time is None:
            self.problem("the row has no readable ts")
            return
        self.time = time
        if is_call:
            self._call(kind, record, time)
        elif "direction" in record:
            self._message(record, time)
        else:
            self._event(kind, record, time)

    @cached_property
    def _timeline(self) -> dict[TaskEvent, str]:
        return timeline_of(self.claim.native_id)

    @cached_property
    def _task_events(self) -> list[TaskEvent]:
        return list(self._timeline)

    @cached_property
    def _archives(self) -> set[str]:
        return layout.archives_in(self.claim.native_id)

    def _running_at(self, time: datetime) -> str:
        events, until = self._task_events, self.state.inferred_until
        start = bisect_right(events, until, key=lambda event: event.time) if until else 0
        for event in events[start : bisect_right(events, time, key=lambda event: event.time)]:
            self.batch.remember(_event_key(event), "seen")
        self.state.inferred_until = max(until or time, time)
        # A task still runs at the instant of its end.
        passed = bisect_left(events, TaskEvent(time, True, ""))
        return self._timeline[events[passed - 1]] if passed else ""

    def _is_late(self, event: TaskEvent | None) -> bool:
        """Whether later rows had their task inferred before this start or end was in the log."""
        until = self.state.inferred_until
        if not (event and until and event.time <= until):
            return False
        return not self.batch.recall(_event_key(event)) and event in self._timeline

    def _describe_session(self, parent: str) -> None:
        session = self.draft.session
        session.memory = self.claim.native_id
        session.logged_title = session.logged_title or (
            NO_TASK if session.native_id == NO_TASK else f"Task {session.native_id}"
        )
        if parent not in ("", session.native_id) and not session.owner:
            session.owner, session.links = self.id_for(parent), [f"agent {session.native_id}"]

    def _event(self, kind: str, record: Json, time: datetime) -> None:
        if kind == "task_received":
            self._task(task := mapping(record.get("task")))
            note_task(self, self.draft.session.native_id, text(task.get("text")), time)
        elif kind == "llm_round":
            self._round(record, time)
        elif kind == "llm_api_error":
            self._note(record, time, "API error", text(record.get("error")), "warning")
        elif kind == "task_error":
            details = "\n".join(text(record.get(key)) for key in ("error", "traceback"))
            self._note(record, time, "Task failed", details, "error")
            self._end("failed")
        elif kind == "task_done":
            status = text(record.get("status")) or "done"
            failed = status in ("failed", "error")
            self._note(record, time, f"Task {status}", text(record.get("reason_code")), "error" if failed else "info")
            self._end("failed" if failed else "ended")
        else:
            self.unknown(kind)

    def _task(self, task: Json) -> None:
        words, placeholder = text(task.get("text")), self.draft.get(_TASK)
        block = self.new("task", "user", order=1, text=words)
        if task.get("parent_task_id") or text(task.get("type")) not in ("", "task"):
            block.type, block.label, block.level = "system", "Brief", "info"
        if task.get("text_truncated") is True:
            block.text = f"{words}\n[… the log holds only the start of this text]"
        self.draft.put(block)
        self.draft.offer_title(words, Title.NAME)
        if placeholder and placeholder.time and not self._recall("received"):
            if _same_text(placeholder.text, words):
                self._remember("repeated", "yes")
            else:
                placeholder.id = block_id(placeholder.request or "")
                self.draft.put(self.place_by_time(placeholder, placeholder.time, _ASKED))
        self._remember("received", "yes")
        self._mark_active()

    def _message(self, row: Json, time: datetime) -> None:
        words, direction = text(row.get("text")), row.get("direction")
        # The database holds the rows of the old files too, so a row's id comes from its content.
        native = digest(time.isoformat(), text(direction), words)
        if self._recall(native) or not words.strip():
            return
        self._remember(native, "seen")
        block, rank = self.new(native, "assistant", text=words), _PROGRESS if row.get("is_progress") else _ANSWER
        if direction == "in":
            block.type, block.request, rank = "user", native, _ASKED
            if self.draft.session.native_id != NO_TASK and self._merge_with_task(block):
                return
        elif direction != "out":
            block.type, block.level, rank = "system", "info", _END
            block.label = "Summary" if row.get("type") == "task_summary" else "Notice"
        self.draft.put(self.place_by_time(block, time, rank))
        self._mark_active()
        if direction == "in" and self.draft.session.native_id == NO_TASK:
            note_message(self, block.id, words, time)

    def _merge_with_task(self, message: Block) -> bool:
        """Merge the message that starts a task with the task's event, in either order. Returns whether it did."""
        task = self.draft.get(_TASK)
        if task is None:
            self.draft.put(replace(message, id=_TASK, order=1))
            self.draft.offer_title(message.text or "", Title.PROMPT)
        elif self._recall("received") and not self._recall("repeated") and _same_text(task.text, message.text):
            self._remember("repeated", "yes")
        else:
            return False
        self._mark_active()
        return True

    def _call(self, kind: str, row: Json, time: datetime) -> None:
        invocation = text(row.get("invocation_id"))
        native = invocation or self.unique(digest(canonical(row)))
        native = digest(native) if block_id(native) == _TASK else native
        # Archives are read before the live file, and their names are in the order of time.
        file = self.file if self.file in self._archives else _LIVE_FILE
        block = self.draft.get(block_id(native))
        if block is None:
            block = self.place_by_time(self.new(native, "tool_call", call_id=native), time, _CALL)
            self._remember(f"first of {native}", file)
        elif kind == "tool_call_started" and block.completed and self._is_late_archive(file, native):
            raise Rewritten
        if not block.args:
            tools.describe_call(block, text(row.get("tool")), mapping(row.get("args")))
        # A call that timed out may still bring its result, and the two rows come in either order.
        if kind == "tool_call_started" or (kind == "tool_call_timeout" and block.completed):
            block.records = tuple(dict.fromkeys((*block.records, self.place)))
            self.draft.put(block)
        else:
            took = integer(row.get("elapsed_ms") or row.get("waited_ms"))
            block.seconds = None if took is None else took / 1000
            # A row with no invocation id is both the call and its result, so its time measures nothing.
            self.time = time if invocation else None
            self.finish(block, tools.result_of(row))
            self.time = time
        for word in re.findall(r"[\w-]{6,}", block.output or "")[:50] if block.kind == "agent" else []:
            self.draft.link(f"agent {word}", block.id)
        self._mark_active(action_of(block) if block.outcome == "unfinished" else None)

    def _is_late_archive(self, file: str, call: str) -> bool:
        """Whether the file is older than the one that the call was first read from, which put it in the wrong place."""
        return "_" in file and file < (self._recall(f"first of {call}") or "")

    def _round(self, row: Json, time: datetime) -> None:
        session, cached = self.draft.session, count(row.get("cached_tokens"))
        written = count(row.get("cache_write_tokens"))
        fresh = max(0, count(row.get("prompt_tokens")) - cached - written)
        tokens = Tokens(input=fresh, output=count(row.get("completion_tokens")), cache_read=cached, cache_write=written)
        latest, before = self._recall("last round") or "", (session.model, session.context_tokens)
        position = round(time.timestamp() * 1000)
        self.draft.use(Usage(digest(canonical(row)), position, time, text(row.get("model")) or None, tokens))
        if time.isoformat() < latest:
            session.model, session.context_tokens = before
        self._remember("last round", max(latest, time.isoformat()))
        self._mark_active()

    def _note(self, row: Json, time: datetime, label: str, words: str, level: Level) -> None:
        block = self.new(
            self.unique(digest(canonical(row))), "system", label=label, level=level, text=words.strip() or None
        )
        self.draft.put(self.place_by_time(block, time, _END))
        self._mark_active()

    def _mark_active(self, action: str | None = None) -> None:
        session = self.draft.session
        latest = bool(self.time and self.time >= (session.last_logged or self.time))
        # The session of rows with no task has no end event, so it is never marked as working.
        running = session.native_id != NO_TASK and session.logged_status not in ("ended", "failed")
        self.active("working" if latest and running else None, action)

    def _end(self, status: Status) -> None:
        if self.draft.session.logged_status != "failed":
            self.active(status, "its task failed" if status == "failed" else None)

    def _recall(self, key: str) -> str | None:
        return self.batch.recall(f"{self.draft.session.id} {key}")

    def _remember(self, key: str, value: str) -> None:
        self.batch.remember(f"{self.draft.session.id} {key}", value)


def _event_key(event: TaskEvent) -> str:
    return f"turn {event.time.timestamp()} {event.ends} {event.task}"


def _same_text(one: str | None, other: str | None) -> bool:
    return (one or "").strip()[:1_000] == (other or "").strip()[:1_000]
