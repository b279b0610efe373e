"""Tokens and cost over all sessions, and within one."""

from datetime import datetime
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AliasPath, Field

from viewer.errors import InputError
from viewer.limits import USAGE_KEYS
from viewer.model.machines import LOCAL
from viewer.projects.paths import comparable
from viewer.queries.cost import total_of
from viewer.store.usage_sums import Selection, Sums
from viewer.usage.report import Row, recorded_projects
from viewer.web.schemas.base import Answer, one_of
from viewer.web.schemas.search import SessionFilters
from viewer.web.schemas.summary import CostJson

# Also the names of the flags of `session-viewer usage`.
FILTER_NAMES = ("project", "agent", "model", "machine", "session", "since", "until", "zone")


class UsageParams(SessionFilters):
    by: Annotated[str, one_of(USAGE_KEYS)] = "day"
    model: str | None = None
    session: str | None = None

    @property
    def tzinfo(self) -> ZoneInfo | None:
        return ZoneInfo(self.zone) if self.zone else None

    def selection(self, sums: Sums, within: Selection) -> Selection:
        (since, until), locations = self.span, None
        if since is not None and until is not None and since >= until:
            raise InputError("since must be before until.")
        if self.project:
            wanted = comparable(self.project)
            projects = recorded_projects(sums)
            named = {one for one in set(projects.values()) if wanted in one.keys}
            # A project's own value selects it alone, although a folder of another may have that name.
            named = {one for one in named if wanted == comparable(one.value)} or named
            locations = [location for location, project in projects.items() if project in named]
        sessions = sums.sessions_named(self.session) if self.session else None
        if sessions and len(sessions) > 1:
            raise InputError(f"session must name one session, and {len(sessions):,} start with that.")
        return within._replace(
            since=since,
            until=until,
            agent=self.agent,
            model=self.model,
            machine="" if (self.machine or "").lower() == LOCAL else self.machine,
            sessions=sessions,
            locations=locations,
        )


class UsagePageParams(UsageParams):
    by: Annotated[str, one_of(USAGE_KEYS)] = "project"


class UsageRowJson(CostJson):
    key: str | None
    label: str


class UsageJson(CostJson):
    by: str
    rows: list[UsageRowJson]

    @classmethod
    def of_rows(cls, by: str, rows: list[Row]) -> Self:
        total, listed = (
            total_of(row.cost for row in rows),
            [UsageRowJson.of(row.cost, key=row.key, label=row.label) for row in rows],
        )
        return cls.of(total, by=by, rows=listed, dollars=total.dollars or 0)


class TurnCostJson(CostJson):
    block: str | None


class WasteJson(Answer):
    kind: Literal["cache", "loop", "output"]
    session: str = Field(validation_alias=AliasPath("session", "id"))
    block: str = Field(validation_alias=AliasPath("block", "id"))
    text: str
    tokens: int
    dollars: float | None
    url: str


class SessionUsageJson(CostJson):
    turns: list[TurnCostJson]
    waste: list[WasteJson]


class QuotaJson(Answer):
    machine: str | None
    name: str
    percent: float
    minutes: int
    resets: datetime | None
    seen: datetime


class QuotaList(Answer):
    quotas: list[QuotaJson]
