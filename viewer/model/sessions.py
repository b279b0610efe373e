"""A session's header: all that is known about it apart from its blocks."""

from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field

from viewer.model.blocks import Place
from viewer.model.events import Cursor

Status = Literal["working", "waiting", "idle", "failed", "ended", "unknown"]

# A killed agent leaves a log that looks busy for ever.
WORKING_FOR = timedelta(minutes=10)
WAITING_FOR = timedelta(hours=24)
DONE_AFTER = timedelta(minutes=1)


class Tokens(BaseModel, frozen=True):
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    @property
    def context(self) -> int:
        return self.input + self.cache_read + self.cache_write

    def plus(self, other: "Tokens", times: int = 1) -> "Tokens":
        return Tokens(
            input=self.input + times * other.input,
            output=self.output + times * other.output,
            cache_read=self.cache_read + times * other.cache_read,
            cache_write=self.cache_write + times * other.cache_write,
        )


class Usage(NamedTuple):
    """One request to a model."""

    request: str
    position: int
    time: datetime | None
    model: str | None
    tokens: Tokens
    cache_write_1h: int = 0


class Skipped(NamedTuple):
    """A record that made no block: a problem if it has a message, else a record of an unknown kind."""

    place: Place
    kind: str = ""
    message: str = ""


class Hints(NamedTuple):
    """What a small file beside the log says about the session."""

    title: str | None = None
    cwd: str | None = None
    link: str | None = None


class Rewrite(BaseModel, frozen=True):
    how: Literal["truncated", "replaced"]
    time: datetime


class Session(BaseModel):
    id: str
    native_id: str
    agent: str
    source: str
    path: str = ""
    branch: str | None = None
    model: str | None = None
    started: datetime | None = None
    updated: datetime | None = None
    tokens: Tokens = Tokens()
    context_tokens: int | None = None
    context_window: int | None = None
    block_count: int = 0
    call_count: int = 0
    failure_count: int = 0
    problem_count: int = 0
    unknown_records: dict[str, int] = Field(default_factory=dict)

    # A fork's origin as its log names it, and as found by comparing logs that have the same `opening`.
    logged_origin: str | None = None
    found_origin: str | None = None
    opening: str | None = None
    opening_looks_copied: bool = False

    parent: str | None = None
    parent_block: str | None = None
    # The parent's log says that this sub-agent was killed or failed.
    stopped: bool = False
    # The session that the log itself names as its owner, and keys that may match the call which started it.
    owner: str | None = None
    links: list[str] = Field(default_factory=list)

    logged_title: str | None = None
    title_rank: int = 0
    logged_cwd: str | None = None
    # The folder that holds `memory/`, for an agent that keeps a scratchpad of its own.
    memory: str | None = None
    logged_status: Status = "unknown"
    # The last record is a reply, and the log does not say whether more follows.
    may_be_done: bool = False
    action: str | None = None
    hints: Hints = Hints()

    epoch: str
    last_event: int = 0
    last_order: int = 0
    missing: bool = False
    rewrite: Rewrite | None = None
    read_share: float = 1.0
    waiting_bytes: int = 0
    notes: list[str] = Field(default_factory=list)

    @property
    def title(self) -> str:
        return self.hints.title or self.logged_title or ("Sub-agent" if self.owner else "Untitled session")

    @property
    def cwd(self) -> str | None:
        return self.logged_cwd or self.hints.cwd

    @property
    def forked_from(self) -> str | None:
        return self.logged_origin or self.found_origin

    @property
    def activity(self) -> float:
        """What lists are sorted by."""
        return self.updated.timestamp() if self.updated else 0

    @property
    def cursor(self) -> Cursor:
        return Cursor(self.last_event, self.epoch)

    @property
    def status(self) -> Status:
        if self.missing or (self.stopped and self.logged_status != "failed"):
            return "ended"
        quiet = datetime.now(UTC) - self.updated if self.updated else timedelta.max
        if self.logged_status == "idle" or (self.may_be_done and quiet > DONE_AFTER):
            return "ended" if self.parent else "idle"
        believed_for = {"working": WORKING_FOR, "waiting": WAITING_FOR}.get(self.logged_status, timedelta.max)
        return "unknown" if quiet > believed_for else self.logged_status

    def public(self, problems: list[Skipped]) -> dict[str, Any]:
        return self.model_dump(mode="json", include=_PUBLIC) | {
            "title": self.title,
            "cwd": self.cwd,
            "forked_from": self.forked_from,
            "status": self.status,
            "problems": [{"line": problem.place.line, "message": problem.message} for problem in problems],
        }


_PUBLIC = {
    *("id", "native_id", "agent", "path", "branch", "model", "started", "updated"),
    *("tokens", "context_tokens", "context_window", "parent", "parent_block"),
    *("block_count", "call_count", "failure_count", "problem_count", "unknown_records"),
    *("missing", "rewrite", "waiting_bytes", "notes"),
}
