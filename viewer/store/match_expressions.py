"""FTS5 expressions for the blocks that may hold a phrase. They miss none, but the caller must check each block."""

from collections.abc import Iterable
from itertools import islice

from viewer.model.search import Phrase
from viewer.store.vocabulary import Vocabulary

# FTS5 holds a page of the index for each alternative, and compares them all at each step.
MOST_ALTERNATIVES = 2_000

# Expressions of which one must match.
AnyOf = list[str]


def conditions_for(phrase: Phrase, vocabulary: Vocabulary) -> list[AnyOf]:
    """All of them hold for a block that has the phrase."""
    if phrase.whole:
        return [[_quoted(*phrase.words)]]
    if len(phrase.words) == 1:
        return [[_quoted(word) for word in vocabulary.containing(phrase.words[0])]]
    first, *middle, last = phrase.words
    starts, ends = (
        list(islice(vocabulary.containing(part), MOST_ALTERNATIVES)) for part in (first + b" ", b" " + last)
    )
    if not (starts and ends):
        return [[]]
    if len(starts) + len(ends) < MOST_ALTERNATIVES:
        return [_with_open_ends(phrase, starts, ends)]
    # An end that very many words have, such as one letter, rules out too few blocks to be worth looking up.
    conditions = [[_quoted(start, *middle) for start in starts], [_quoted(*middle, end) for end in ends]]
    if narrow := [one for one in conditions if len(one) < MOST_ALTERNATIVES]:
        return narrow
    if middle:
        return [[_quoted(*middle)]]
    return [[_quoted(word) for word in vocabulary.containing(max(first + b" ", b" " + last, key=len))]]


def either(expressions: Iterable[str]) -> str:
    return f"({' OR '.join(expressions)})"


def _with_open_ends(phrase: Phrase, starts: list[bytes], ends: list[bytes]) -> AnyOf:
    """Every start with every end would be too many phrases, so where both are longer words they may stand apart."""
    first, *middle, last = phrase.words
    longer_starts, longer_ends = [word for word in starts if word != first], [word for word in ends if word != last]
    found = [_quoted(first, *middle, end) for end in ends] + [_quoted(start, *middle, last) for start in longer_starts]
    if longer_starts and longer_ends:
        before = either(_quoted(start, *middle) for start in longer_starts)
        found.append(f"({before} AND {either(_quoted(*middle, end) for end in longer_ends)})")
    return found


def _quoted(*words: bytes) -> str:
    return f'"{b" ".join(words).decode()}"'
