"""Searching all sessions, and the words around each match."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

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
# Enough on both sides for a secret to be known by its shape.
_MARGIN = 600


class Result(NamedTuple):
    session: Session
    block: Block
    pattern: re.Pattern[str]
    # The first word of each phrase, in its rough form.
    leads: list[bytes]

    def snippet(self, mask: Callable[[str], str] | None = None) -> list[str]:
        """Pieces of text, of which every second is a match. Masking comes first, as a cut can disguise a secret."""
        text = searched_text(self.block)
        at = self._first(text)
        start, end = (0, len(text)) if mask and "PRIVATE KEY" in text else (max(0, at - _MARGIN), at + _MARGIN)
        near = " ".join((mask(text[start:end]) if mask else text[start:end]).split())
        at = self._first(near)
        shown = near[max(0, at - _BEFORE) : at + _AFTER].strip()
        edges = [edge for match in self.pattern.finditer(_plain(shown)) for edge in match.span()]
        pieces = [shown[left:right] for left, right in zip([0, *edges], [*edges, len(shown)], strict=True)]
        pieces[0] = f"…{pieces[0]}" if start or at > _BEFORE else pieces[0]
        pieces[-1] += "…" if end < len(text) or at + _AFTER < len(near) else ""
        return pieces

    def public(self) -> dict[str, Any]:
        block = self.block
        about = {"title": self.session.title, "time": block.time and block.time.isoformat().replace("+00:00", "Z")}
        what = {"type": block.type, "tool": block.tool, "outcome": block.outcome, "state": block.shown_state}
        return {"session": self.session.id, "block": block.id, "snippet": "".join(self.snippet())} | about | what

    def _first(self, text: str) -> int:
        # The pattern is slow, so it starts where a plain search says that it could match.
        rough = _rough(text)
        places = [at for lead in self.leads if (at := rough.find(lead)) >= 0]
        match = (self.pattern.search(text, min(places)) if places else None) or self.pattern.search(_plain(text))
        return match.start() if match else 0


class Results(NamedTuple):
    results: list[Result]
    # Where the next page starts, if there is one.
    next: int | None
    # Something was typed, but none of it is a word.
    wordless: bool


def search(store: Store, typed: str, scope: Scope, limit: int, start: int = 0) -> Results:
    """With nothing typed, the filters alone choose."""
    query = Query.parse(typed)
    wordless = bool(typed.strip() and not query.phrases)
    if wordless or not (query.phrases or any(scope)):
        return Results([], None, wordless)
    found = store.search.blocks(query, scope, limit + 1, start)
    sessions = store.sessions.by_id({session for session, _ in found})
    pattern = Query([[_plain(word) for word in words] for words in query.phrases]).pattern
    leads = [_rough(words[0]) for words in query.phrases]
    results = [Result(sessions[session], block, pattern, leads) for session, block in found[:limit]]
    return Results(results, start + limit if found[limit:] else None, wordless)


def _rough(text: str) -> bytes:
    """A byte for each character, in lower case. `str.lower` is slow beyond ASCII, and may change the length."""
    return text.encode("ascii", "replace").lower()


def _plain(text: str) -> str:
    return text if text.isascii() else text.translate(_unaccented())


@cache
def _unaccented() -> dict[int, str]:
    """The index takes no notice of accents on Latin letters."""
    return {code: unicodedata.normalize("NFD", chr(code))[0] for code in (*range(0xC0, 0x250), *range(0x1E00, 0x1F00))}
