"""A session and its sub-agents as they were when a given block appeared."""

import math
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from viewer.agents.registry import ADAPTERS
from viewer.hits.evaluate import Evaluator
from viewer.model.blocks import Block, Revision
from viewer.model.calls import Call, call_of
from viewer.model.hits import Hit
from viewer.model.sessions import OpenCalls, Session
from viewer.store.store import Store
from viewer.store.user_data import Dismissal


class Cutoff(NamedTuple):
    """The end of the part of a log that counts: a record's position or, if `position` is None, a time."""

    order: int
    position: int | None
    time: float

    def excludes(self, revision: Revision) -> bool:
        if self.position is None:
            return _seconds(revision.time) > self.time
        return revision.position > self.position


class SessionAt:
    """A view of one session up to a cutoff. It has the store's queries, and reverts later changes to blocks."""

    def __init__(self, store: Store, session: Session, cutoff: Cutoff) -> None:
        self.cutoff, self._store, self._session, self._id = cutoff, store, session, session.id

    @property
    def changes_later(self) -> bool:
        return self.cutoff.order < self._session.last_order or bool(self._revised)

    def revert(self, block: Block) -> Block:
        later = [revision for revision in reversed(block.revisions) if self.cutoff.excludes(revision)]
        return block.without(later) if later else block

    @property
    def revised_orders(self) -> list[int]:
        """Of the blocks that changed after the cutoff."""
        return list(self._revised)

    def before(self, order: int | None, limit: int) -> list[Block]:
        end = min(order or self.cutoff.order + 1, self.cutoff.order + 1)
        return [self.revert(block) for block in self._store.blocks.before(self._id, end, limit)]

    def after(self, order: int, limit: int) -> list[Block]:
        blocks = self._store.blocks.after(self._id, order, limit)
        return [self.revert(block) for block in blocks if block.order <= self.cutoff.order]

    def notes(self, note: str) -> list[Block]:
        """The blocks that are working notes of this kind, newest first."""
        blocks = {block.order: block for block in self._store.blocks.notes(self._id, note, self.cutoff.order, -1)}
        blocks |= self._revised
        return [blocks[order] for order in sorted(blocks, reverse=True) if blocks[order].note == note]

    def calls(self, limit: int = -1, start: float = 0, *, arguments: bool = False) -> list[Call]:
        """The last `limit` calls at or after the time `start`, oldest first."""
        most = limit + len(self._revised) if limit >= 0 else limit
        stored = self._store.calls.up_to(self._id, self.cutoff.order, start, most, arguments=arguments)
        calls = [call for call in stored if call.order not in self._revised]
        calls += [call for call in self._revised_calls if call.at >= start]
        return sorted(calls, key=lambda call: (call.at, call.order))[-limit if limit > 0 else 0 :]

    def shown_calls(self, limit: int) -> list[Call]:
        """The last `limit` calls that are not plumbing, oldest first."""
        return [call for call in self.calls(limit + self._session.plumbing_count) if not call.plumbing][-limit:]

    @property
    def open_calls(self) -> OpenCalls:
        """The calls since the last prompt count as running, unless the log ends at the cutoff."""
        if not self.changes_later:
            return self._session.open_calls
        prompts = self._store.blocks.before(self._id, self.cutoff.order + 1, 1, "prompts")
        return OpenCalls(prompts[0].order if prompts else 0, "running")

    def session(self) -> Session:
        """The session with its counts and latest action as of the cutoff. Other fields have their current values."""
        store, revised = self._store, self._revised
        calls, plumbing, failures = store.outline.tally(self._id, self.cutoff.order, list(revised))
        counted = [block for block in revised.values() if block.shown_state != "inherited"]
        last = next(iter(self.calls(1)), None)
        context = store.usage.context(self._id, 1, [], self.cutoff.position, self.cutoff.time)
        return replace(
            self._session,
            block_count=store.blocks.count_before(self._id, self.cutoff.order + 1),
            call_count=calls + sum(block.is_call for block in counted),
            plumbing_count=plumbing + sum(bool(block.plumbing) for block in counted),
            failure_count=failures + sum(block.is_failure for block in counted),
            action=f"{last.tool} {last.summary}" if last and last.outcome == "unfinished" else None,
            context_tokens=context[-1][1] if context else None,
        )

    def first_change_time(self) -> float:
        """The time of the earliest call that was added or changed after the cutoff. Earlier hits are still valid."""
        calls = self._store.calls
        times = [call.at for call in self._revised_calls]
        return min([*times, calls.earliest(self._id, self.cutoff.order, list(self._revised))])

    @cached_property
    def _revised(self) -> dict[int, Block]:
        orders = self._store.outline.revised(self._id, *self.cutoff)
        blocks = (self._store.blocks.at_order(self._id, order) for order in orders)
        return {block.order: self.revert(block) for block in blocks if block}

    @cached_property
    def _revised_calls(self) -> list[Call]:
        time_before, cwd = self._store.calls.time_before, self._session.logged_cwd
        return [
            call_of(self._id, block, _seconds(block.time) or time_before(self._id, block.order), cwd)
            for block in self._revised.values()
            if block.is_call and block.shown_state != "inherited"
        ]


class Moment:
    """The point at which a block appeared. `of` gives the view of any session at that point."""

    def __init__(self, store: Store, session: Session, block: Block) -> None:
        self.session, self.block, self._store = session, block, store
        self._at = store.outline.time_by(session.id, block.order)
        self._views: dict[str, SessionAt] = {}

    @property
    def time(self) -> datetime | None:
        return datetime.fromtimestamp(self._at, UTC) if self._at else self.session.started

    def of(self, session: Session) -> SessionAt:
        if session.id not in self._views:
            # Positions are comparable only within one sequential log. Other sessions are cut off by time.
            one_log = session.source == self.session.source and not ADAPTERS[session.agent].interleaved
            position, time = self.block.appeared if one_log else None, _seconds(self.time)
            order = self._store.outline.last_order(session.id, position, time)
            if session.id == self.session.id and position is None:
                order = self.block.order
            self._views[session.id] = SessionAt(self._store, session, Cutoff(order, position, time))
        return self._views[session.id]

    def neighbours(self) -> tuple[Block | None, Block | None]:
        """The blocks of the previous and the next moment. All blocks of one record belong to the same moment."""
        store, session, cutoff = self._store, self.session.id, self.of(self.session).cutoff
        order = (
            self.block.order - 1
            if cutoff.position is None
            else store.outline.last_order(session, cutoff.position - 1, 0)
        )
        earlier, later = store.blocks.before(session, order + 1, 1), store.blocks.after(session, cutoff.order, 1)
        return next(iter(earlier), None), next(iter(later), None)

    def hits(self, evaluator: Evaluator) -> list[Hit]:
        """The hits of the session and its sub-agents, oldest call first.

        Stored hits are used up to the first call that changed later. From there on, the rules are run again.
        """
        store, shown = self._store, self._store.sessions.with_descendants(self.session.id)
        family = store.sessions.family(self.session.id)
        views = [self.of(one) for one in store.sessions.several(family)]
        start = min(view.first_change_time() for view in views)
        hits = store.hits.before(shown, start)
        if start == math.inf:
            return hits
        matcher = evaluator.matcher_at(store, family, start)
        calls = [call for view in views for call in view.calls(start=start, arguments=True)]
        for call in sorted(calls, key=lambda call: (call.at, call.session, call.order)):
            for hit in (match.hit() for match in matcher.hits(call) if call.session in shown):
                dismissed = store.hits.is_dismissed(Dismissal(hit.session, hit.block, hit.rule))
                hits.append(replace(hit, dismissed=dismissed))
            matcher.remember(call)
        return hits


def _seconds(time: datetime | None) -> float:
    return time.timestamp() if time else 0
