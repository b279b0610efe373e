"""The changes that one batch of records made to a session. The store commits them together with the checkpoint."""

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from viewer.model.blocks import Block
from viewer.model.buffer import ReplayBuffer
from viewer.model.omitted import Omitted
from viewer.model.sessions import Session, Skipped, Usage


class Link(NamedTuple):
    """A key by which a sub-agent's log can be matched with the call that started it."""

    key: str
    session: str
    block: str


@dataclass
class Changes:
    session: Session
    # The number of the last event before these changes, and the newest events that they produced.
    stored_to: int
    events: ReplayBuffer
    blocks: dict[str, Block] = field(default_factory=dict)
    # By the block's order and the number of the part.
    omitted: dict[tuple[int, int], Omitted] = field(default_factory=dict)
    usage: dict[str, Usage] = field(default_factory=dict)
    # The model of the requests that were logged before any model was named.
    first_model: str | None = None
    skipped: list[Skipped] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    # Fingerprints of messages, by which a fork is matched with the session that it was copied from.
    anchors: list[str] = field(default_factory=list)


class Committed(Protocol):
    """Read access to what earlier batches have committed."""

    def session(self, session: str) -> Session | None: ...

    def block(self, session: str, block: str) -> Block | None: ...

    def blocks_from(self, session: str, order: int) -> list[Block]: ...

    def memo(self, source: str, key: str) -> str | None: ...
