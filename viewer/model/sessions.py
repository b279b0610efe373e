"""A session's header: all that is known about it apart from its blocks."""

from datetime import UTC, datetime, timedelta
from operator import mul
from typing import Literal, NamedTuple

from msgspec import Struct

from viewer.model.blocks import Place
from viewer.model.events import Cursor
from viewer.model.evidence import combined_report
from viewer.model.machines import LOCAL, Contact, in_our_time
from viewer.model.spending import LoggedCost, Quota
from viewer.model.status import FOR_ANSWER, FOR_PERMISSION, UNREACHABLE, HookReport, Presence, Status, StatusReport

# How long a silent log keeps its status. There is a limit because a killed agent's log looks busy for ever.
WORKING_FOR = timedelta(minutes=10)
WAITING_FOR = timedelta(hours=24)
# How long after a reply the turn counts as over, if no record marks its end. The shorter limit is for agents that
# log a reply's calls at once, which takes Gemini CLI up to 0.14 s.
DONE_AFTER, DONE_SOON_AFTER = timedelta(minutes=1), timedelta(seconds=2.5)
# Warn from 7 days before an agent may delete a log until 30 days after. By then it is evidently not deleting logs.
EXPIRING = (timedelta(days=-30), timedelta(days=7))
# No system has longer paths. A log may, and the rest is ignored when sessions are grouped into projects.
PATH_CHARS = 4096
NO_BLOCKS = "There is nothing to show: the log holds no prompt, reply or call so far."

Kept = Literal["copy", "only"]
# The outcomes of a call that mean that its sub-agent did not finish.
STOPPED = ("error", "interrupted", "denied")
# A sub-agent that is stopped may take this long to write its last records.
_LAST_WORDS = timedelta(seconds=5)


# For each field of `Tokens`. The usage ledger stores weights, so these must not change.
WEIGHTS = (20, 100, 2, 25)


class Tokens(Struct, frozen=True, gc=False):
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    @property
    def context(self) -> int:
        return self.input + self.cache_read + self.cache_write

    @property
    def weight(self) -> int:
        """In proportion to what these tokens cost on a Claude model. A logged total is shared out by it."""
        return sum(map(mul, WEIGHTS, (self.input, self.output, self.cache_read, self.cache_write)))

    def plus(self, other: "Tokens", times: int = 1) -> "Tokens":
        return Tokens(
            input=self.input + times * other.input,
            output=self.output + times * other.output,
            cache_read=self.cache_read + times * other.cache_read,
            cache_write=self.cache_write + times * other.cache_write,
        )


# The position of a request whose tokens say nothing about the context: a share of a total, or an advisor's.
AVERAGED = -1


class Usage(NamedTuple):
    """One request to a model."""

    request: str
    position: int
    time: datetime | None
    model: str | None
    tokens: Tokens
    cache_write_1h: int = 0
    # Such as "fast" or "priority", if it was not served at the standard price.
    tier: str = ""
    # What the agent says it cost.
    dollars: float | None = None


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


class Location(NamedTuple):
    """What a log says about where its session ran. Projects are worked out from these."""

    folder: str
    in_repository: bool
    remote: str
    # Empty for this one.
    machine: str = ""


class Rewrite(Struct, frozen=True, gc=False):
    how: Literal["truncated", "replaced"]
    time: datetime


class Stop(Struct, frozen=True, gc=False):
    """The end of a sub-agent whose call failed or was interrupted, as its parent's log gives it."""

    failed: bool
    time: datetime | None


class OpenCalls(NamedTuple):
    """What to say of a session's calls that have no result, from the order `first` on."""

    first: int
    state: Literal["running", "waiting", "no result"]

    def state_at(self, order: int) -> str:
        return self.state if order >= self.first else "no result"


class Session(Struct, kw_only=True, omit_defaults=True):
    id: str
    native_id: str
    agent: str
    source: str
    path: str = ""
    # For a session of another machine: its name, its mirror's folder, and by how many seconds its clock is ahead.
    machine: str | None = None
    mirror: str | None = None
    clock_ahead: int = 0
    branch: str | None = None
    model: str | None = None
    # The first and the last activity, which are never later than `written`, the last write to the log.
    started: datetime | None = None
    updated: datetime | None = None
    written: datetime | None = None
    # The same two as logged, and whether the latest activity was dated so far ahead that its time was left out.
    first_logged: datetime | None = None
    last_logged: datetime | None = None
    ends_postdated: bool = False
    tokens: Tokens = Tokens()
    # Of the logged requests that were not for replies, such as those for summaries. They are not in `tokens`.
    side_tokens: Tokens = Tokens()
    # By model.
    logged_costs: dict[str, LoggedCost] = {}
    quotas: list[Quota] = []
    context_tokens: int | None = None
    context_window: int | None = None
    block_count: int = 0
    call_count: int = 0
    plumbing_count: int = 0
    failure_count: int = 0
    problem_count: int = 0
    unknown_records: dict[str, int] = {}

    # The session that this one was forked from: as its log names it, and as found by comparing logs.
    # `opening` is the fingerprint of the first message, which a fork shares with its origin.
    logged_origin: str | None = None
    found_origin: str | None = None
    opening: str | None = None
    opening_looks_copied: bool = False

    parent: str | None = None
    parent_block: str | None = None
    stop: Stop | None = None
    # For a sub-agent: the session that its log says it belongs to, and keys to match with the call that started it.
    owner: str | None = None
    links: list[str] = []

    logged_title: str | None = None
    title_rank: int = 0
    logged_cwd: str | None = None
    # The log shows that the folder is in a Git repository. `remote` is that one's address, as `host/owner/name`.
    in_repository: bool = False
    remote: str | None = None
    # Depends on the other sessions too, and is stored separately.
    project_label: str | None = None
    # The folder that holds `memory/`, for an agent that keeps a scratchpad of its own.
    memory: str | None = None
    logged_status: Status = "unknown"
    # The last record is a reply, and the log does not say whether more follows.
    may_be_done: bool = False
    # If that reply has calls, they are logged straight after it.
    calls_follow_at_once: bool = False
    # Block ids: the questions that were asked without pausing since the last prompt, and the latest calls that are
    # known to have got past any permission prompt.
    open_questions: list[str] = []
    started_calls: list[str] = []
    # The block ids of the calls whose permission prompts are open, for an agent that logs those.
    awaiting_permission: list[str] = []
    action: str | None = None
    # False for a log that never has a call's result, so that a missing one says nothing.
    logs_results: bool = True
    # The number of its blocks that only point to another session.
    pointer_count: int = 0
    # False if the log says that the agent never asks its user for permission, or would say so if it did.
    may_ask: bool = True
    hints: Hints = Hints()

    # Comes from the agent's process, not from the log, and is stored separately.
    presence: Presence | None = None
    # With its machine, if that is another. It is stored separately too.
    contact: Contact | None = None
    # Comes from its hooks, and is stored separately too.
    reported: HookReport | None = None

    epoch: str
    last_event: int = 0
    last_order: int = 0
    # The order from which blocks belong to the turn in progress. No call before it is still running.
    turn_start: int = 0
    missing: bool = False
    # Whether we keep a copy of its log, and whether that is the only one left.
    kept: Kept | None = None
    # If its log was rewritten: the sessions that show the other kept versions, and on each of those this one's id.
    other_versions: list[str] = []
    version_of: str | None = None
    # When its agent may delete the log.
    expires: datetime | None = None
    rewrite: Rewrite | None = None
    read_share: float = 1.0
    waiting_bytes: int = 0
    # Notices for the user: temporary problems with its files, and permanent omissions in the log itself.
    file_notes: list[str] = []
    log_notes: list[str] = []

    @property
    def notes(self) -> list[str]:
        is_empty = not self.block_count and self.read_share == 1 and not self.file_notes
        return [*self.file_notes, *self.log_notes, *([NO_BLOCKS] if is_empty else [])]

    @property
    def title(self) -> str:
        return self.hints.title or self.logged_title or ("Sub-agent" if self.owner else "Untitled session")

    @property
    def cwd(self) -> str | None:
        return self.logged_cwd or self.hints.cwd

    @property
    def location(self) -> Location | None:
        if not self.cwd:
            return None
        return Location(self.cwd[:PATH_CHARS], self.in_repository, self.remote or "", self.machine or "")

    @property
    def project(self) -> str:
        """Its project's label. Until it has been grouped, its folder's name stands in."""
        return self.project_label or folder_name(self.cwd or "")

    @property
    def project_and_folder(self) -> str:
        """Its project, followed by the name of its worktree or sub-folder if it ran in one."""
        name = folder_name(self.cwd or "")
        is_same = name.casefold() in ("", folder_name(self.project).casefold())
        return self.project if is_same else f"{self.project} ({name})"

    @property
    def listed(self) -> bool:
        """False if it has nothing of its own to show. Its address still opens it."""
        return not 0 < self.pointer_count == self.block_count or bool(self.problem_count or self.unknown_records)

    @property
    def is_expiring(self) -> bool:
        earliest, latest = EXPIRING
        return bool(self.expires and not self.kept and earliest <= self.expires - datetime.now(UTC) <= latest)

    @property
    def shown_call_count(self) -> int:
        return self.call_count - self.plumbing_count

    @property
    def open_calls(self) -> OpenCalls:
        if (status := self.status) not in ("working", "waiting"):
            return OpenCalls(0, "no result")
        return OpenCalls(self.turn_start, "running" if status == "working" else "waiting")

    @property
    def stopped(self) -> StatusReport | None:
        """The status of a sub-agent that was stopped, unless it has been resumed since."""
        if not (stop := self.stop) or (
            stop.time and self.updated and self.updated > self.our_time(stop.time) + _LAST_WORDS
        ):
            return None
        if stop.failed:
            return StatusReport("failed", "its call failed", self.updated)
        return StatusReport("ended", "it was stopped", self.updated)

    @property
    def forked_from(self) -> str | None:
        return self.logged_origin or self.found_origin

    @property
    def activity(self) -> float:
        """The sort key of session lists: the time of the last update."""
        return self.updated.timestamp() if self.updated else 0

    @property
    def cursor(self) -> Cursor:
        return Cursor(self.last_event, self.epoch)

    @property
    def status(self) -> Status:
        return self.status_report.status

    @property
    def is_unreachable(self) -> bool:
        """Whether it is on another machine, from which nothing is arriving."""
        return self.contact is not None and not self.contact.connected

    @property
    def status_report(self) -> StatusReport:
        report = combined_report(self, self._logged_report())
        if self.is_unreachable and report.status != "ended":
            return StatusReport("unknown", UNREACHABLE, self.updated)
        return report

    def is_on(self, machine: str | None) -> bool:
        """Whether a value of the machine filter selects it. None selects all."""
        return not machine or machine.lower() == (self.machine or LOCAL).lower()

    def our_time(self, logged: datetime) -> datetime:
        """A time from its log, by this machine's clock."""
        return in_our_time(logged, self.clock_ahead)

    @property
    def done_at(self) -> datetime | None:
        """When the turn will count as over unless more is logged, if the log ends in a reply."""
        if not (self.may_be_done and self.updated and self.written):
            return None
        if not self.calls_follow_at_once or self.waiting_bytes or self.read_share < 1:
            return self.updated + DONE_AFTER
        # The file's time is used too, in case the agent's clock is behind ours.
        return min(self.updated + DONE_AFTER, max(self.updated, self.written) + DONE_SOON_AFTER)

    def _logged_report(self) -> StatusReport:
        """The status from the log alone, where a slow command, a permission prompt and a killed agent look alike."""
        status, since, now = self.logged_status, self.updated, datetime.now(UTC)
        if self.version_of:
            return StatusReport("ended", "its log was rewritten", since)
        quiet = now - since if since else timedelta.max
        # A question that was asked without pausing stops being urgent, and its turn had ended.
        if status == "waiting" and self.open_questions and quiet > WAITING_FOR:
            status = "idle"
        if status == "idle" or (self.may_be_done and now >= (self.done_at or now)):
            certain = status == "idle" or quiet > WORKING_FOR
            return StatusReport("ended" if self.parent else "idle", "its turn is over", since, certain)
        if quiet > {"working": WORKING_FOR, "waiting": WAITING_FOR}.get(status, timedelta.max):
            awaited = self.action and self.logs_results
            return StatusReport("unknown", "no result" if awaited else "nothing logged", since)
        about_action = "no result from" if self.logs_results else "its last call was"
        reasons = {
            "working": f"{about_action} {self.action}" if self.action else "nothing logged",
            "waiting": FOR_PERMISSION if self.awaiting_permission else FOR_ANSWER,
            "failed": self.action or "its last request failed",
            "ended": "its task is over",
        }
        return StatusReport(status, reasons.get(status, "nothing logged"), since, certain=status != "working")


def folder_name(path: str) -> str:
    return path.replace("\\", "/").rstrip("/").rpartition("/")[2] or path
