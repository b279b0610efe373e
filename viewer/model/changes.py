"""What one stretch of a log did to a session. The store commits it together with the checkpoint."""

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from viewer.model.blocks import Block
from viewer.model.buffer import ReplayBuffer
from viewer.model.sessions import Session, Skipped, Usage


class Link(NamedTuple):
    """A key by which a sub-agent's log can be matched with the call that started it."""

    key: str
    session: str
    block: str


@dataclass
class Changes:
    session: Session
    # The number of the last event before these changes, and the last few of their own.
    stored_to: int
    events: ReplayBuffer
    blocks: dict[str, Block] = field(default_factory=dict)
    usage: dict[str, Usage] = field(default_factory=dict)
    skipped: list[Skipped] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    anchors: list[str] = field(default_factory=list)


class Committed(Protocol):
    """What earlier stretches left in the store."""

    def session(self, session: str) -> Session | None: ...

    def block(self, session: str, block: str) -> Block | None: ...

    def blocks_from(self, session: str, order: int) -> list[Block]: ...

    def memo(self, source: str, key: str) -> str | None: ...
