"""Substring search in one session, including the long output that only the log holds."""

import time
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from viewer.limits import SHOWN_ARGUMENT_CHARS, SHOWN_TEXT_CHARS
from viewer.model.search import searched_text
from viewer.queries.moment import SessionAt
from viewer.sources.raw_records import RawRecords, Unavailable
from viewer.store.store import Store

FIND_SECONDS = 20


class Match(NamedTuple):
    block: str
    order: int
    # Some of its matches show only after "Show all".
    whole: bool


@dataclass
class FindResult:
    matches: list[Match] = field(default_factory=list)
    # The number of blocks whose long output could not be read from the log.
    unread: int = 0
    # The time limit was reached before the last block.
    cut_short: bool = False


def find(store: Store, session: str, records: RawRecords, typed: str, past: SessionAt | None = None) -> FindResult:
    found, wanted, deadline = FindResult(), _folded(typed), time.monotonic() + FIND_SECONDS
    for block in past.each() if past else store.blocks.each(session):
        if time.monotonic() > deadline:
            found.cut_short = True
            break
        text, others = searched_text(block), [block.tool or "", *_values(block.args)]
        shown = _count([text[:SHOWN_TEXT_CHARS], *(other[:SHOWN_ARGUMENT_CHARS] for other in others)], wanted)
        if block.is_shortened:
            try:
                records.restore(block)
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
