"""Requests that wait for a person, the answers to them, and the state of the hooks."""

from datetime import datetime
from typing import Annotated, ClassVar

from pydantic import Field

from viewer.web.schemas.base import Answer, Body, Params, WholeNumber, one_of


class DecisionBody(Body):
    MEDIA_TYPE: ClassVar[str] = "application/json"
    MAX_BYTES: ClassVar[int] = 256 * 1024

    decision: Annotated[str, one_of(("allow", "deny"))]
    message: str = Field("", max_length=10_000, description="text of at most 10,000 characters")
    answers: dict[str, str] = Field({}, description="an object with the text of each question and its answer")


class RowRange(Params):
    # The orders of two blocks.
    first: WholeNumber = 0
    last: WholeNumber = 2**53


class ApprovalJson(Answer):
    id: str
    session: str
    agent: str
    tool: str
    target: str
    reason: str
    rule: str | None
    cwd: str | None
    args: dict[str, object]
    since: datetime
    until: datetime | None


class ApprovalList(Answer):
    approvals: list[ApprovalJson]
    in_terminal: list[ApprovalJson]
    denied: list[ApprovalJson]


class DecisionJson(Answer):
    time: datetime
    outcome: str
    rule: str | None
    message: str | None
    session: str
    block: str | None


class DecisionList(Answer):
    decisions: list[DecisionJson]


class RowLabels(Answer):
    # Words by block id.
    labels: dict[str, str]


class AgentHooksJson(Answer):
    agent: str
    installed: bool
    heard: datetime | None
    trouble: str | None


class HooksJson(Answer):
    enforce: bool
    trouble: str | None
    agents: list[AgentHooksJson]
