"""The review of a session or of one turn."""

from typing import Annotated, Literal, Self

from pydantic import AliasPath, Field

from viewer.review.report import Review
from viewer.review.runs import TestRun
from viewer.web.schemas.base import Answer, Params, one_of
from viewer.web.schemas.hits import HitJson


class TurnParams(Params):
    turn: str = Field("", description="any block of the turn to review, in place of the whole session")


class ReviewPageParams(TurnParams):
    view: Annotated[str, one_of(["unified", "split"])] = "unified"
    file: str = ""


class CallLinkJson(Answer):
    session: str = Field(validation_alias=AliasPath("session", "id"))
    block: str = Field(validation_alias=AliasPath("block", "id"))


class CaveatJson(Answer):
    text: str
    call: CallLinkJson


class HunkJson(Answer):
    calls: list[CallLinkJson]


class FileChangeJson(Answer):
    path: str
    status: str
    added: int
    removed: int
    diff: str
    complete: bool
    caveats: list[CaveatJson]
    hunks: list[HunkJson]


class TestRunJson(Answer):
    command: str
    result: str
    text: str
    session: str
    block: str
    edits_since: int

    @classmethod
    def of_run(cls, run: TestRun) -> Self:
        where = {"session": run.call.session, "block": run.call.block}
        return cls.of(run, text=run.words, **where)


class TestsJson(Answer):
    result: Literal["passed", "failed", "unknown", "none"]
    session: str | None
    block: str | None
    edits_since: int
    passed_after_last_edit: bool
    runs: list[TestRunJson]


class ActionJson(CallLinkJson):
    kind: str
    command: str
    result: str
    outcome: str | None = Field(validation_alias=AliasPath("block", "outcome"))


class StepJson(Answer):
    text: str
    status: str


class ReviewJson(Answer):
    session: str
    turn: str | None
    files: list[FileChangeJson]
    temporary: list[FileChangeJson]
    unchanged: list[str]
    tests: TestsJson
    actions: list[ActionJson]
    hits: list[HitJson]
    hit_count: int
    todos: list[StepJson]
    closing: str | None
    warnings: list[str]

    @classmethod
    def of_review(cls, review: Review) -> Self:
        runs = [TestRunJson.of_run(run) for run in review.tests.runs]
        last = runs[0] if runs else None
        tests = TestsJson.of(
            review.tests,
            runs=runs,
            session=last and last.session,
            block=last and last.block,
            edits_since=last.edits_since if last else review.tests.edit_count,
        )
        return cls.of(
            review,
            session=review.scope.session.id,
            turn=review.scope.prompt and review.scope.prompt.id,
            unchanged=[file.path for file in review.unchanged],
            tests=tests,
            closing=review.closing and review.closing.text,
        )
