"""The state of the viewer, and the sessions that need the user."""

from viewer.web.schemas.base import Answer, Params, WholeNumber


class IconParams(Params):
    count: WholeNumber = 0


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


class AttentionJson(Answer):
    count: int
    causes: list[CauseJson]
    complete: bool
