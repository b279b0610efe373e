"""The hits that rules find."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel

Severity = Literal["low", "medium", "high", "critical"]
SEVERITIES: tuple[Severity, ...] = ("low", "medium", "high", "critical")


class Sighting(BaseModel, frozen=True, defer_build=True):
    """Enough of a call to show it and link to it."""

    session: str
    block: str
    time: datetime | None
    tool: str
    summary: str


class Evidence(Sighting, frozen=True):
    step: int
    seconds_before: float


class Hit(Sighting, frozen=True):
    rule: str
    verdict: str
    severity: Severity
    message: str
    # What the log says became of the call. The viewer itself stops nothing.
    logged_verdict: str
    evidence: list[Evidence]
    dismissed: bool = False
