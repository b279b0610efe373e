"""Keeping a grammar away from text on which its recovery from errors would take quadratic time."""

from tree_sitter import Language, Parser, Point

_SAFE_CHARS = 4096
_CHUNK_BYTES = 512
_MOST_PASSES = 64
# A long pipe that ends in an error is slow without being read twice.
_MOST_PIPES = 4000


def affordable(language: Language, text: str) -> str:
    """The text, or only its start. Work is counted and not timed, so that every reading gives the same result."""
    if len(text) <= _SAFE_CHARS:
        return text
    if text.count("|") > _MOST_PIPES:
        text = "|".join(text.split("|", _MOST_PIPES)[:-1])
    data = text.encode()
    left = _MOST_PASSES * (len(data) // _CHUNK_BYTES + 1)

    def read(offset: int, point: Point) -> bytes:
        nonlocal left
        left -= 1
        return data[offset : offset + _CHUNK_BYTES] if left > 0 else b""

    Parser(language).parse(read)
    return text if left > 0 else text[:_SAFE_CHARS]
