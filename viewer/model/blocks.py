"""A block is one item of a transcript, in terms that are the same for every agent."""

from datetime import datetime
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

BlockType = Literal["user", "assistant", "thinking", "tool_call", "question", "duration", "system", "gap"]
State = Literal["current", "rewound", "compacted", "inherited"]
Kind = Literal["read", "write", "shell", "search", "network", "agent", "other"]
Outcome = Literal["ok", "error", "denied", "interrupted", "unfinished"]
Level = Literal["info", "warning", "error"]

FILTERS = {
    **{"": "All", "prose": "Prose only", "prompts": "Prompts", "thinking": "Thinking", "no-thinking": "No thinking"},
    **{"failures": "Failures", "shell": "Shell", "write": "Edits", "read": "Reads", "search": "Searches"},
    **{"network": "Network", "agent": "Sub-agents"},
}
PATH_EFFECTS = ("read", "write", "delete", "permit", "execute")
EFFECTS = (
    *(*PATH_EFFECTS, "destroy", "credentials", "configure", "remember"),
    *("network", "fetch", "upload", "loopback"),
    *("run", "execute_download", "test", "commit", "push", "force_push", "unread"),
)


class Place(NamedTuple):
    """Where a record lies. `file` counts the files of the session's source."""

    file: int
    line: int
    offset: int
    length: int


class Effect(BaseModel, frozen=True):
    kind: str
    target: str = ""


class Diff(BaseModel, frozen=True):
    """Unified hunks. A bare `@@` heads a hunk whose line numbers the log does not give."""

    path: str
    text: str
    added: int
    removed: int
    omitted_lines: int = 0


class Question(BaseModel, frozen=True):
    text: str
    options: list[str] = []
    answer: str | None = None


class PlanStep(BaseModel, frozen=True):
    text: str
    # "pending", "in_progress", "completed", or whatever else the agent says.
    status: str


class Gap(BaseModel, frozen=True):
    """What a compaction took out of the agent's context."""

    blocks: int = 0
    first_block: str | None = None
    start: datetime | None = None
    end: datetime | None = None
    tokens_before: int | None = None
    tokens_after: int | None = None


class Block(BaseModel):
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
    # What a policy engine logged that it decided, and by which rule.
    verdict: str | None = None
    logged_rule: str | None = None
    args: dict[str, Any] | None = None
    exit_code: int | None = None
    output: str | None = None
    output_omitted: int | None = None
    output_file: str | None = None
    diffs: list[Diff] | None = None
    questions: list[Question] | None = None
    # The whole plan or to-do list as this call left it.
    plan: list[PlanStep] | None = None
    # For a script: the number of calls that it makes, each a block whose `parent` it is.
    inner: int | None = None

    records: tuple[Place, ...] = ()
    # The adapter's own note of where the block comes from, such as its message's id.
    request: str | None = None
    # Another session's log, taken to be the original, has this block too.
    copied: bool | None = None
    # Positions, counted in the source's records.
    appeared: int = 0
    completed: int | None = None
    # Numbers of the events that added the block and last changed it.
    added: int = 0
    changed: int = 0

    @property
    def is_call(self) -> bool:
        return self.type in ("tool_call", "question")

    @property
    def shown_state(self) -> State:
        return "inherited" if self.copied else self.state

    @property
    def shown_outcome(self) -> str | None:
        """A call that returned may still not be known to have succeeded, and must not get a tick."""
        doubtful = (self.label and self.outcome == "ok") or (self.verdict and self.outcome == "unfinished")
        return "unknown" if doubtful else self.outcome

    @property
    def note(self) -> Literal["plan", "memory", "gap"] | None:
        """Its part in the agent's working notes."""
        if self.state == "rewound" or self.outcome in ("error", "denied", "interrupted"):
            return None
        remembers = self.outcome == "ok" and any(effect.kind == "remember" for effect in self.effects or ())
        return "gap" if self.gap else "plan" if self.plan is not None else "memory" if remembers else None

    @property
    def facets(self) -> list[str]:
        """The filters that show it."""
        shown = {
            "prose": self.type in ("user", "assistant", "question"),
            "prompts": self.type == "user",
            "thinking" if self.type == "thinking" else "no-thinking": True,
            "failures": (self.outcome == "error" and not self.inner) or self.level == "error",
            self.kind or "": self.type == "tool_call",
        }
        return [facet for facet, shows in shown.items() if shows]

    def public(self) -> dict[str, Any]:
        shown = self.model_dump(mode="json", exclude=_PRIVATE, exclude_none=True)
        return {"time": None, "parent": None} | shown | {"state": self.shown_state}


_PRIVATE = {"records", "request", "copied", "appeared", "completed", "added", "changed"}
