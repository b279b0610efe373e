"""Other machines, whose logs are mirrored here."""

import re
from contextlib import suppress
from datetime import datetime, timedelta

from msgspec import Struct

from viewer.model.ids import digest

MACHINE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
# What stands for the viewer's own machine in a filter. No other machine may have this name.
LOCAL = "local"


class Contact(Struct, frozen=True):
    """Whether a machine's news is arriving. Without it, the status of its sessions is unknown."""

    connected: bool = False
    # When it was last heard from, if it is not connected.
    lost: datetime | None = None


def machine_name(text: str) -> str:
    """Raises `ValueError` unless the text can name a machine."""
    if not MACHINE_NAME.fullmatch(text):
        raise ValueError(f"{text!r} cannot name a machine: use up to 64 letters, digits, dots, dashes and underscores")
    if text.lower() == LOCAL:
        raise ValueError(f"{text!r} stands for the viewer's own machine; choose another name")
    return text


def in_our_time(time: datetime, clock_ahead: int) -> datetime:
    """A time by a clock that is this many seconds ahead of ours."""
    with suppress(OverflowError):
        return time - timedelta(seconds=clock_ahead)
    return time


def id_suffix(machine: str | None) -> str:
    """Added to the id of a machine's session if another machine had that id first."""
    return f"-{digest('machine', machine or LOCAL)[:8]}"
