"""What goes into an export: a session, a range of it, or one hit with its evidence."""

from collections import defaultdict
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
    # Why its output is incomplete, if it is.
    trouble: str | None
    raw_records: RawRecords


class Part(NamedTuple):
    """What is exported of one session: ranges of blocks, each as its first and last order."""

    session: Session
    ranges: list[tuple[int, int]]

    def holds(self, order: int) -> bool:
        return any(first <= order <= last for first, last in self.ranges)


class Selection:
    def __init__(self, store: Store, places: list[str], description: str, parts: list[Part], hits: list[Hit]) -> None:
        """Hits on blocks outside the parts are dropped."""
        self.description, self.parts, self.session = description, parts, parts[0].session
        self.store, self._places = store, places
        self._parts_by_session = {part.session.id: part for part in parts}
        self.hits = [hit for hit in hits if self.has(hit.session, hit.block)]
        # Both are looked up for every block, by the ids of its session and itself.
        self._hits_by_block: dict[tuple[str, str], list[Hit]] = defaultdict(list)
        self._children_by_block: dict[tuple[str | None, str | None], list[Session]] = defaultdict(list)
        for hit in self.hits:
            self._hits_by_block[hit.session, hit.block].append(hit)
        for session, _ in parts:
            self._children_by_block[session.parent, session.parent_block].append(session)

    @property
    def size(self) -> int:
        count = self.store.blocks.count_before
        return sum(
            count(one.id, last + 1) - count(one.id, first) for one, ranges in self.parts for first, last in ranges
        )

    def has(self, session: str, block_id: str) -> bool:
        part, block = self._parts_by_session.get(session), self.store.blocks.get(session, block_id)
        return bool(part and block and part.holds(block.order))

    def hits_on(self, session: Session, block: Block) -> list[Hit]:
        return self._hits_by_block.get((session.id, block.id), [])

    def sub_agents_started_by(self, session: Session, block: Block) -> list[Session]:
        return self._children_by_block.get((session.id, block.id), [])

    def problems(self, part: Part) -> list[Skipped]:
        return self.store.sessions.skipped(part.session.id)

    def entries(self, part: Part) -> Iterator[Entry | int]:
        """A part's blocks with their full output. A number stands for that many blocks that are left out."""
        blocks, session, passed = self.store.blocks, part.session, 0
        raw_records = RawRecords(self.store, session, self._places)
        for first, last in part.ranges:
            if left_out := blocks.count_before(session.id, first) - passed:
                yield left_out
            for block in blocks.each(session.id, first, last):
                yield Entry(block, _restore_output(block, raw_records), raw_records)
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
        return _select_hit(store, places, session, _block(store, session, hit))
    start = _block(store, session, first).order if first else 0
    end = _block(store, session, last).order if last else session.last_order
    whole = not (first or last)
    parts = _with_sub_agents(store, Part(session, [(min(start, end), max(start, end))]), whole=whole)
    hits = store.hits.in_order([part.session.id for part in parts])
    return Selection(store, places, "The whole session" if whole else "A part of the session", parts, hits)


def _with_sub_agents(store: Store, top: Part, *, whole: bool) -> list[Part]:
    """Add each sub-agent whose starting call is exported or, if that call is unknown, whose whole parent is."""
    parts, seen = [top], {top.session.id}
    # The list grows as it is walked, so this reaches every depth.
    for part in parts:
        for child in sorted(store.sessions.children(part.session.id), key=lambda child: str(child.started)):
            call = store.blocks.get(part.session.id, child.parent_block or "")
            wanted = part.holds(call.order) if call else whole or part is not top
            if wanted and child.id not in seen:
                seen.add(child.id)
                parts.append(Part(child, [(0, child.last_order)]))
    return parts


def _select_hit(store: Store, places: list[str], session: Session, call: Block) -> Selection:
    if not (hits := store.hits.on_call(session.id, call.id)):
        raise InputError("No rule has a hit on that block.")
    named = [(session.id, call.id), *((one.session, one.block) for hit in hits for one in hit.evidence)]
    sessions, orders = store.sessions.by_id(one for one, _ in named), dict[str, set[int]]()
    for one, block_id in named:
        block = _block(store, sessions[one], block_id)
        for holder, shown in [(sessions[one], block), *prompts_behind(store, sessions[one], block)]:
            sessions[holder.id] = holder
            orders.setdefault(holder.id, set()).add(shown.order)
    parts = [Part(sessions[one], _single_ranges(found)) for one, found in orders.items()]
    return Selection(store, places, "One hit, with its evidence and the prompts behind them", parts, hits)


def _single_ranges(orders: Iterable[int]) -> list[tuple[int, int]]:
    return [(order, order) for order in sorted(orders)]


def _block(store: Store, session: Session, block_id: str) -> Block:
    if (block := store.blocks.get(session.id, block_id)) is None:
        raise InputError(f"The session has no block {block_id}.")
    return block


def _restore_output(block: Block, raw_records: RawRecords) -> str | None:
    """Read what the index cut from a block back from the log. Returns a notice if that fails."""
    try:
        raw_records.restore(block)
    except Unavailable as error:
        return f"Part of this is missing. {error}"
    return None
