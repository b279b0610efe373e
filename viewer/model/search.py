"""What a search looks for, and in which of a block's texts."""

import re
from typing import NamedTuple

from viewer.errors import InputError
from viewer.limits import QUERY_CHARS, QUERY_WORDS
from viewer.model.blocks import Block
from viewer.model.words import fold

COLOUR = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
# Fewer letters than this are part of too many words to be worth finding there.
PART_LETTERS = 3
_TERM = re.compile(r'["“„]([^"“”]*)["“”]|(\S+)')


class Phrase(NamedTuple):
    """Folded words that stand side by side. Unless it is `whole`, it may begin and end in the middle of a word."""

    words: tuple[bytes, ...]
    whole: bool

    @classmethod
    def of(cls, words: list[bytes]) -> "Phrase":
        return cls(tuple(words), whole=len(b"".join(words).decode()) < PART_LETTERS)

    @property
    def as_whole(self) -> "Phrase":
        return self._replace(whole=True)

    @property
    def pattern(self) -> re.Pattern[bytes]:
        """Finds it in folded text."""
        first, *rest = self.words
        # The boundary is tested after the first word, because a pattern that starts with plain text is much faster.
        before, after = (b"(?<![^ ]%s)" % first, b"(?![^ ])") if self.whole else (b"", b"")
        return re.compile(b" +".join([first + before, *rest]) + after)


class Query(NamedTuple):
    """Phrases that must all be in one block. Punctuation only separates words, so no input is syntax."""

    phrases: list[Phrase]

    @classmethod
    def parse(cls, typed: str) -> "Query":
        if len(typed) > QUERY_CHARS:
            raise InputError(f"A search can have at most {QUERY_CHARS:,} characters.")
        terms = [words for quoted, bare in _TERM.findall(typed) if (words := fold(quoted or bare).split())]
        if sum(map(len, terms)) > QUERY_WORDS:
            raise InputError(f"A search can have at most {QUERY_WORDS} words.")
        return cls([Phrase.of(words) for words in terms])

    @property
    def words(self) -> tuple[bytes, ...]:
        return tuple(word for phrase in self.phrases for word in phrase.words)

    @property
    def joined(self) -> Phrase:
        """All of it as one phrase."""
        return Phrase.of([*self.words])

    @property
    def alternatives(self) -> list[list[Phrase]]:
        """A block matches if it has all the phrases of one of these.

        Text that was copied from the middle of a line may begin or end with a letter or two of a word.
        """
        has_short_end = self.phrases[1:] and (self.phrases[0].whole or self.phrases[-1].whole)
        return [self.phrases, [self.joined]] if has_short_end and not self.joined.whole else [self.phrases]


class Texts(NamedTuple):
    """All that a page shows of a block."""

    text: str
    # What many blocks share, such as "Read" and "file_path". A match in these counts less.
    names: str


def texts_of(block: Block) -> Texts:
    parts = [block.label if block.type == "system" else None, block.text, block.target != block.text and block.target]
    names = [block.label if block.type != "system" else None]
    # A plug-in's name tells its calls from others, as a built-in tool's does not.
    (parts if block.kind == "other" else names).insert(0, block.tool)
    if block.kind == "search":
        parts += [effect.target for effect in block.effects or ()]
    for question in block.questions or ():
        parts += [question.text not in parts and question.text, *question.options, question.answer]
    parts += [step.text for step in block.plan or ()]
    parts += [block.output, block.later_output]
    for diff in block.diffs or ():
        parts += [diff.path != block.target and diff.path, diff.text]
    if block.is_call:
        keys, values = leaves_of(block.shown_args)
        repeated = set(parts) if values else ()
        parts += [value for value in values if value not in repeated]
        names += [*keys, block.shown_result, block.verdict, block.logged_rule]
    text = "\n".join([part for part in parts if part])
    return Texts(COLOUR.sub("", text) if "\x1b" in text else text, "\n".join([name for name in names if name]))


def leaves_of(arguments: object) -> tuple[list[str], list[str]]:
    """The keys and the values in a JSON value, at any depth."""
    keys, values, waiting = list[str](), [], [arguments]
    for value in waiting:
        if isinstance(value, dict):
            keys += value
            waiting += value.values()
        elif isinstance(value, list):
            waiting += value
        else:
            values.append("null" if value is None else str(value))
    return keys, values
