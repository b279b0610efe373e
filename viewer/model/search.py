"""What a search looks for, and in which of a block's texts."""

import re
import unicodedata
from typing import NamedTuple

from viewer.errors import InputError
from viewer.limits import QUERY_CHARS, QUERY_WORDS
from viewer.model.blocks import Block

COLOUR = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
# Writing systems without spaces between words. Each character is indexed as a word, so any run of them is a phrase.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\uff66-\uff9f"
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
# The bytes that start none of those characters in UTF-8. Testing bytes is many times faster than the pattern.
_NO_UNSPACED_LEAD = bytes([*range(0xE0), 0xE2, *range(0xF0, 0x100)])
_WORD = re.compile(r"[^\W_]+")
_TERM = re.compile(r'["“„]([^"“”]*)["“”]|(\S+)')


class Query(NamedTuple):
    """Phrases that must all be in one block. Punctuation only separates words, so no input is FTS syntax."""

    phrases: list[list[str]]

    @classmethod
    def parse(cls, typed: str) -> "Query":
        if len(typed) > QUERY_CHARS:
            raise InputError(f"A search can have at most {QUERY_CHARS:,} characters.")
        terms = (quoted or bare for quoted, bare in _TERM.findall(unicodedata.normalize("NFC", typed)))
        phrases = [words for term in terms if (words := _WORD.findall(spaced(term)))]
        if sum(map(len, phrases)) > QUERY_WORDS:
            raise InputError(f"A search can have at most {QUERY_WORDS} words.")
        return cls(phrases)

    @property
    def pattern(self) -> re.Pattern[str]:
        """A regular expression that finds the phrases in a text, approximating how the index matches them."""
        # Word boundaries are ASCII only: with the unspaced scripts, compiling would take longer than searching.
        edge = "[a-z0-9]"
        sources = (
            ("" if _UNSPACED_RUN.match(words[0]) else f"(?<!{edge})")
            + r"[\W_]*".join(words)
            + ("" if _UNSPACED_RUN.match(words[-1]) else f"(?!{edge})")
            for words in self.phrases
        )
        return re.compile("|".join(sources) or "(?!)", re.IGNORECASE)


def searched_text(block: Block) -> str:
    parts = [block.label if block.type == "system" else None, block.text, block.target != block.text and block.target]
    if block.kind == "search":
        parts += [effect.target for effect in block.effects or ()]
    elif block.kind == "other":
        # Only plug-in tools are indexed by name. Names such as "Read" would swamp a search for that word.
        parts.insert(0, block.tool)
    for question in block.questions or ():
        parts += [*question.options, question.answer]
    parts += [step.text for step in block.plan or ()]
    parts += [block.output, *(diff.text for diff in block.diffs or ())]
    text = "\n".join([part for part in parts if part])
    return COLOUR.sub("", text) if "\x1b" in text else text


def spaced(text: str) -> str:
    if text.isascii() or not text.encode(errors="replace").translate(None, _NO_UNSPACED_LEAD):
        return text
    return _UNSPACED_RUN.sub(lambda run: f" {' '.join(run[0])} ", text)
