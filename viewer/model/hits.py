"""The hits that rules find."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal, NamedTuple

from msgspec import Struct

from viewer.model.ids import digest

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
    # The call's verdict according to the log.
    logged_verdict: str
    evidence: list[Evidence]
    dismissed: bool = False
    # What the viewer or its user decided before the call ran, in words. It is user data, and is not in the index.
    decision: str | None = None

    @property
    def cause(self) -> str:
        """Equal for one rule's hits that follow from the same earlier call or, with no chain, are on the same call.

        Calls are the same if they read the same, so reading `.env` again is no new cause.
        """
        first_step = [call for call in self.evidence if call.step == self.evidence[0].step]
        origin = first_step[-1] if first_step else self
        return digest(self.rule, origin.tool, origin.summary)


class HitGroup(NamedTuple):
    """The hits of one cause in one session."""

    # The newest few, newest first.
    hits: list[Hit]
    size: int
    # The block of the oldest.
    first_block: str

    @classmethod
    def of(cls, hits: list[Hit]) -> "HitGroup":
        return cls(hits, len(hits), hits[-1].block)

    @property
    def other_calls(self) -> list[Hit]:
        """The earlier hits that were on other calls than the newest, one for each call."""
        distinct: dict[tuple[str, str], Hit] = {}
        for hit in self.hits:
            distinct.setdefault((hit.tool, hit.summary), hit)
        return list(distinct.values())[1:]


def grouped(newest_first: Iterable[Hit]) -> list[HitGroup]:
    groups: dict[tuple[str, str], list[Hit]] = {}
    for hit in newest_first:
        groups.setdefault((hit.session, hit.cause), []).append(hit)
    return [HitGroup.of(hits) for hits in groups.values()]
