"""Render events, and the cursors with which a client resumes a stream."""

import re
import secrets
from typing import Literal, NamedTuple

from viewer.model.blocks import Block

EventKind = Literal["add_block", "update_block", "clear_all"]

_WIRE_ID = re.compile(r"evt_([0-9]{1,15})\.([a-z0-9]{1,16})")


class Event(NamedTuple):
    number: int
    kind: EventKind
    block: Block | None = None

    @property
    def id(self) -> str:
        return f"evt_{self.number:03d}"


class Cursor(NamedTuple):
    number: int
    epoch: str

    @property
    def id(self) -> str:
        return f"evt_{self.number:03d}"

    def __str__(self) -> str:
        return f"{self.id}.{self.epoch}"

    @classmethod
    def parse(cls, text: str) -> "Cursor":
        """A malformed id gets the empty epoch, which matches no session."""
        match = _WIRE_ID.fullmatch(text.strip())
        return cls(int(match[1]), match[2]) if match else cls(0, "")


def new_epoch() -> str:
    return secrets.token_hex(4)
