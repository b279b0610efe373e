"""What is kept of a secret, which is enough to know it again but not its text, and the way that it took."""

from datetime import datetime
from typing import Literal, NamedTuple

from msgspec import Struct

# What a call can do with a secret. docs/secrets.md describes each.
Action = Literal["opened", "read", "carried", "written", "staged", "committed", "pushed", "sent", "used"]
# What an output says of a secret file: it shows nothing of it, or git refused it, or git added it.
FileResult = Literal["unseen", "ignored", "added"]

_KEPT_HOPS = 8


class Fingerprint(Struct, frozen=True, array_like=True, gc=False):
    # Two bits of each of the last eight characters, by which a search finds the places that are worth hashing.
    shape: int
    length: int
    digest: int


class Sighting(Struct, frozen=True, array_like=True, gc=False):
    """A secret that was recognised in a text."""

    # The same for the same value.
    id: int
    # The variable, key or option that held it, or else its kind, such as "GitHub token".
    name: str
    # Whether its format alone marks it as a secret.
    formatted: bool
    # One for each way to write it. A short value or a common word has none.
    fingerprints: tuple[Fingerprint, ...]


class Hop(NamedTuple):
    """One thing that a call did with a secret."""

    action: Action
    # The file, address or command concerned.
    place: str
    # The call's effect that did it, if one did.
    effect: tuple[str, str] | None
    session: str
    block: str
    time: datetime | None
    at: float
    tool: str
    summary: str


class Trail(NamedTuple):
    """The way of one secret from its source, oldest hop first."""

    # A value's id or, where a whole file or output moves, its path or command.
    secret: int | str
    name: str
    hops: tuple[Hop, ...] = ()

    @property
    def action(self) -> Action:
        return self.hops[-1].action

    def then(self, hop: Hop) -> "Trail":
        return self._replace(hops=(*self.hops[:1], *self.hops[1:][-_KEPT_HOPS:], hop))
