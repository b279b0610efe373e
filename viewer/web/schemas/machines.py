"""Other machines."""

from datetime import datetime

from pydantic import field_validator

from viewer.web.schemas.base import Answer


class MachineJson(Answer):
    name: str
    connected: bool
    last_seen: datetime | None
    behind: bool
    finished: bool
    clock_ahead: int
    problem: str | None
    advice: str | None
    refused: str | None

    @field_validator("problem", "advice", "refused")
    @classmethod
    def _null_if_empty(cls, text: str) -> str | None:
        return text or None


class MachineList(Answer):
    machines: list[MachineJson]
