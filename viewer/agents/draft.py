"""The sessions that an adapter writes to: their stored state plus the changes not yet committed."""

from collections.abc import Callable
from datetime import datetime
from enum import IntEnum

from msgspec.structs import replace

from viewer.model.blocks import Block, Revision, State
from viewer.model.buffer import ReplayBuffer
from viewer.model.calls import one_line
from viewer.model.changes import Changes, Committed, Link
from viewer.model.events import new_epoch
from viewer.model.omitted import take_omitted
from viewer.model.sessions import STOPPED, Session, Skipped, Usage

TITLE_CHARS = 120
UNKNOWN_KINDS = 50

# The position and time of the record that is being read.
Clock = Callable[[], tuple[int, datetime | None]]


class Title(IntEnum):
    """Where a title comes from, least trusted first."""

    COMMAND = 1
    INHERITED = 2
    PROMPT = 3
    SUMMARY = 4
    NAME = 5
    GENERATED = 6
    CHOSEN = 7


class Draft:
    def __init__(
        self, session: Session, committed: Committed | None, replay_events: int, clock: Clock | None = None
    ) -> None:
        """Without a clock, changes record no revision, so views of an earlier moment show them too."""
        self.session, self._clock = session, clock
        self._absent: set[str] = set()
        self.changes = Changes(session, session.last_event, ReplayBuffer(replay_events, session.last_event))
        self._committed = committed if session.block_count else None

    def get(self, block_id: str) -> Block | None:
        """A copy to change and `put` back. Do not modify its lists in place, as earlier events share them."""
        block = self._current(block_id)
        return block and block.copy()

    def put(self, block: Block) -> None:
        """Add the block, at the end unless it has an order, or replace the one with its id."""
        self._put(block, None)

    def restate(self, block: Block, first: Block | None = None) -> None:
        """Put a block of a record that is changed in place, with the same result however often that has been read.

        Its history is not what was seen of it, but only the step from `first`, as it began, to how it is now.
        """
        block, old = block.copy(), self._current(block.id)
        if first:
            self._revise(block, first)
        block.copied = old.copied if old else None
        self._put(block, block.revisions)

    def _put(self, block: Block, revisions: tuple[Revision, ...] | None) -> None:
        session, old = self.session, self._current(block.id)
        block = block.copy()
        omitted = take_omitted(block)
        # Rules have already seen a call, so another type of block with its id is added under a new id.
        while old and old.is_call and not block.is_call:
            block.id += "-also"
            old = self._current(block.id)
        if old:
            block.order, block.appeared, block.added, block.changed = old.order, old.appeared, old.added, old.changed
            block.revisions = old.revisions if revisions is None else revisions
            if block == old:
                return
            if revisions is None:
                self._revise(block, old)
            self._count(old, -1)
        else:
            block.order = block.order or session.last_order + 1
            block.added, block.revisions = session.last_event + 1, revisions or ()
            session.last_order = max(session.last_order, block.order)
            if block.type == "user":
                session.turn_start = max(session.turn_start, block.order)
        if block.kind == "agent" and (block.outcome in STOPPED or (old and old.outcome in STOPPED)):
            # The sub-agent's own log may not say so. The link makes the indexer tell its session.
            self.link(f"stopped {block.id}", block.id)
        self._count(block, 1)
        event = self.changes.events.append("update_block" if old else "add_block", block)
        block.changed = session.last_event = event.number
        self.changes.blocks[block.id] = block
        for part, text in omitted.items():
            self.changes.omitted[block.order, part] = text

    def blocks_from(self, order: int) -> list[Block]:
        stored = self._committed.blocks_from(self.session.id, order) if self._committed else []
        blocks = {block.id: block for block in stored}
        blocks |= {block.id: block.copy() for block in self.changes.blocks.values() if block.order >= order}
        return sorted(blocks.values(), key=lambda block: block.order)

    def set_state_from(self, order: int, state: State) -> None:
        """Give every current block from `order` on a new state."""
        for block in self.blocks_from(order):
            if block.state == "current":
                block.state = state
                self.put(block)

    def offer_title(self, title: str, rank: Title) -> None:
        """A higher rank wins. At equal rank the first prompt is kept, but a later real title replaces an earlier."""
        current = self.session.title_rank
        if title.strip() and (rank > current or rank == current > Title.PROMPT):
            self.session.logged_title, self.session.title_rank = one_line(title, TITLE_CHARS), int(rank)

    def use(self, usage: Usage) -> None:
        """Record a request. A later report of the same request replaces the earlier."""
        self.changes.usage[usage.request] = usage
        self.session.model = usage.model or self.session.model
        self.session.context_tokens = usage.tokens.context or self.session.context_tokens

    def name_model(self, model: str) -> None:
        """For a log that names its model apart from its requests. The first one also stands for earlier requests."""
        if model and not self.session.model:
            self.changes.first_model = model
        self.session.model = model or self.session.model

    def link(self, key: str, block_id: str) -> None:
        self.changes.links.append(Link(key, self.session.id, block_id))

    def skip(self, skipped: Skipped) -> None:
        unknown = self.session.unknown_records
        if skipped.message:
            self.session.problem_count += 1
        else:
            kind = one_line(skipped.kind, 80) or "(no type)"
            kind = kind if kind in unknown or len(unknown) < UNKNOWN_KINDS else "(other kinds)"
            unknown[kind] = unknown.get(kind, 0) + 1
            skipped = skipped._replace(kind=kind)
        self.changes.skipped.append(skipped)

    def _current(self, block_id: str) -> Block | None:
        block = self.changes.blocks.get(block_id)
        if block or not self._committed or block_id in self._absent:
            return block
        if (block := self._committed.block(self.session.id, block_id)) is None:
            self._absent.add(block_id)
        return block

    def _revise(self, block: Block, old: Block) -> None:
        if self._clock:
            (position, time), fields = self._clock(), block.differences(old)
            # `copied` comes from comparing logs and not from a record, so it is never undone.
            fields = [name for name in fields if name != "copied"] if old.copied else fields
            if position != old.appeared:
                was = replace(Block("", old.type), **{name: getattr(old, name) for name in fields})
                block.revisions += (Revision(position, time or self.session.last_logged, fields, was),)

    def _count(self, block: Block, step: int) -> None:
        self.session.block_count += step
        if block.shown_state != "inherited":
            self.session.call_count += step * block.is_call
            self.session.plumbing_count += step * bool(block.plumbing)
            self.session.failure_count += step * block.is_failure


class BatchBuilder:
    """The drafts of one source between two commits."""

    def __init__(self, source: str, agent: str, suffix: str, committed: Committed | None, replay_events: int) -> None:
        self.drafts: dict[str, Draft] = {}
        self.memos: dict[str, str] = {}
        self.clock: Clock | None = None
        self._source, self._agent, self._suffix = source, agent, suffix
        self._committed, self._replay_events = committed, replay_events

    def draft(self, session_id: str, native_id: str) -> Draft:
        session_id += self._suffix
        if session_id not in self.drafts:
            session = (self._committed and self._committed.session(session_id)) or Session(
                id=session_id, native_id=native_id, agent=self._agent, source=self._source, epoch=new_epoch()
            )
            self.drafts[session_id] = Draft(session, self._committed, self._replay_events, self.clock)
        return self.drafts[session_id]

    def recall(self, key: str) -> str | None:
        """Memos hold what an adapter must look up much later, so that its state stays small."""
        return self.memos.get(key) or (self._committed.memo(self._source, key) if self._committed else None)

    def remember(self, key: str, value: str) -> None:
        self.memos[key] = value
