"""Full-text search in all sessions. The index gives candidates, and each is checked against its text."""

import heapq
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from itertools import groupby, islice
from typing import NamedTuple

from viewer.limits import SEARCH_SECONDS, SEARCHED_CHARS
from viewer.model.blocks import Block
from viewer.model.search import Phrase, Query, Texts, texts_of
from viewer.model.sessions import Session
from viewer.model.words import fold
from viewer.queries.snippets import Snippet, Snippets
from viewer.store.search import Scope
from viewer.store.store import Store

_NEVER_INDEXED = "images, bookkeeping records, words that Markdown splits, and what only a block's raw records hold"


class _Match(NamedTuple):
    session: str
    block: Block
    texts: Texts
    folded: bytes
    whole_words: bool


class Result(NamedTuple):
    session: Session
    block: Block
    # Whether it has all the query's words whole, and not only in the name of a tool or an argument.
    whole_words: bool
    snippets: Snippets
    excerpt: tuple[str, bool, bool]

    def snippet(self, mask: Callable[[str], str] | None = None) -> Snippet:
        text, more_before, more_after = self.excerpt
        return self.snippets.of(text, mask, more_before, more_after)

    @property
    def snippet_text(self) -> str:
        return "".join(self.snippet().pieces)


class Results(NamedTuple):
    results: list[Result]
    # Where the next page starts, if there is one.
    next: int | None = None
    # Something was typed, but none of it is a word.
    wordless: bool = False
    # The time limit was reached before all candidates were checked.
    cut_short: bool = False


def not_indexed(store: Store) -> str:
    """What no search finds, to follow "Not searched:"."""
    if not (count := store.omitted.count_incomplete()):
        return _NEVER_INDEXED
    cause = f"over {SEARCHED_CHARS:,} characters, or saved by the agent in a file that could not be read"
    return f"part of {count:,} long output{'s' * (count > 1)} ({cause}), {_NEVER_INDEXED}"


def search(store: Store, typed: str, scope: Scope, limit: int, start: int = 0, *, whole_first: bool = False) -> Results:
    """Newest first, or so within the whole-word matches and the rest. With an empty query, the filters alone choose."""
    query = Query.parse(typed)
    if not query.phrases and (typed.strip() or not any(scope)):
        return Results([], wordless=bool(typed.strip()))
    matcher, snippets = _Matcher(store, query, scope), Snippets(query)
    with closing(matcher):
        if query.phrases:
            matches = islice(matcher.whole_first() if whole_first else matcher.newest_first(), start, start + limit + 1)
        else:
            matches = islice(map(matcher.load, store.search.in_scope(scope, limit + 1, start)), limit + 1)
        # Only an excerpt is kept of each, because a whole output can be megabytes long.
        found = [(match.session, match.block, match.whole_words, _excerpt(match, snippets)) for match in matches]
    sessions = store.sessions.by_id({session for session, *_ in found})
    results = [Result(sessions[session], block, whole, snippets, text) for session, block, whole, text in found[:limit]]
    return Results(results, start + limit if found[limit:] else None, cut_short=matcher.cut_short)


def _excerpt(match: _Match, snippets: Snippets) -> tuple[str, bool, bool]:
    if excerpt := snippets.excerpt(match.texts.text, match.folded):
        return excerpt
    # The match is in a name, or there are no words. The block as it is stored is short enough to be masked whole.
    text, names = texts_of(match.block)
    return f"{names}\n{text}" if snippets.excerpt(names, fold(names)) else text, False, False


class _Matcher:
    def __init__(self, store: Store, query: Query, scope: Scope) -> None:
        self._store, self._query, self._scope = store, query, scope
        self._whole = [phrase.as_whole for phrase in query.phrases]
        self._whole_patterns = [phrase.pattern for phrase in self._whole]
        self._patterns = [[phrase.pattern for phrase in phrases] for phrases in query.alternatives]
        self._best = query.joined.as_whole.pattern if query.phrases else None
        self._deadline, self.cut_short = time.monotonic() + SEARCH_SECONDS, False
        self._cursors = ExitStack()
        self.close = self._cursors.close

    def newest_first(self) -> Iterator[_Match]:
        return filter(self._matches, map(self.load, self._candidates(self._query.alternatives)))

    def whole_first(self) -> Iterator[_Match]:
        seen = set()
        for doc in self._candidates([self._whole], names=False):
            seen.add(doc)
            yield self.load(doc)
        others = (doc for doc in self._candidates(self._query.alternatives) if doc not in seen)
        yield from filter(self._matches, map(self.load, others))

    def load(self, doc: int) -> _Match:
        session, block = self._store.search.block(doc)
        texts = texts_of(block)
        folded = fold(texts.text)
        # What the block omits is long, and is not needed if the rest has the best match that there can be.
        if block.is_shortened and self._best and not self._best.search(folded):
            texts = texts_of(self._store.omitted.whole(session, block))
            folded = fold(texts.text)
        return _Match(session, block, texts, folded, all(pattern.search(folded) for pattern in self._whole_patterns))

    def _matches(self, match: _Match) -> bool:
        if match.whole_words:
            return True
        texts = (match.folded, fold(match.texts.names))
        return any(all(any(map(pattern.search, texts)) for pattern in patterns) for patterns in self._patterns)

    def _candidates(self, alternatives: list[list[Phrase]], *, names: bool = True) -> Iterator[int]:
        search, enter = self._store.search, self._cursors.enter_context
        each = [enter(closing(search.candidates(phrases, self._scope, names=names))) for phrases in alternatives]
        for candidate, _ in groupby(heapq.merge(*each, reverse=True)):
            if time.monotonic() > self._deadline:
                self.cut_short = True
                return
            yield candidate.doc
