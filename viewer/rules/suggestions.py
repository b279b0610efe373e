"""Which known word a misspelt one was meant to be."""

import difflib
from collections.abc import Collection

_MAX_WORD_CHARS = 200


def nearest(word: str, choices: Collection[str]) -> str | None:
    if len(word) > _MAX_WORD_CHARS:
        return None
    return next(iter(difflib.get_close_matches(word.lower(), list(choices), 1, 0.7)), None)


def suggestion(word: str, choices: Collection[str]) -> str:
    near = nearest(word, choices)
    return f"; did you mean {near!r}?" if near else f"; expected one of {', '.join(sorted(choices)[:20])}"
