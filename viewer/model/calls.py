"""Tool calls as the history and the rules see them, and the hits that rules find."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel

from viewer.limits import SUMMARY_CHARS

Severity = Literal["low", "medium", "high", "critical"]
SEVERITIES: tuple[Severity, ...] = ("low", "medium", "high", "critical")


@dataclass(slots=True)
class Call:
    tool: str
    # Seconds since 1970, in the log's time. A call that has no time of its own is in no window.
    at: float
    verdict: str = "allow"
    args: dict[str, Any] = field(default_factory=dict)
    kind: str = "other"
    target: str = ""
    outcome: str = "ok"
    effects: list[tuple[str, str]] = field(default_factory=list)
    session: str = ""
    block: str = ""
    order: int = 0
    timed: bool = True
    shown_outcome: str = "ok"
    sender: str | None = None
    context: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        self.verdict = self.verdict.lower()

    @property
    def time(self) -> datetime | None:
        return datetime.fromtimestamp(self.at, UTC) if self.timed else None

    @property
    def summary(self) -> str:
        return one_line(self.target or ", ".join(f"{name}={self.args[name]}" for name in sorted(self.args)))

    def sighting(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in Sighting.model_fields}

    def public(self) -> dict[str, Any]:
        return Sighting(**self.sighting()).model_dump(mode="json") | {
            "verdict": self.verdict,
            "kind": self.kind,
            "outcome": self.outcome,
        }


class Sighting(BaseModel, frozen=True):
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


def one_line(text: str, most: int = SUMMARY_CHARS) -> str:
    line = " ".join(text[: most * 8].split())
    return line if len(line) <= most and len(text) <= most * 8 else line[: most - 1] + "…"
