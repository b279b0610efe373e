"""Tool calls and their hits."""

import time
from datetime import datetime
from typing import Annotated

from pydantic import Field

from viewer.model.hits import SEVERITIES, Severity
from viewer.store.hits import HitFilter
from viewer.store.store import Store
from viewer.web.schemas.base import Answer, Limit, MachineFilter, Omittable, Params, WholeNumber, one_of
from viewer.web.schemas.blocks import MomentParams

_DISMISSED = {"yes": True, "no": False, "any": None}


class ToolParams(MomentParams):
    tool: str | None = None
    verdict: str | None = None
    within_seconds: WholeNumber | None = None


class HitParams(Params):
    session: str | None = None
    rule: str | None = None
    severity: Annotated[Severity, one_of(SEVERITIES)] = Field("low", description="The lowest severity to include.")
    cause: str | None = None
    agent: str | None = None
    machine: MachineFilter = None
    days: WholeNumber = 0
    dismissed: Annotated[str, one_of(_DISMISSED)] = "any"
    start: WholeNumber = 0

    def filter(self, store: Store) -> HitFilter:
        return HitFilter(
            sessions=store.sessions.with_descendants(self.session) if self.session else None,
            rule=self.rule,
            severities=list(SEVERITIES[SEVERITIES.index(self.severity) :]),
            cause=self.cause,
            agent=self.agent,
            machine=self.machine,
            since=time.time() - self.days * 86400 if self.days else None,
            dismissed=_DISMISSED[self.dismissed],
        )


class HitListParams(HitParams):
    limit: Limit = 200


class RulesPageParams(HitParams):
    dismissed: Annotated[str, one_of(_DISMISSED)] = "no"
    # The call to explain, as `session/block`.
    call: str = ""


class FlagParams(Params):
    # A block's order, and a time in seconds since 1970.
    first: WholeNumber = 0
    until: WholeNumber = 2**53


class DismissalParams(Params):
    rule: str = ""
    repeats: WholeNumber = Field(
        0, description="With 1, PUT includes the earlier open hits of the same cause, and DELETE undoes just that."
    )


class CallReference(Answer):
    session: str
    block: str
    time: datetime | None
    tool: str
    summary: str


class CallJson(CallReference):
    verdict: str
    kind: str | None
    outcome: str | None


class CallList(Answer):
    tools: list[CallJson]


class EvidenceJson(CallReference):
    step: int
    seconds_before: float


class HitJson(CallReference):
    rule: str
    verdict: str
    severity: Severity
    message: str
    logged_verdict: str
    evidence: list[EvidenceJson]
    dismissed: bool
    decision: Omittable[str] = None


class HitList(Answer):
    hits: list[HitJson]


class HitPage(HitList):
    total: int


class FlagJson(Answer):
    block: str = Field(serialization_alias="for")
    rule: str
    severity: Severity


class FlagList(Answer):
    flags: list[FlagJson]
    # The last order that the list covers, or None if no flags follow.
    last: int | None
