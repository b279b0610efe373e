"""Sessions: their JSON, and the parameters of the routes that list and keep them."""

import math
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import AliasPath, Field, field_validator

from viewer.agents.registry import ADAPTERS
from viewer.model.sessions import Kept, Session, Skipped
from viewer.model.status import Status
from viewer.render.terminals import terminal_view
from viewer.web.schemas.base import Answer, Limit, MachineFilter, Params, one_of
from viewer.web.schemas.blocks import BlockJson


def cursor_after(session: Session) -> str:
    return f"{session.activity!r}_{session.id}"


def _position(cursor: str) -> tuple[float, str]:
    activity, _, session = cursor.partition("_")
    if not session or not math.isfinite(float(activity)):
        raise ValueError(cursor)
    return float(activity), session


class CursorParams(Params):
    cursor: str = Field("", description="a `next` value from an earlier answer")
    machine: MachineFilter = None

    @field_validator("cursor")
    @classmethod
    def _check_cursor(cls, cursor: str) -> str:
        _position(cursor)
        return cursor

    @property
    def before(self) -> tuple[float, str] | None:
        """The activity and the id of the last session on the previous page."""
        return _position(self.cursor) if self.cursor else None


class SessionListParams(CursorParams):
    limit: Limit = 200


class SwitcherParams(Params):
    q: str = ""


class KeepParams(Params):
    last_copy: Annotated[str | None, one_of(["delete"])] = None


class TokensJson(Answer):
    input: int
    output: int
    cache_read: int
    cache_write: int


class ProblemJson(Answer):
    line: int = Field(validation_alias=AliasPath("place", "line"))
    message: str


class RewriteJson(Answer):
    how: Literal["truncated", "replaced"]
    time: datetime


class TerminalJson(Answer):
    text: str
    command: str | None


class SessionJson(Answer):
    id: str
    native_id: str
    agent: Annotated[str, one_of(ADAPTERS)]
    path: str
    machine: str | None
    title: str
    project: str | None
    cwd: str | None
    branch: str | None
    model: str | None
    parent: str | None
    parent_block: str | None
    forked_from: str | None
    status: Status
    status_reason: str
    status_since: datetime | None
    status_certain: bool
    terminal: TerminalJson | None
    started: datetime | None
    updated: datetime | None
    block_count: int
    call_count: int
    shown_call_count: int
    failure_count: int
    context_tokens: int | None
    context_window: int | None
    tokens: TokensJson
    side_tokens: TokensJson
    problems: list[ProblemJson]
    problem_count: int
    unknown_records: dict[str, int]
    kept: Kept | None
    other_versions: list[str]
    version_of: str | None
    missing: bool
    rewrite: RewriteJson | None
    waiting_bytes: int
    notes: list[str]

    @field_validator("project")
    @classmethod
    def _null_if_unknown(cls, project: str) -> str | None:
        return project or None

    @classmethod
    def of_session(cls, session: Session, problems: list[Skipped], **fields: object) -> Self:
        # The status depends on the clock, so its fields come from one report.
        status, reason, since, certain = session.status_report
        report = {"status": status, "status_reason": reason, "status_since": since, "status_certain": certain}
        return cls.of(session, problems=problems, terminal=terminal_view(session), **report, **fields)


class SessionWithBlocks(SessionJson):
    blocks: list[BlockJson]


class SessionList(Answer):
    sessions: list[SessionJson]
    next: str | None
