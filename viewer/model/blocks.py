"""A block is one item of a transcript, in terms that are the same for every agent."""

from collections.abc import Iterable
from datetime import datetime
from itertools import compress
from operator import ne
from typing import Any, Literal, NamedTuple

from msgspec import Struct, structs

from viewer.model.secrets import FileResult, Sighting

BlockType = Literal["user", "assistant", "thinking", "tool_call", "question", "duration", "system", "gap"]
State = Literal["current", "rewound", "compacted", "inherited"]
Kind = Literal["read", "write", "shell", "search", "network", "agent", "other"]
Outcome = Literal["ok", "error", "denied", "interrupted", "unfinished"]
TestResult = Literal["passed", "failed", "unknown"]
Level = Literal["info", "warning", "error"]

FILTERS = {
    **{"": "All", "prose": "Prose only", "prompts": "Prompts", "thinking": "Thinking", "no-thinking": "No thinking"},
    **{"failures": "Failures", "shell": "Shell", "write": "Edits", "read": "Reads", "search": "Searches"},
    **{"network": "Network", "agent": "Sub-agents"},
}
PATH_EFFECTS = ("read", "write", "delete", "permit", "execute")
EFFECTS = (
    *(*PATH_EFFECTS, "create", "destroy", "discard", "credentials", "configure", "remember"),
    *("network", "fetch", "web_search", "upload", "loopback"),
    *("run", "execute_download", "test", "stage", "commit", "push", "force_push", "unread"),
)
# Placeholder targets, for effects that name no file.
INLINE, FROM_INPUT = "(inline code)", "(names from standard input)"
# The label of a call that returned while its command or sub-agent went on, until the log records the end.
LEFT_RUNNING = "left running"
# The label of the note that ends a turn which the user stopped.
INTERRUPTED = "Interrupted by the user"
# Arguments that a diff already shows.
_IN_DIFF = ("content", "old_string", "new_string", "edits", "patch")


class Place(NamedTuple):
    """A record's location. `file` is an index into the files of the session's source."""

    file: int
    line: int
    offset: int
    length: int


class Effect(Struct, frozen=True, gc=False, omit_defaults=True):
    kind: str
    target: str = ""
    # In a shell call's command line, the byte at which the command or pipeline that has the effect starts.
    start: int = 0
    # For a tool's write that renames a file, its old path.
    moved_from: str = ""


class Replacement(NamedTuple):
    old: str
    new: str


class EditSource(Struct, frozen=True, gc=False):
    """What a log holds of an edit besides its hunks. Review composes edits from it. The index does not store it."""

    # The whole file.
    before: str | None = None
    after: str | None = None
    replacements: list[Replacement] = []
    # The replacements were made at every match, of which the hunks show only one.
    everywhere: bool = False


class Diff(Struct, frozen=True, gc=False, omit_defaults=True):
    """Unified hunks. A bare `@@` heads a hunk whose line numbers the log does not give."""

    path: str
    text: str
    added: int
    removed: int
    omitted_lines: int = 0
    source: EditSource | None = None
    # The omitted lines, only on their way from an adapter to `Draft.put`.
    end: str | None = None


class Question(Struct, frozen=True, gc=False, omit_defaults=True):
    text: str
    options: list[str]
    answer: str | None = None


class PlanStep(Struct, frozen=True, gc=False):
    text: str
    # "pending", "in_progress", "completed", or whatever else the agent says.
    status: str


class Gap(Struct, frozen=True, gc=False, omit_defaults=True):
    """What a compaction took out of the agent's context."""

    blocks: int = 0
    first_block: str | None = None
    start: datetime | None = None
    end: datetime | None = None
    tokens_before: int | None = None
    tokens_after: int | None = None


class Revision(Struct, frozen=True, array_like=True, gc=False):
    """The undo entry for one record: the fields that it changed, and their earlier values in `was`."""

    position: int
    time: datetime | None
    fields: list[str]
    was: "Block"


class Block(Struct, omit_defaults=True, gc=False):
    id: str
    type: BlockType
    order: int = 0
    time: datetime | None = None
    state: State = "current"
    parent: str | None = None
    text: str | None = None
    label: str | None = None
    level: Level | None = None
    images: int | None = None
    seconds: float | None = None
    gap: Gap | None = None

    call_id: str | None = None
    tool: str | None = None
    kind: Kind | None = None
    target: str | None = None
    effects: list[Effect] | None = None
    outcome: Outcome | None = None
    # A policy engine's decision and the rule behind it, as logged.
    verdict: str | None = None
    logged_rule: str | None = None
    args: dict[str, Any] | None = None
    # Where the call ran, if not in the session's own folder.
    cwd: str | None = None
    # For a shell call: the branch that the log last named.
    branch: str | None = None
    exit_code: int | None = None
    output: str | None = None
    output_omitted: int | None = None
    # The omitted text, only on its way from an adapter to `Draft.put`.
    output_middle: str | None = None
    output_file: str | None = None
    # The agent later shortened or dropped the output in its context. The block still has it.
    trimmed: bool | None = None
    # Those in the whole output, with the part that is omitted.
    secrets: list[Sighting] | None = None
    secret_files: dict[str, FileResult] | None = None
    diffs: list[Diff] | None = None
    questions: list[Question] | None = None
    # The whole plan or to-do list as this call left it.
    plan: list[PlanStep] | None = None
    # For a script: the number of calls that it makes, each a block whose `parent` it is.
    inner: int | None = None
    tests: TestResult | None = None
    # How the call ended, in a few words, such as "2 failed" or "timed out".
    remark: str | None = None
    # Its `error` is no failure: its exit status is an answer, or belongs to another call.
    benign: bool | None = None
    # For a call that was left running: the end of what it printed afterwards, and its time from start to end.
    later_output: str | None = None
    total_seconds: float | None = None
    # Plumbing only starts other calls or waits for them, and pages show it inside those.
    plumbing: bool | None = None
    # The call that this one waits for, and on that call the number of such waits.
    waits_for: str | None = None
    waits: int | None = None

    records: tuple[Place, ...] = ()
    # A key that the adapter sets to identify the block's origin, such as its message's id.
    request: str | None = None
    # Set if the block is a copy of one in the session that this one was forked from.
    copied: bool | None = None
    # The positions, among the source's records, of the records that created and completed the block.
    appeared: int = 0
    completed: int | None = None
    # Numbers of the events that added the block and last changed it.
    added: int = 0
    changed: int = 0
    # Oldest first.
    revisions: tuple[Revision, ...] = ()

    @property
    def inner_ids(self) -> list[str]:
        """The ids of the calls that a script makes."""
        return [f"{self.id}--{number + 1}" for number in range(self.inner or 0)]

    @property
    def is_call(self) -> bool:
        return self.type in ("tool_call", "question")

    @property
    def is_failure(self) -> bool:
        """Whether it is shown and counted as one. A script is not, if its failed inner call already is."""
        if self.outcome is None or self.inner or self.plumbing:
            return self.level == "error"
        return self.shown_outcome == "error"

    @property
    def is_shortened(self) -> bool:
        """Whether the log, or a file beside it, holds more than the block."""
        return bool(self.output_omitted or self.output_file or any(diff.omitted_lines for diff in self.diffs or ()))

    @property
    def shown_args(self) -> dict[str, Any]:
        """The arguments that are not shown already as a command line or a diff."""
        is_command = self.kind == "shell" and self.target
        return {
            name: value
            for name, value in (self.args or {}).items()
            if not ((is_command and value == self.target) or (self.diffs and name in _IN_DIFF))
        }

    @property
    def shown_state(self) -> State:
        return "inherited" if self.copied else self.state

    @property
    def shown_outcome(self) -> str | None:
        """The call's mark wherever it is shown. Besides the outcomes there are "benign", and "unknown" for a call
        that the log does not show to have succeeded."""
        if self.outcome == "ok":
            if self.tests in ("passed", "failed"):
                return "ok" if self.tests == "passed" else "error"
            return "unknown" if self.label or self.tests else "ok"
        if self.outcome == "error" and self.benign:
            return "benign"
        return "unknown" if self.verdict and self.outcome == "unfinished" else self.outcome

    @property
    def shown_result(self) -> str:
        """The words beside the mark. There are none for a plain success, or for a call with no result."""
        if self.outcome in ("denied", "interrupted"):
            return self.outcome
        if self.outcome != "error" or self.benign or (self.remark and self.tests == "failed"):
            return self.remark or ""
        status = f"exit {self.exit_code}" if self.exit_code else ""
        return " · ".join(filter(None, [self.remark, status])) or "failed"

    @property
    def may_be_running(self) -> bool:
        """Whether the block allows it. Only its session can say whether the call is: see `Session.open_calls`."""
        never_reached = self.label and not self.effects
        return self.outcome == "unfinished" and bool(self.inner or not (self.completed or never_reached))

    @property
    def shown_seconds(self) -> float | None:
        return self.total_seconds or self.seconds

    @property
    def last_output(self) -> str:
        """The output in which a failure's cause is likely to be."""
        return self.later_output or self.output or ""

    @property
    def note(self) -> Literal["plan", "memory", "gap"] | None:
        """The kind of entry that the block makes in the agent's working notes, if any."""
        if self.state == "rewound" or self.outcome in ("error", "denied", "interrupted"):
            return None
        remembers = self.outcome == "ok" and any(effect.kind == "remember" for effect in self.effects or ())
        return "gap" if self.gap else "plan" if self.plan is not None else "memory" if remembers else None

    @property
    def facets(self) -> list[str]:
        """The transcript filters that include this block. `causes` covers prompts, briefs and commands."""
        shown = ["thinking" if self.type == "thinking" else "no-thinking"]
        if self.type == "tool_call":
            shown.append(self.kind or "other")
        elif self.type in ("user", "assistant", "question"):
            shown += ["prose", "prompts", "causes"] if self.type == "user" else ["prose"]
        elif self.label in ("Brief", "Command"):
            shown.append("causes")
        if self.is_failure:
            shown.append("failures")
        if self.plumbing:
            shown.append("plumbing")
        return shown

    def copy(self) -> "Block":
        return structs.replace(self)

    def differences(self, other: "Block") -> list[str]:
        """The names of the fields in which the two differ."""
        return list(compress(self.__struct_fields__, map(ne, structs.astuple(self), structs.astuple(other))))

    def without(self, revisions: Iterable[Revision]) -> "Block":
        """A copy of the block with these revisions undone. They must be given newest first."""
        return structs.replace(self, **{name: getattr(one.was, name) for one in revisions for name in one.fields})
