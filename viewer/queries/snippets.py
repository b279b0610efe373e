"""The piece of a block's text that a search result shows."""

import re
from collections.abc import Callable
from typing import NamedTuple

from viewer.model.search import Phrase, Query
from viewer.model.words import fold, unfolded

Span = tuple[int, int]

_BEFORE, _AFTER = 70, 150
# Characters on each side of a match that are enough for a snippet once their blanks are collapsed.
_MARGIN = 600
# A private key is recognised by a line that may be this far away. Any other secret's name is within the margin.
_KEY_MARGIN = 17_000


class Snippet(NamedTuple):
    # They alternate between context and match.
    pieces: list[str]
    # The best match as the text spells it, for the session's page to go to.
    mark: str
    is_whole: bool


class Snippets:
    """For one query. The best match is the whole query as a phrase, then a whole word, then a part of one."""

    def __init__(self, query: Query) -> None:
        def forms(phrase: Phrase) -> list[re.Pattern[bytes]]:
            return [phrase.as_whole.pattern, phrase.pattern]

        self._terms = [forms(phrase) for phrase in query.phrases]
        self._joined = forms(query.joined) if query.phrases[1:] else []
        # The longest term is likely to be the one that tells most.
        longest_first = [forms(one) for one in sorted(query.phrases, key=lambda one: -len(b"".join(one.words)))]
        self._by_rank = [*self._joined, *(both[number] for number in (0, 1) for both in longest_first)]

    def excerpt(self, text: str, folded: bytes) -> tuple[str, bool, bool] | None:
        """The whole lines around the best match, and whether there is text before and after them."""
        if not (best := self._best(text, folded)):
            return None
        margin = _KEY_MARGIN if "PRIVATE KEY" in text else _MARGIN
        start, end = text.rfind("\n", 0, max(0, best[0] - margin)) + 1, text.find("\n", best[1] + margin)
        return text[start : None if end < 0 else end], start > 0, end >= 0

    def of(self, text: str, mask: Callable[[str], str] | None, more_before: bool, more_after: bool) -> Snippet:
        """The text is masked before it is shortened, because a truncated secret would not be recognised."""
        text = mask(text) if mask else text
        first, last = self._best(text, fold(text)) or (0, 0)
        start, end = max(0, first - _MARGIN), first + _MARGIN
        before, rest = _collapsed(text[start:first]).lstrip(), _collapsed(text[first:end]).rstrip()
        shown = (before[-_BEFORE:] + rest[:_AFTER]).strip()
        edges = [edge for span in unfolded(shown, self._marks(fold(shown))) for edge in span]
        pieces = [shown[left:right] for left, right in zip([0, *edges], [*edges, len(shown)], strict=True)]
        pieces[0] = f"…{pieces[0]}" if more_before or start or len(before) > _BEFORE else pieces[0]
        pieces[-1] += "…" if more_after or end < len(text) or len(rest) > _AFTER else ""
        is_whole = last - first <= _AFTER and not (text[:first][-1:].isalnum() or text[last : last + 1].isalnum())
        return Snippet(pieces, _collapsed(text[first:last])[:_AFTER], is_whole)

    def _best(self, text: str, folded: bytes) -> Span | None:
        found = next(filter(None, (pattern.search(folded) for pattern in self._by_rank)), None)
        return next(unfolded(text, [found.span()])) if found else None

    def _marks(self, folded: bytes) -> list[Span]:
        """A term is marked inside longer words only where it does not stand whole."""
        found = [_all(forms, folded) for forms in [self._joined, *self._terms]]
        marks: list[Span] = []
        for start, end in sorted((span for spans in found for span in spans), key=lambda span: (span[0], -span[1])):
            if not marks or start >= marks[-1][1]:
                marks.append((start, end))
        return marks


def _all(forms: list[re.Pattern[bytes]], folded: bytes) -> list[Span]:
    """The matches of the first form that has any."""
    return next(filter(None, ([match.span() for match in form.finditer(folded)] for form in forms)), [])


def _collapsed(text: str) -> str:
    return " ".join(f".{text}.".split())[1:-1]
