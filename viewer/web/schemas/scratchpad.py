"""A session's scratchpad and working notes."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, PlainSerializer

from viewer.agents.records import moment
from viewer.queries.notes import Notes
from viewer.scratchpad.memory import Generation
from viewer.scratchpad.view import View
from viewer.web.schemas.base import Answer, Params, WholeNumber
from viewer.web.schemas.blocks import BlockJson, PlanStepJson

# A scratchpad's times end in +00:00, where all others end in Z.
OffsetTime = Annotated[datetime, PlainSerializer(datetime.isoformat, return_type=str)]


def _parse_time(text: str) -> datetime:
    # The plus of a zone that was not escaped arrives as a space.
    if (time := moment(text.replace(" ", "+") if "T" in text else text)) is None:
        raise ValueError(text)
    return time


class ScratchpadParams(Params):
    budget: Annotated[int, Field(ge=0, le=10**9)] | None = None
    block: str = Field("", description="Step back to the block with this id.")
    at: Annotated[datetime, BeforeValidator(_parse_time)] | None = Field(None, description="an ISO 8601 time")
    step: WholeNumber | None = Field(None, description="Step back to the block with this number, counted from 1.")


class ScratchpadPageParams(ScratchpadParams):
    start: WholeNumber = 0


class EntryJson(Answer):
    time: OffsetTime | None
    source: str
    content: str


class LiveEntryJson(EntryJson):
    omitted: bool


class RemovalJson(Answer):
    time: OffsetTime | None
    how: str
    blocks: list[EntryJson] = Field(validation_alias="entries")


class BudgetGapJson(Answer):
    omitted: int
    first: str
    last: str
    marker: str


class NotesJson(Answer):
    plan: list[PlanStepJson] | None = Field(validation_alias="plan_steps")
    memories: list[BlockJson]
    compactions: list[BlockJson] = Field(validation_alias="gaps")
    context: list[int] = Field(validation_alias="context_sizes")


class ScratchpadJson(Answer):
    exists: bool
    path: str | None
    error: str | None
    generation: Generation | None
    budget: int
    preview: bool
    size: int
    doubts: list[str]
    partial: bool
    header: str | None
    body: str | None
    text: str | None
    gaps: list[BudgetGapJson]
    blocks: list[LiveEntryJson]
    history: list[RemovalJson]
    notes: NotesJson

    @classmethod
    def of_view(cls, view: View, notes: Notes) -> Self:
        section, kept = view.section, len(view.kept)
        return cls.of(
            view,
            exists=bool(section or view.error),
            partial=bool(section and section.partial),
            header=section and section.header,
            body=section and section.body,
            text=section and section.text,
            gaps=[section.gap] if section and section.gap else [],
            blocks=[LiveEntryJson.of(entry, omitted=index >= kept) for index, entry in enumerate(view.entries)],
            notes=notes,
        )
