"""Fingerprints of secrets, and finding a secret in a text by its fingerprint alone."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from urllib.parse import quote, unquote

from viewer.model.calls import UNBROKEN_CHARS
from viewer.model.secrets import Fingerprint
from viewer.secrets.values import is_common_word

SHORTEST = 8
# Blanks get a symbol of their own, so that indentation matches no secret's shape.
_SYMBOLS = bytes(4 if chr(code).isspace() else (code ^ code >> 2 ^ code >> 4) & 3 for code in range(256))
_REST_OF_WORD = re.compile(r"[\w+/=.-]*", re.ASCII)


def digest_of(value: str) -> int:
    return int.from_bytes(hashlib.blake2b(value.encode(errors="replace"), digest_size=7).digest())


def fingerprints_of(value: str) -> tuple[Fingerprint, ...]:
    """For the value as it is, as JSON and addresses write it, and for its start if it is long enough to be cut."""
    if len(value) < SHORTEST or is_common_word(value):
        return ()
    forms = [value, value[:UNBROKEN_CHARS], unquote(value), quote(value, safe="", errors="replace")]
    for only_ascii in (False, True):
        escaped = json.dumps(value, ensure_ascii=only_ascii)[1:-1]
        forms += [escaped, json.dumps(escaped, ensure_ascii=False)[1:-1]]
    # A value that was found in a JSON string has that string's escapes.
    forms.append(re.sub(r"""\\(["'\\/$])""", r"\1", value))
    return tuple(
        Fingerprint(int.from_bytes(_shape(form[-SHORTEST:])), len(form), digest_of(form))
        for form in dict.fromkeys(forms)
        if len(form) >= SHORTEST
    )


class Known:
    """A set of fingerprints. The time of a search depends on the text, and not on how many there are."""

    def __init__(self, fingerprints: Iterable[Fingerprint] = ()) -> None:
        self._lengths: dict[int, set[int]] = defaultdict(set)
        self._digests: set[int] = set()
        self.add(fingerprints)

    def __bool__(self) -> bool:
        return bool(self._digests)

    def add(self, fingerprints: Iterable[Fingerprint]) -> None:
        for one in fingerprints:
            # Keyed as `memoryview.cast` reads eight bytes on this machine.
            self._lengths[memoryview(one.shape.to_bytes(SHORTEST)).cast("Q")[0]].add(one.length)
            self._digests.add(one.digest)

    def find(self, text: str) -> Iterator[tuple[int, int, int]]:
        """The start, end and digest of each occurrence."""
        if len(text) < SHORTEST or not self._digests:
            return
        # A text that is made of one secret's shape would otherwise be hashed at every place, for every length.
        budget = 64 * len(text) + 1_000_000
        for end, lengths in self._candidates(memoryview(_shape(text))):
            for length in lengths:
                if (budget := budget - length - 100) < 0:
                    return
                if length <= end and (digest := digest_of(text[end - length : end])) in self._digests:
                    rest = _REST_OF_WORD.match(text, end, end + 4_096) if length == UNBROKEN_CHARS else None
                    yield end - length, rest.end() if rest else end, digest

    def _candidates(self, shape: memoryview) -> Iterator[tuple[int, set[int]]]:
        """Reads the text's shape as 64-bit numbers, at each of the eight offsets, which keeps the loop in C."""
        for offset in range(min(SHORTEST, len(shape) - SHORTEST + 1)):
            numbers = shape[offset : len(shape) - (len(shape) - offset) % SHORTEST].cast("Q")
            if not self._lengths.keys().isdisjoint(numbers):
                for index, number in enumerate(numbers, 1):
                    if number in self._lengths:
                        yield offset + index * SHORTEST, self._lengths[number]


def _shape(text: str) -> bytes:
    return text.encode("ascii", "replace").translate(_SYMBOLS)
