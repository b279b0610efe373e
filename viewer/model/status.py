"""What a session is doing, with the reason for saying so."""

from datetime import datetime
from typing import Literal, NamedTuple

from msgspec import Struct

Status = Literal["working", "waiting", "idle", "failed", "ended", "unknown"]
# Reasons for waiting.
FOR_ANSWER, IN_DIALOG = "for an answer", "in a dialog"


class StatusReport(NamedTuple):
    status: Status
    reason: str
    since: datetime | None
    # False if the status rests on inference.
    certain: bool = True


class Presence(Struct, frozen=True):
    """The state of an agent's process, as known from outside its log."""

    alive: bool
    # None if the process is known to exist but reports no status.
    status: Status | None = None
    reason: str = ""
    # When the status began or, if the process has exited, when we noticed.
    since: datetime | None = None
