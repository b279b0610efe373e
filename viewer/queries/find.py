"""Finding any text in a session. The search index says which blocks are worth reading."""

import time
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from viewer.limits import SEARCH_SECONDS, SHOWN_ARGUMENT_CHARS, SHOWN_TEXT_CHARS
from viewer.model.blocks import Block
from viewer.model.search import Phrase, leaves_of, texts_of
from viewer.model.sessions import Session
from viewer.model.words import fold
from viewer.queries.moment import Moment
from viewer.sources.raw_records import RawRecords, Unavailable
from viewer.store.search import Scope
from viewer.store.store import Store


@dataclass
class Match:
    session: str
    block: str
    order: int
    count: int
    # Some of its matches show only after "Show all".
    whole: bool


@dataclass
class FindResult:
    matches: list[Match] = field(default_factory=list)
    # The number of blocks whose long output is neither in the index nor readable from the log.
    unread: int = 0
    # The time limit was reached before the last block.
    cut_short: bool = False

    @property
    def total(self) -> int:
        return sum(match.count for match in self.matches)


def find(
    store: Store, sessions: list[Session], records: Callable[[Session], RawRecords], typed: str, moment: Moment | None
) -> FindResult:
    """The matches are in the order of the sessions, and then of their blocks."""
    found, wanted, deadline = FindResult(), _folded(typed), time.monotonic() + SEARCH_SECONDS
    by_id = {session.id: session for session in sessions}
    incomplete = store.omitted.incomplete([*by_id])
    for session, block in _candidates(store, by_id, typed, incomplete, moment):
        if time.monotonic() > deadline:
            found.cut_short = True
            break
        whole = block.copy()
        if (session, block.order) in incomplete:
            try:
                records(by_id[session]).restore(whole)
            except Unavailable:
                whole, found.unread = store.omitted.whole(session, block), found.unread + 1
        else:
            whole = store.omitted.whole(session, block, preview=False)
        count = _count(whole, wanted)
        is_cut = block.is_shortened or sum(map(len, texts_of(whole))) > SHOWN_ARGUMENT_CHARS
        shown = _count(_as_shown(block), wanted) if is_cut else count
        if not (count or shown) and block.diffs:
            # Several lines of an argument do not stand together in the diff that shows it.
            count = shown = _folded("\n".join(leaves_of(block.args or {})[1])).count(wanted)
        if count or shown:
            found.matches.append(Match(session, block.id, block.order, max(count, shown), whole=count > shown))
    rank = {session: number for number, session in enumerate(by_id)}
    found.matches.sort(key=lambda match: (rank[match.session], match.order))
    return found


def _candidates(
    store: Store, sessions: dict[str, Session], typed: str, incomplete: set[tuple[str, int]], moment: Moment | None
) -> Iterator[tuple[str, Block]]:
    """What the index offers, and each block whose text the index does not have, or has only as it is now."""
    scope, phrase = Scope(sessions=[*sessions]), Phrase.of(fold(typed).split())
    if phrase.whole:
        # Punctuation, or a letter or two, may be in any block.
        docs = set(store.search.in_scope(scope))
    else:
        docs = {candidate.doc for candidate in store.search.candidates([phrase], scope)}
        docs.update(store.search.in_scope(scope, after_doc=store.search.last_indexed_doc()))
    views = {session.id: moment.of(session) for session in sessions.values()} if moment else {}
    revised = [(session, order) for session, view in views.items() for order in view.revised_orders]
    docs.update(store.search.doc_of(session, order) for session, order in [*incomplete, *revised])
    for session, block in map(store.search.block, sorted(docs)):
        if not moment:
            yield session, block
        elif block.order <= views[session].cutoff.order:
            yield session, views[session].revert(block)


def _count(block: Block, wanted: str) -> int:
    """A target that only sums up the arguments is not counted beside them, as the page does not mark it."""
    count = _folded("\n".join(texts_of(block))).count(wanted)
    if count and block.type == "tool_call" and block.kind != "shell" and block.target:
        values = leaves_of(block.shown_args)[1]
        if values and block.target not in values:
            return count - _folded(block.target).count(wanted) or count
    return count


def _as_shown(block: Block) -> Block:
    """What its fold shows before "Show all"."""
    shown = block.copy()
    shown.text, shown.output = (text and text[:SHOWN_TEXT_CHARS] for text in (block.text, block.output))
    shown.target = block.target and block.target[:SHOWN_ARGUMENT_CHARS]
    shown.args = {
        name: value if len(text := str(value)) <= SHOWN_ARGUMENT_CHARS else text[:SHOWN_ARGUMENT_CHARS]
        for name, value in block.shown_args.items()
    }
    return shown


def _folded(text: str) -> str:
    """Without case, as find.js has it. Turkish pairs the dotted and dotless i otherwise, so all four are one letter."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", text.casefold().replace("\u0131", "i").replace("i\u0307", "i"))
