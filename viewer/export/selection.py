"""What goes into an export: a session, a range of it, or one hit with its evidence."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from viewer.errors import InputError
from viewer.model.blocks import Block
from viewer.model.hits import Hit
from viewer.model.sessions import Session, Skipped
from viewer.queries.file_story import prompts_behind
from viewer.sources.raw_records import RawRecords, Unavailable
from viewer.store.store import Store


class Entry(NamedTuple):
    block: Block
    # Why its output is not whole, if it is not.
    trouble: str | None
    originals: RawRecords


class Part(NamedTuple):
    """One session's share: runs of blocks, each by its first and last order."""

    session: Session
    runs: list[tuple[int, int]]

    def holds(self, order: int) -> bool:
        return any(first <= order <= last for first, last in self.runs)


class Selection:
    def __init__(self, store: Store, places: list[str], what: str, parts: list[Part], hits: list[Hit]) -> None:
        self.what, self.parts, self.hits = what, parts, hits
        self.session = parts[0].session
        self._store, self._places = store, places

    @property
    def size(self) -> int:
        count = self._store.blocks.count_before
        return sum(count(one.id, last + 1) - count(one.id, first) for one, runs in self.parts for first, last in runs)

    def has(self, session: str, block_id: str) -> bool:
        block = self._store.blocks.get(session, block_id)
        return bool(block and any(part.session.id == session and part.holds(block.order) for part in self.parts))

    def problems(self, part: Part) -> list[Skipped]:
        return self._store.sessions.skipped(part.session.id)

    def entries(self, part: Part) -> Iterator[Entry | int]:
        """Its blocks, whole, and between them the number of any that are left out."""
        blocks, session, passed = self._store.blocks, part.session, 0
        originals = RawRecords(self._store, session, self._places)
        for first, last in part.runs:
            if left_out := blocks.count_before(session.id, first) - passed:
                yield left_out
            for block in blocks.each(session.id, first, last):
                yield Entry(block, _restored(block, originals), originals)
            passed = blocks.count_before(session.id, last + 1)
        if left_out := session.block_count - passed:
            yield left_out


def select(
    store: Store, places: list[str], session: Session, first: str = "", last: str = "", hit: str = ""
) -> Selection:
    """`first`, `last` and `hit` are ids of blocks."""
    if hit and (first or last):
        raise InputError("An export is of a range or of a hit, not both.")
    if hit:
        return _of_hit(store, places, session, _block(store, session, hit))
    start = _block(store, session, first).order if first else 0
    end = _block(store, session, last).order if last else session.last_order
    whole = not (first or last)
    parts = _with_sub_agents(store, Part(session, [(min(start, end), max(start, end))]), whole=whole)
    selection = Selection(store, places, "The whole session" if whole else "A part of the session", parts, [])
    hits = store.hits.in_order([part.session.id for part in parts])
    selection.hits = [one for one in hits if selection.has(one.session, one.block)]
    return selection


def _with_sub_agents(store: Store, top: Part, *, whole: bool) -> list[Part]:
    """A sub-agent goes with the call that started it or, if that is not known, with the whole of its parent."""
    parts = [top]
    # The list grows as it is walked, so this reaches every depth.
    for part in parts:
        for child in sorted(store.sessions.children(part.session.id), key=lambda child: str(child.started)):
            call = store.blocks.get(part.session.id, child.parent_block or "")
            wanted = part.holds(call.order) if call else whole or part is not top
            if wanted and all(child.id != other.session.id for other in parts):
                parts.append(Part(child, [(0, child.last_order)]))
    return parts


def _of_hit(store: Store, places: list[str], session: Session, call: Block) -> Selection:
    if not (hits := store.hits.on_call(session.id, call.id)):
        raise InputError("No rule has a hit on that block.")
    named = [(session.id, call.id), *((one.session, one.block) for hit in hits for one in hit.evidence)]
    sessions, orders = store.sessions.by_id(one for one, _ in named), dict[str, set[int]]()
    for one, block_id in named:
        block = _block(store, sessions[one], block_id)
        for holder, shown in [(sessions[one], block), *prompts_behind(store, sessions[one], block)]:
            sessions[holder.id] = holder
            orders.setdefault(holder.id, set()).add(shown.order)
    parts = [Part(sessions[one], _singly(found)) for one, found in orders.items()]
    return Selection(store, places, "One hit, with its evidence and the prompts behind them", parts, hits)


def _singly(orders: Iterable[int]) -> list[tuple[int, int]]:
    return [(order, order) for order in sorted(orders)]


def _block(store: Store, session: Session, block_id: str) -> Block:
    if (block := store.blocks.get(session.id, block_id)) is None:
        raise InputError(f"The session has no block {block_id}.")
    return block


def _restored(block: Block, originals: RawRecords) -> str | None:
    try:
        originals.restore(block)
    except Unavailable as error:
        return f"Part of this is missing. {error}"
    return None
