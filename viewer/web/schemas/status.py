"""The state of the viewer, and the sessions that need the user."""

from datetime import datetime

from viewer.web.schemas.base import Answer, Params, WholeNumber


class IconParams(Params):
    count: WholeNumber = 0
    finished: WholeNumber = 0


class IndexingJson(Answer):
    total: int
    done: int
    searchable: int


class HealthJson(Answer):
    version: str
    indexing: IndexingJson
    trouble: str | None


class CauseJson(Answer):
    id: str
    kind: str
    session: str
    url: str
    title: str
    text: str
    detail: str


class FinishedJson(Answer):
    id: str
    session: str
    url: str
    title: str
    text: str
    time: datetime | None
    seconds: float | None
    needs_you: bool


class CollisionJson(Answer):
    path: str
    machine: str | None
    sessions: list[str]
    url: str
    certain: bool


class AttentionJson(Answer):
    count: int
    causes: list[CauseJson]
    finished: list[FinishedJson]
    collisions: list[CollisionJson]
    complete: bool
    blind_spots: list[str]
