"""The search, the history, a file's story, and finding text in one session."""

from datetime import date, datetime, time, timedelta
from typing import Annotated, get_args
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, AliasPath, Field, ValidationInfo, field_validator

from viewer.agents.registry import ADAPTERS
from viewer.limits import QUERY_CHARS
from viewer.model.blocks import EFFECTS, BlockType, Outcome, State
from viewer.projects.paths import comparable
from viewer.store.history import ONLY, SORTS
from viewer.store.search import Scope
from viewer.store.store import Store
from viewer.web.schemas.base import Answer, Flag, MachineFilter, Params, SmallLimit, WholeNumber, one_of
from viewer.web.schemas.blocks import DiffJson, MomentParams
from viewer.web.schemas.sessions import SessionJson
from viewer.web.schemas.status import IndexingJson

OUTCOMES = get_args(Outcome)
# Also the names of the flags of `session-viewer search`.
FILTER_NAMES = ("project", "agent", "machine", "tool", "outcome", "effect", "since", "until", "session")

_DATE = "a date such as 2026-03-02, or a time such as 2026-03-02T14:30"
_PATH = "a file's whole path"


def _check_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (LookupError, OSError) as error:
        raise ValueError(name) from error
    return name


def _check_effects(text: str) -> str:
    kinds = [kind.strip().lower() for kind in text.split(",")]
    if not set(kinds).issubset(EFFECTS):
        raise ValueError(text)
    return ",".join(kinds)


def _timestamp(text: str, zone: str | None, *, end_of_day: bool) -> float:
    """A date stands for a whole day. Without a zone, the text is in this machine's."""
    tzinfo = ZoneInfo(zone) if zone else None
    try:
        if len(text) <= len("2026-03-02"):
            return datetime.combine(date.fromisoformat(text) + timedelta(days=end_of_day), time(), tzinfo).timestamp()
        instant = datetime.fromisoformat(text.upper())
        return instant.replace(tzinfo=instant.tzinfo or tzinfo).timestamp()
    except (OverflowError, OSError) as error:
        raise ValueError(text) from error


class SessionFilters(Params):
    TRIM = FILTER_NAMES

    project: str | None = None
    agent: Annotated[str | None, one_of(ADAPTERS)] = None
    machine: MachineFilter = None
    zone: Annotated[str, AfterValidator(_check_zone)] | None = Field(
        None, description="the name of a time zone, such as Europe/Paris"
    )
    since: str | None = Field(None, description=_DATE)
    until: str | None = Field(None, description=_DATE)
    start: WholeNumber = 0

    @field_validator("since", "until")
    @classmethod
    def _check_time(cls, text: str, info: ValidationInfo) -> str:
        _timestamp(text, info.data.get("zone"), end_of_day=info.field_name == "until")
        return text

    @property
    def span(self) -> tuple[float | None, float | None]:
        return (
            _timestamp(self.since, self.zone, end_of_day=False) if self.since else None,
            _timestamp(self.until, self.zone, end_of_day=True) if self.until else None,
        )

    def scope(self, store: Store) -> Scope:
        since, until = self.span
        return Scope(
            project=self.project and comparable(self.project),
            agent=self.agent,
            machine=self.machine,
            since=since,
            until=until,
        )


class SearchParams(SessionFilters):
    q: str = ""
    tool: str | None = None
    outcome: Annotated[str | None, one_of(OUTCOMES)] = None
    effect: Annotated[str, AfterValidator(_check_effects)] | None = Field(
        None, description=f"one of {', '.join(EFFECTS)}, or several with commas between them"
    )
    session: str | None = None
    sort: Annotated[str | None, one_of(["newest", "whole"])] = None
    limit: SmallLimit = 50

    def scope(self, store: Store) -> Scope:
        sessions = store.sessions.with_descendants(self.session) if self.session else None
        effects = self.effect.split(",") if self.effect else None
        return super().scope(store)._replace(tool=self.tool, outcome=self.outcome, sessions=sessions, effects=effects)


class HistoryParams(SessionFilters):
    only: Annotated[str, one_of(ONLY)] = ""
    sort: Annotated[str, one_of(SORTS)] = "date"
    order: Annotated[str | None, one_of(["up", "down"])] = None
    limit: SmallLimit = 100

    @property
    def descending(self) -> bool:
        return self.order == "down" if self.order else SORTS[self.sort]


class StoryParams(Params):
    TRIM = ("session",)

    path: str = Field(max_length=4 * QUERY_CHARS, description=_PATH)
    session: str | None = None
    machine: MachineFilter = None
    only: Annotated[str | None, one_of(["changes"])] = None
    start: WholeNumber = 0
    limit: SmallLimit = 30


class FilesPageParams(StoryParams):
    # Without a path, the page lists the files that match `q`.
    path: str = Field("", max_length=4 * QUERY_CHARS, description=_PATH)
    q: str = ""


class FindParams(MomentParams):
    KEEP_EMPTY = ("sub_agents",)

    sub_agents: Flag = False
    q: str = Field(max_length=QUERY_CHARS, description=f"a text of 1 to {QUERY_CHARS:,} characters")


class ResultJson(Answer):
    session: str = Field(validation_alias=AliasPath("session", "id"))
    block: str = Field(validation_alias=AliasPath("block", "id"))
    snippet: str = Field(validation_alias="snippet_text")
    title: str = Field(validation_alias=AliasPath("session", "title"))
    time: datetime | None = Field(validation_alias=AliasPath("block", "time"))
    type: BlockType = Field(validation_alias=AliasPath("block", "type"))
    tool: str | None = Field(validation_alias=AliasPath("block", "tool"))
    outcome: Outcome | None = Field(validation_alias=AliasPath("block", "outcome"))
    state: State = Field(validation_alias=AliasPath("block", "shown_state"))
    whole_words: bool


class ResultList(Answer):
    results: list[ResultJson]
    next: int | None
    complete: bool
    cut_short: bool


class SearchJson(ResultList):
    indexing: IndexingJson
    not_indexed: str


class HistoryRowJson(Answer):
    session: SessionJson
    dollars: float | None
    unpriced_tokens: int
    failures: int
    hits: int
    sub_agents: int


class HistoryJson(Answer):
    history: list[HistoryRowJson]
    total: int


class PromptJson(Answer):
    session: str = Field(validation_alias=AliasPath("session", "id"))
    block: str = Field(validation_alias=AliasPath("block", "id"))
    text: str | None = Field(validation_alias=AliasPath("block", "text"))


class MoveJson(Answer):
    source: str
    target: str


class FileCallJson(Answer):
    session: str = Field(validation_alias=AliasPath("session", "id"))
    block: str = Field(validation_alias=AliasPath("block", "id"))
    time: datetime | None = Field(validation_alias=AliasPath("block", "time"))
    tool: str | None = Field(validation_alias=AliasPath("block", "tool"))
    target: str | None = Field(validation_alias=AliasPath("block", "target"))
    outcome: Outcome | None = Field(validation_alias=AliasPath("block", "outcome"))
    effects: list[str] = Field(validation_alias=AliasPath("touched", "hows"))
    inferred: bool = Field(validation_alias=AliasPath("touched", "inferred"))
    named: str = Field(validation_alias=AliasPath("touched", "path"))
    diffs: list[DiffJson]
    prompts: list[PromptJson]
    file: str = Field(validation_alias=AliasPath("touched", "file"))
    move: MoveJson | None


class StoryJson(Answer):
    path: str
    machine: str | None
    other_machines: list[str]
    story: list[FileCallJson]
    total: int


class MatchJson(Answer):
    session: str
    block: str
    order: int
    count: int
    whole: bool


class FindJson(Answer):
    matches: list[MatchJson]
    total: int
    unread: int
    cut_short: bool
