"""What a session is doing, with the reason for saying so."""

from datetime import datetime
from typing import Literal, NamedTuple

from msgspec import Struct

Status = Literal["working", "waiting", "idle", "failed", "ended", "unknown"]


class StatusReport(NamedTuple):
    status: Status
    reason: str
    since: datetime | None


class Presence(Struct, frozen=True):
    """What an agent's process says of itself, outside its log."""

    alive: bool
    # None if it says only that it is there.
    status: Status | None = None
    reason: str = ""
    # Since when it has had the status or, if it is gone, since when we have known that.
    since: datetime | None = None
