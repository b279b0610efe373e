"""Limiting the text given to tree-sitter, whose error recovery can take quadratic time."""

from tree_sitter import Language, Parser, Point

_SAFE_CHARS = 4096
_CHUNK_BYTES = 512
_MAX_PASSES = 64
# A long pipeline that ends in an error is slow even in a single pass, so it has its own limit.
_MAX_PIPES = 4000


def within_budget(language: Language, text: str) -> str:
    """The text, or its start if parsing costs too much. Cost is counted, not timed, so the result is repeatable."""
    if len(text) <= _SAFE_CHARS:
        return text
    if text.count("|") > _MAX_PIPES:
        text = "|".join(text.split("|", _MAX_PIPES)[:-1])
    data = text.encode()
    left = _MAX_PASSES * (len(data) // _CHUNK_BYTES + 1)

    def read(offset: int, point: Point) -> bytes:
        nonlocal left
        left -= 1
        return data[offset : offset + _CHUNK_BYTES] if left > 0 else b""

    Parser(language).parse(read)
    return text if left > 0 else text[:_SAFE_CHARS]
