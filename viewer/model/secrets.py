"""What the index keeps of a secret: enough to know it again, but not its text."""

from msgspec import Struct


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
