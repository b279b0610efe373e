"""Blocks: their JSON, and the parameters that choose them."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import Field, model_validator

from viewer.limits import LINE_BYTES, PAGE_BLOCKS
from viewer.model.blocks import FILTERS, BlockType, Kind, Level, Outcome, Place, State, TestResult
from viewer.web.schemas.base import Answer, Flag, Limit, Omittable, Params, WholeNumber, one_of

_FACETS = [name for name in FILTERS if name]
Facet = Annotated[str, one_of(_FACETS)]


class MomentParams(Params):
    at: str = Field("", description="Answer as of this block: its id, or `session/block` for one of another session.")


class BlockListParams(MomentParams):
    limit: Limit = PAGE_BLOCKS
    before: str = Field("", description="A block's id.")


class EventParams(Params):
    after: str = Field("", description="An event's id. The header Last-Event-ID takes precedence.")


class PageStreamParams(EventParams):
    show: Facet = ""


class TranscriptParams(MomentParams):
    show: Facet = ""

    @model_validator(mode="before")
    @classmethod
    def _ignore_filter_of_moment(cls, given: dict[str, str]) -> dict[str, str]:
        """An earlier moment is always shown unfiltered."""
        return {name: value for name, value in given.items() if name != "show" or "at" not in given}


class SessionPageParams(TranscriptParams):
    block: str | None = None


class RunParams(TranscriptParams):
    # All but the last are orders of blocks, and the last is an id. `refresh` asks again for the blocks up to one.
    refresh: WholeNumber | None = None
    before: WholeNumber | None = None
    after: WholeNumber | None = None
    around: str = ""


class NeighbourParams(Params):
    KEEP_EMPTY = ("back",)

    show: Annotated[str, one_of([*_FACETS, "hits", "causes"])] = ""
    order: WholeNumber = 0
    back: Flag = False


class BlockBodyParams(MomentParams):
    KEEP_EMPTY = ("whole",)

    whole: Flag = False


class BlockTextParams(MomentParams):
    KEEP_EMPTY = ("masked",)

    masked: Flag = False


class RecordParams(Params):
    file: WholeNumber = 0
    line: WholeNumber = 1
    offset: WholeNumber = 0
    length: int = Field(0, ge=0, le=LINE_BYTES)

    @property
    def place(self) -> Place:
        return Place(self.file, self.line, self.offset, self.length or LINE_BYTES)


class RawLogParams(RecordParams):
    KEEP_EMPTY = ("kind",)

    # Lists only the records of this unknown kind or, if it is empty, the bad lines.
    kind: str | None = None
    start: WholeNumber = 0


class EffectJson(Answer):
    kind: str
    target: str


class DiffJson(Answer):
    path: str
    text: str
    added: int
    removed: int
    omitted_lines: int


class QuestionJson(Answer):
    text: str
    options: list[str]
    answer: Omittable[str]


class PlanStepJson(Answer):
    text: str
    status: str


class GapJson(Answer):
    blocks: int
    first_block: Omittable[str]
    start: Omittable[datetime]
    end: Omittable[datetime]
    tokens_before: Omittable[int]
    tokens_after: Omittable[int]


class BlockJson(Answer):
    id: str
    type: BlockType
    order: int
    time: datetime | None
    state: State = Field(validation_alias="shown_state")
    parent: str | None
    text: Omittable[str]
    label: Omittable[str]
    level: Omittable[Level]
    images: Omittable[int]
    seconds: Omittable[float]
    gap: Omittable[GapJson]

    call_id: Omittable[str]
    tool: Omittable[str]
    kind: Omittable[Kind]
    target: Omittable[str]
    effects: Omittable[list[EffectJson]]
    outcome: Omittable[Outcome]
    verdict: Omittable[str]
    logged_rule: Omittable[str]
    args: Omittable[dict[str, Any]]
    cwd: Omittable[str]
    exit_code: Omittable[int]
    output: Omittable[str]
    output_omitted: Omittable[int]
    output_file: Omittable[str]
    trimmed: Omittable[bool]
    diffs: Omittable[list[DiffJson]]
    questions: Omittable[list[QuestionJson]]
    plan: Omittable[list[PlanStepJson]]
    inner: Omittable[int]
    tests: Omittable[TestResult]
    remark: Omittable[str]
    benign: Omittable[bool]
    later_output: Omittable[str]
    total_seconds: Omittable[float]
    plumbing: Omittable[bool]
    waits_for: Omittable[str]


class BlockList(Answer):
    blocks: list[BlockJson]
    event_id: str
    earlier: int


class NeighbourJson(Answer):
    block: str | None


class CatchUpJson(Answer):
    reason: str
    missed: int | None
