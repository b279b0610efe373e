"""Finding any text in one session, in the parts that only the log has too."""

import time
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from viewer.errors import InputError
from viewer.limits import QUERY_CHARS
from viewer.live.originals import Originals, Unavailable
from viewer.model.blocks import Block
from viewer.model.words import searched_text
from viewer.render.rows import SHOWN_ARGUMENT_CHARS, SHOWN_TEXT_CHARS
from viewer.store.store import Store

FIND_SECONDS = 20


class Match(NamedTuple):
    block: str
    order: int
    # It shows only after "Show all".
    whole: bool


@dataclass
class Found:
    matches: list[Match] = field(default_factory=list)
    # Blocks whose long output could not be read back, and whether the time ran out.
    unread: int = 0
    cut_short: bool = False


def find(store: Store, session: str, originals: Originals, typed: str) -> Found:
    if not 0 < len(typed) <= QUERY_CHARS:
        raise InputError(f"q must be a text of 1 to {QUERY_CHARS:,} characters.")
    found, wanted, deadline = Found(), _folded(typed), time.monotonic() + FIND_SECONDS
    for block in store.blocks.each(session):
        if time.monotonic() > deadline:
            found.cut_short = True
            break
        texts = [searched_text(block), block.tool or "", *_values(block.args)]
        shown = [texts[0][:SHOWN_TEXT_CHARS], *(text[:SHOWN_ARGUMENT_CHARS] for text in texts[1:])]
        if _holds(shown, wanted):
            found.matches.append(Match(block.id, block.order, whole=False))
        elif (texts != shown and _holds(texts, wanted)) or _in_the_log(block, originals, wanted, found):
            found.matches.append(Match(block.id, block.order, whole=True))
    return found


def _in_the_log(block: Block, originals: Originals, wanted: str, found: Found) -> bool:
    if not block.is_shortened:
        return False
    try:
        originals.restore(block)
    except Unavailable:
        found.unread += 1
    return _holds([searched_text(block)], wanted)


def _holds(texts: list[str], wanted: str) -> bool:
    return wanted in _folded("\n".join(texts))


def _folded(text: str) -> str:
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text.casefold())


def _values(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _values(inner)
    elif value is not None:
        yield str(value)
