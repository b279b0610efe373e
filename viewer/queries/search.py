"""Full-text search in all sessions, with a snippet for each result."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from viewer.limits import STORED_DIFF_CHARS, STORED_OUTPUT_CHARS
from viewer.model.blocks import Block
from viewer.model.search import Query, searched_text
from viewer.model.sessions import Session
from viewer.store.search import Scope
from viewer.store.store import Store

NOT_INDEXED = (
    f"the middle of an output over {STORED_OUTPUT_CHARS:,} characters, the end of a diff over {STORED_DIFF_CHARS:,},"
    " output that the agent saved in a file of its own, a call's arguments apart from its command, path or address,"
    " images, and bookkeeping records"
)
_BEFORE, _AFTER = 70, 150
# Characters on each side of a match that are enough for a snippet once their blanks are collapsed.
_MARGIN = 600


class Result(NamedTuple):
    session: Session
    block: Block
    pattern: re.Pattern[str]
    # The first word of each phrase, as `_ascii_lower` gives it.
    first_words: list[bytes]

    def snippet(self, mask: Callable[[str], str] | None = None) -> list[str]:
        """Pieces of text that alternate between context and match.

        The text is masked before it is shortened, because a truncated secret would not be recognised.
        """
        text = searched_text(self.block)
        text = mask(text) if mask else text
        at = self._first_match(text)
        start, end = max(0, at - _MARGIN), at + _MARGIN
        near = " ".join(text[start:end].split())
        at = self._first_match(near)
        shown = near[max(0, at - _BEFORE) : at + _AFTER].strip()
        edges = [edge for match in self.pattern.finditer(_without_accents(shown)) for edge in match.span()]
        pieces = [shown[left:right] for left, right in zip([0, *edges], [*edges, len(shown)], strict=True)]
        pieces[0] = f"…{pieces[0]}" if start or at > _BEFORE else pieces[0]
        pieces[-1] += "…" if end < len(text) or at + _AFTER < len(near) else ""
        return pieces

    @property
    def snippet_text(self) -> str:
        return "".join(self.snippet())

    def _first_match(self, text: str) -> int:
        # The pattern is slow, so it starts where a plain search says that it could match.
        lowered = _ascii_lower(text)
        places = [at for word in self.first_words if (at := lowered.find(word)) >= 0]
        match = (self.pattern.search(text, min(places)) if places else None) or self.pattern.search(
            _without_accents(text)
        )
        return match.start() if match else 0


class Results(NamedTuple):
    results: list[Result]
    # Where the next page starts, if there is one.
    next: int | None
    # Something was typed, but none of it is a word.
    wordless: bool


def search(store: Store, typed: str, scope: Scope, limit: int, start: int = 0) -> Results:
    """With an empty query, it returns the blocks that match the filters."""
    query = Query.parse(typed)
    wordless = bool(typed.strip() and not query.phrases)
    if wordless or not (query.phrases or any(scope)):
        return Results([], None, wordless)
    found = store.search.blocks(query, scope, limit + 1, start)
    sessions = store.sessions.by_id({session for session, _ in found})
    pattern = Query([[_without_accents(word) for word in words] for words in query.phrases]).pattern
    first_words = [_ascii_lower(words[0]) for words in query.phrases]
    results = [Result(sessions[session], block, pattern, first_words) for session, block in found[:limit]]
    return Results(results, start + limit if found[limit:] else None, wordless)


def _ascii_lower(text: str) -> bytes:
    """A byte for each character, in lower case. `str.lower` is slow beyond ASCII, and may change the length."""
    return text.encode("ascii", "replace").lower()


def _without_accents(text: str) -> str:
    return text if text.isascii() else text.translate(_unaccented())


@cache
def _unaccented() -> dict[int, str]:
    """The index ignores accents on Latin letters."""
    return {code: unicodedata.normalize("NFD", chr(code))[0] for code in (*range(0xC0, 0x250), *range(0x1E00, 0x1F00))}
