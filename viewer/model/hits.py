"""The hits that rules find."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

Severity = Literal["low", "medium", "high", "critical"]
SEVERITIES: tuple[Severity, ...] = ("low", "medium", "high", "critical")


class CallRef(Struct, frozen=True):
    """Enough of a call to show it and link to it."""

    session: str
    block: str
    time: datetime | None
    tool: str
    summary: str


class Evidence(CallRef, frozen=True):
    step: int
    seconds_before: float


class Hit(CallRef, frozen=True):
    rule: str
    verdict: str
    severity: Severity
    message: str
    # The call's verdict according to the log. The viewer itself stops nothing.
    logged_verdict: str
    evidence: list[Evidence]
    dismissed: bool = False
