"""Finding any text in one session, in the parts that only the log has too."""

import time
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from viewer.errors import InputError
from viewer.limits import QUERY_CHARS
from viewer.model.search import searched_text
from viewer.queries.moment import SessionAt
from viewer.render.rows import SHOWN_ARGUMENT_CHARS, SHOWN_TEXT_CHARS
from viewer.sources.raw_records import RawRecords, Unavailable
from viewer.store.store import Store

FIND_SECONDS = 20


class Match(NamedTuple):
    block: str
    order: int
    # Some of its matches show only after "Show all".
    whole: bool


@dataclass
class Found:
    matches: list[Match] = field(default_factory=list)
    # Blocks whose long output could not be read back, and whether the time ran out.
    unread: int = 0
    cut_short: bool = False


def find(store: Store, session: str, originals: RawRecords, typed: str, then: SessionAt | None = None) -> Found:
    if not 0 < len(typed) <= QUERY_CHARS:
        raise InputError(f"q must be a text of 1 to {QUERY_CHARS:,} characters.")
    found, wanted, deadline = Found(), _folded(typed), time.monotonic() + FIND_SECONDS
    for block in then.each() if then else store.blocks.each(session):
        if time.monotonic() > deadline:
            found.cut_short = True
            break
        text, others = searched_text(block), [block.tool or "", *_values(block.args)]
        shown = _count([text[:SHOWN_TEXT_CHARS], *(other[:SHOWN_ARGUMENT_CHARS] for other in others)], wanted)
        if block.is_shortened:
            try:
                originals.restore(block)
            except Unavailable:
                found.unread += 1
            text = searched_text(block)
        if total := _count([text, *others], wanted):
            found.matches.append(Match(block.id, block.order, whole=total > shown))
    return found


def _count(texts: list[str], wanted: str) -> int:
    return _folded("\n".join(texts)).count(wanted)


def _folded(text: str) -> str:
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text.casefold())


def _values(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _values(inner)
    elif value is not None:
        yield str(value)
