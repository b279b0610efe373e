"""The interface that each agent implements. docs/agents.md says how to add one."""

import re
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from msgspec import Struct, convert
from msgspec.structs import replace

from viewer.agents.commands import interpret
from viewer.agents.container import Container
from viewer.agents.draft import BatchBuilder, Draft, Title
from viewer.agents.files import Files
from viewer.agents.probe import Probe
from viewer.agents.records import Json, Record
from viewer.agents.results import RESULT_FIELDS, Result, complete
from viewer.agents.vocabulary import action_of
from viewer.model.blocks import INTERRUPTED, Block, BlockType, Gap, Level, Place
from viewer.model.calls import one_line
from viewer.model.ids import UUID, block_id, digest
from viewer.model.sessions import Hints, Skipped, Tokens, Usage
from viewer.model.status import Status

_POSTDATED = "Some records are dated after the log's last change. Their times are wrong, and are not shown."


class Claim(NamedTuple):
    """An adapter's statement that a file belongs to its agent. Files with the same `id` form one source."""

    id: str
    native_id: str
    # Sorts the files of a source that has several.
    part: str = ""
    # A small file that says more about the session; see `Adapter.hints`.
    side: str | None = None
    # The file is one JSON document that is rewritten at each change.
    whole: bool = False
    # A name from the file's path that identifies the session's parent. Only the adapter interprets it.
    folder: str = ""
    # A later record may give a better claim, so recognition goes on.
    tentative: bool = False
    # The side file also speaks of other projects' sessions.
    side_is_shared: bool = False


class RowStream(NamedTuple):
    """Rows of one table that are read as records, in the order of their key. All fields but `name` are SQL."""

    name: str
    table: str
    # An indexed integer column that is higher in each new row.
    key: str
    # A column or an expression that gives the record as a JSON object.
    record: str
    where: str = "TRUE"


class Database(NamedTuple):
    """The SQLite reader denies access to every table that no stream names."""

    file_name: str
    streams: tuple[RowStream, ...]


class Rewritten(Exception):
    """The source no longer matches what was read from it, and must be read again from the start."""


class BaseState(Struct):
    """The adapter's small state, committed with each checkpoint."""

    position: int = 0
    # For each compacted session, the order of the first block still in its context.
    context_from: dict[str, int] = {}
    # For each session, the compaction block whose `tokens_after` will come from the next request.
    unmeasured: dict[str, str] = {}
    # The earliest of the times that were left out because they lay in the future.
    first_postdated: datetime | None = None
    # When the agent's `retention` starts, if it goes by a time in the log and not by the file's.
    retained_from: datetime | None = None


S = TypeVar("S", bound=BaseState)


class Adapter(ABC, Generic[S]):
    """Static methods find and recognise logs. An instance turns one batch of records into blocks."""

    name: ClassVar[str]
    label: ClassVar[str]
    state_type: type[S]
    # The files that may be opened and offered to `recognise`.
    files: ClassVar[Files]
    # The command that resumes a session, with `{}` for its native id. The id is put there unquoted, so the command is
    # offered only if the id has the form `resumable_id`.
    resume: ClassVar[str | None] = None
    resumable_id: ClassVar[re.Pattern[str]] = UUID
    # Finds out from outside the log whether the agent is running, and what it is doing.
    probe: ClassVar[type[Probe] | None] = None
    # How long after its last change the agent deletes a log, by default.
    retention: ClassVar[timedelta | None] = None
    # Whether a copy of its logs in another folder gives the same sessions.
    keepable: ClassVar[bool] = True
    # Whether several files of a source grow at the same time. If not, each is read to its end before the next.
    interleaved: ClassVar[bool] = False
    # Whether a call is always in the log by the time that the agent asks for permission to make it.
    logs_calls_before_asking: ClassVar[bool] = True
    # What to read from the agent's SQLite database, if it has one.
    database: ClassVar[Database | None] = None
    # The kinds of database or folder in which the agent keeps many sessions, and changes their records in place.
    containers: ClassVar[tuple[type[Container], ...]] = ()
    # A JSON file is parsed whole, and offered to `recognise`, only if its first bytes contain one of these.
    document_markers: ClassVar[tuple[bytes, ...]] = ()

    def __init__(self, batch: BatchBuilder, claim: Claim, state: Json, horizon: datetime) -> None:
        """Logged times from `horizon` on are wrong, and their records count as having no time."""
        self.batch, self.claim, self._horizon = batch, claim, horizon
        # Weak, so that a batch is freed as soon as it has been stored.
        batch.clock = partial(attrgetter("state.position", "time"), weakref.proxy(self))
        self.state = convert(state, self.state_type, str_keys=True)
        if home := self.home():
            self.main = self.draft = home
        self.file = ""
        self.place = Place(0, 0, 0, 0)
        self.time = None

    @property
    def time(self) -> datetime | None:
        """The current record's time."""
        return self._time

    @time.setter
    def time(self, logged: datetime | None) -> None:
        self._time, self._postdated = logged, False
        if logged and logged >= self._horizon:
            self._time, self._postdated = None, True
            self.state.first_postdated = min(logged, self.state.first_postdated or logged)

    @staticmethod
    @abstractmethod
    def default_roots() -> list[Path]:
        """Where the agent keeps its logs."""

    @staticmethod
    @abstractmethod
    def recognise(path: Path, record: Json | None) -> Claim | None:
        """Called with each of a file's first records, or with None for a database or a file with no record yet."""

    @staticmethod
    def ignores(path: Path) -> bool:
        """Whether the file belongs to the agent but is not a log, even if it looks like one."""
        return False

    @staticmethod
    def hints(side: bytes) -> dict[str, Hints]:
        """What a side file says, by native session id; the key "" stands for any session that names the file."""
        return {}

    @staticmethod
    @abstractmethod
    def result(block: Block, records: Sequence[Json]) -> Result | None:
        """A block's uncut output, diffs and images, from its records."""

    @staticmethod
    def excerpt(block: Block, document: Json) -> list[Json]:
        """The parts of a document that belong to a block."""
        return [document]

    @staticmethod
    def output_path(log: Path, native_id: str, name: str) -> Path | None:
        """Where the agent keeps a block's `output_file`, given only that file's name."""
        return None

    @staticmethod
    def outputs_named(record: bytes) -> list[str]:
        """The names of the saved outputs that a container's record refers to. They are kept with it."""
        return []

    @staticmethod
    def side_folder(log: Path, native_id: str) -> Path | None:
        """A folder whose files belong to this log alone, and are kept with it."""
        return None

    @abstractmethod
    def read(self, record: Json) -> None:
        """Turn one record into blocks. Set `self.time`, and `self.draft` if the record is another session's."""

    @property
    def copying(self) -> bool:
        """Whether the current record is part of a fork's copy of another session's history."""
        return False

    def home(self) -> Draft | None:
        """The source's main session, or None if it holds many sessions of equal rank."""
        return self.batch.draft(self.claim.id, self.claim.native_id)

    def feed(self, item: Record | Skipped) -> None:
        self.place, self.time = item.place, None
        if not self.interleaved:
            self.draft = self.main
        if isinstance(item, Skipped):
            self.skip(item)
            return
        self.state.position += 1
        try:
            self.read(item.data)
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
            self.problem(f"the record has an unexpected shape ({type(error).__name__})")

    def skip(self, skipped: Skipped) -> None:
        self.main.skip(skipped)

    def problem(self, message: str) -> None:
        self.skip(Skipped(self.place, message=message))

    def unknown(self, kind: str) -> None:
        self.skip(Skipped(self.place, kind=kind))

    def new(self, native_id: str, type: BlockType, **fields: Any) -> Block:
        """A block of the current record. With no native id it is named after the record's position."""
        return Block(
            id=block_id(native_id or f"r{self.state.position}"),
            type=type,
            time=self.time,
            state="inherited" if self.copying else "current",
            records=(self.place,),
            appeared=self.state.position,
            **fields,
        )

    def add(self, block: Block) -> None:
        """Add a block unless it repeats a known one. Different content with a used id gets a new id."""
        if known := self.draft.get(block.id):
            if (known.type, known.text) == (block.type, block.text):
                return
            block.id = f"{block.id}-{self.state.position}"
        self.draft.put(block)
        self.active()

    def compacted(
        self, native_id: str, label: str, sizes: Gap, kept_from: int | None = None, summary: str = ""
    ) -> Block:
        """Add a `gap` block for a compaction that dropped the context before the order `kept_from`."""
        session = self.draft.session
        kept_from = kept_from or session.last_order + 1
        context = self.draft.blocks_from(self.state.context_from.get(session.id, 0))
        lost = [block for block in context if block.order < kept_from and block.state != "rewound"]
        times = [block.time for block in lost if block.time]
        start, end = min(times, default=None), max(times, default=None)
        gap = replace(sizes, blocks=len(lost), first_block=lost[0].id if lost else None, start=start, end=end)
        block = self.new(native_id, "gap", label=label, gap=gap, text=summary or None)
        self.add(block)
        self.state.context_from[session.id] = kept_from
        if sizes.tokens_after is None:
            self.state.unmeasured[session.id] = block.id
        session.context_tokens = sizes.tokens_after
        return block

    def mark_trimmed(self, call_ids: Iterable[str]) -> int:
        """Mark the calls whose outputs the agent has since shortened in its context. Returns how many are new."""
        marked = 0
        for call in map(self.call_for, call_ids):
            if call.is_call and call.completed and not call.trimmed:
                call.trimmed, marked = True, marked + 1
                self.draft.put(call)
        return marked

    def use(self, usage: Usage) -> None:
        self.draft.use(usage)
        waiting = self.state.unmeasured.pop(self.draft.session.id, "") if usage.tokens.context else ""
        if (block := waiting and self.draft.get(waiting)) and block.gap:
            block.gap = replace(block.gap, tokens_after=usage.tokens.context)
            self.draft.put(block)

    def use_aside(self, tokens: Tokens) -> None:
        """Record the tokens of a request that was not for a reply, such as one for a summary."""
        if not self.copying:
            self.draft.session.side_tokens = self.draft.session.side_tokens.plus(tokens)

    def rewound(self, order: int, native_id: str) -> None:
        """Mark the blocks from `order` on as rewound, and add a note that says so."""
        self.draft.set_state_from(order, "rewound")
        self.draft.session.open_questions = []
        self.note(native_id or f"rewind{self.state.position}", "Rewound", "The turns marked above were taken back.")

    def finish(self, block: Block, result: Result) -> None:
        """Complete a call with the current record."""
        complete(block, result, self.place, self.state.position, self.time)
        self.draft.put(block)

    def call_for(self, call_id: str) -> Block:
        """The call that a result belongs to, or a placeholder if that call has not been read yet."""
        reused = self.batch.recall(f"call {self.draft.session.id} {call_id}")
        return self.draft.get(reused or block_id(call_id)) or self.new(
            call_id, "system", label="Result of a call that is not in the log", level="warning", call_id=call_id
        )

    def start(self, call: Block) -> Block:
        """Add a call. Handles a result that came first, a repeated record, and an id that is already in use."""
        known = self.call_for(call.call_id or "") if self.draft.get(call.id) else None
        if known and not known.is_call:
            early = {name: getattr(known, name) for name in RESULT_FIELDS if getattr(known, name) is not None}
            call = replace(call, records=(self.place, *known.records), **early)
            if call.kind == "shell":
                interpret(call, call.output or "")
        elif known and (known.tool, known.args, known.request) == (call.tool, call.args, call.request):
            return known
        elif known:
            call.id = f"{call.id}-{self.state.position}"
            self.batch.remember(f"call {self.draft.session.id} {call.call_id}", call.id)
        call.branch = self.draft.session.branch if call.kind == "shell" else None
        self.draft.put(call)
        self.active("waiting" if call.type == "question" and not call.completed else "working", action_of(call))
        return call

    def note(self, native_id: str, label: str, text: str = "", level: Level = "info") -> None:
        self.add(self.new(native_id, "system", label=label, text=text or None, level=level))

    def prompt(self, native_id: str, words: str, images: int = 0, *, mid_turn: bool = False) -> None:
        """Add what the user typed or, in a sub-agent, a brief. One that is typed during a turn starts no new one."""
        session, block = self.draft.session, self.new(native_id, "user", text=words, images=images or None)
        turn_start = session.turn_start
        if session.owner:
            block.type, block.label, block.level = "system", "Brief", "info"
            if not session.block_count:
                session.links = [*session.links, f"prompt {digest(words.strip())}"]
        self.add(block)
        self.draft.offer_title(words, Title.INHERITED if self.copying else Title.PROMPT)
        self.active("working", session.action if mid_turn else None)
        if mid_turn:
            session.turn_start = turn_start

    def say(self, native_id: str, words: str, *, thinking: bool = False) -> None:
        if words.strip():
            self.add(self.new(native_id, "thinking" if thinking else "assistant", text=words))

    def command(self, native_id: str, line: str) -> None:
        """Add a command that the user ran, and not the model."""
        self.note(native_id, "Command", line)
        self.draft.offer_title(line, Title.COMMAND)

    def command_output(self, native_id: str, output: str, exit_code: int | None = None) -> None:
        if exit_code:
            self.note(native_id, f"Command output, exit {exit_code}", output, "warning")
        elif output.strip():
            self.note(native_id, "Command output", output)

    def fail(self, native_id: str, message: str) -> None:
        self.note(native_id, "API error", message, "error")
        self.active("failed", one_line(message))

    def interrupt(self, native_id: str) -> None:
        self.note(native_id, INTERRUPTED, level="warning")
        self.active("idle")

    def active(self, status: Status | None = None, action: str | None = None) -> None:
        """Record activity at the current record's time. Not for bookkeeping records, which idle agents write too."""
        session = self.draft.session
        if self.copying:
            return
        if time := self._time:
            if session.first_logged is None or time < session.first_logged:
                session.first_logged = time
            if session.last_logged is None or time > session.last_logged:
                session.last_logged = time
            session.ends_postdated = False
        elif self._postdated:
            # Files that many sessions share do not say when this one was last written.
            session.ends_postdated = not self.interleaved
            if _POSTDATED not in session.log_notes:
                session.log_notes = sorted([*session.log_notes, _POSTDATED])
        if status:
            session.logged_status, session.action = status, action
            session.may_be_done = session.calls_follow_at_once = False
            if status in ("idle", "failed", "ended"):
                session.turn_start = session.last_order + 1
