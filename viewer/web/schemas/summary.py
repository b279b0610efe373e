"""A session's summary."""

from typing import Self

from pydantic import AliasPath, Field

from viewer.model.blocks import Outcome
from viewer.model.secrets import Action
from viewer.queries.summary import Summary
from viewer.web.schemas.base import Answer
from viewer.web.schemas.sessions import TokensJson


class SecondsJson(Answer):
    working: float
    waiting: float
    silent: float
    sub_agents: float


class ListedBlockJson(Answer):
    session: str = Field(validation_alias=AliasPath("session", "id"))
    block: str = Field(validation_alias=AliasPath("block", "id"))
    tool: str | None = Field(validation_alias=AliasPath("block", "tool"))
    target: str | None = Field(validation_alias=AliasPath("block", "target"))
    seconds: float | None = Field(validation_alias=AliasPath("block", "seconds"))
    outcome: Outcome | None = Field(validation_alias=AliasPath("block", "outcome"))
    exit_code: int | None = Field(validation_alias=AliasPath("block", "exit_code"))
    total_seconds: float | None = Field(validation_alias=AliasPath("block", "total_seconds"))
    result: str = Field(validation_alias=AliasPath("block", "shown_result"))


class CostJson(Answer):
    requests: int
    tokens: TokensJson
    dollars: float | None
    unpriced_tokens: int
    logged_dollars: float


class ModelUsageJson(CostJson):
    model: str | None
    tier: str | None


class FileUseJson(Answer):
    path: str
    changes: int
    reads: int
    deleted: bool
    inferred: bool
    added: int | None
    removed: int | None
    sessions: int


class HopJson(Answer):
    action: Action
    place: str
    session: str
    block: str


class SeenSecretJson(Answer):
    name: str
    source: HopJson
    went: list[HopJson]
    left_machine: bool


class SummaryJson(Answer):
    seconds: SecondsJson
    sub_agents: list[str]
    calls: int
    shown_calls: int
    failure_count: int
    dollars: float | None = Field(validation_alias=AliasPath("cost", "dollars"))
    unpriced_tokens: int = Field(validation_alias=AliasPath("cost", "unpriced_tokens"))
    logged_dollars: float = Field(validation_alias=AliasPath("cost", "logged_dollars"))
    failures: list[ListedBlockJson]
    slowest: list[ListedBlockJson]
    models: list[ModelUsageJson]
    files: list[FileUseJson]
    secrets: list[SeenSecretJson]

    @classmethod
    def of_summary(cls, summary: Summary) -> Self:
        seconds = SecondsJson.of(summary.time, sub_agents=summary.sub_agent_seconds)
        models = [ModelUsageJson.of(cost, model=model, tier=tier) for model, tier, cost in summary.models]
        return cls.of(summary, seconds=seconds, models=models, sub_agents=[one.id for one in summary.sub_agents])
