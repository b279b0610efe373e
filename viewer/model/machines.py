"""Other machines, whose logs are mirrored here."""

import re
import shlex
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec import Struct

from viewer.model.ids import digest

MACHINE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
# What stands for the viewer's own machine in a filter. No other machine may have this name.
LOCAL = "local"

_HOST = re.compile(r"(?!-)(ssh://)?([!-~]+@)?(?P<name>[\w.:%\[\]-]+)", re.ASCII)
# Never ask anything, and give the other machine no agent, display or port, whatever ~/.ssh/config says for logins.
_SSH_OPTIONS = (
    *("-T", "-a", "-x", "-o", "BatchMode=yes", "-o", "ConnectTimeout=10"),
    *("-o", "ClearAllForwardings=yes", "-o", "RemoteCommand=none"),
)


class Contact(Struct, frozen=True):
    """Whether a machine's news is arriving. Without it, the status of its sessions is unknown."""

    connected: bool = False
    # When it was last heard from, if it is not connected.
    lost: datetime | None = None
    # It sent its logs once, and was never meant to stay connected.
    finished: bool = False


class Remote(NamedTuple):
    """A machine, and the command that runs `send` on it."""

    name: str
    command: tuple[str, ...]
    # As given to `ssh`, if the command is ours.
    host: str = ""

    @classmethod
    def parse(cls, text: str) -> "Remote":
        """From `HOST` or `NAME=COMMAND`. Raises `ValueError`."""
        name, has_command, line = (part.strip() for part in text.partition("="))
        if has_command:
            if not (command := shlex.split(line)) or "\0" in line:
                raise ValueError(f"no command follows {name}=")
            return cls(machine_name(name), tuple(command))
        if not (host := _HOST.fullmatch(name)):
            raise ValueError(f"{text!r} is neither a host, such as me@box1, nor NAME=COMMAND")
        label = re.sub(r"[^A-Za-z0-9_.]+", "-", host["name"]).strip("-")
        return cls(machine_name(label), ("ssh", *_SSH_OPTIONS, name, "session-viewer", "send"), name)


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
