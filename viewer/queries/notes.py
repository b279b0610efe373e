"""An agent's working notes, as its own log shows them: its plan, its memory files, and its compactions."""

import math
from typing import NamedTuple

from viewer.model.blocks import Block, PlanStep
from viewer.model.sessions import Session
from viewer.queries.moment import SessionAt
from viewer.store.store import Store

LISTED_NOTES = 50
CHART_POINTS = 120


class Notes(NamedTuple):
    plan: Block | None
    # The newest of each kind, newest first, and the total number.
    memories: list[Block]
    memory_count: int
    gaps: list[Block]
    gap_count: int
    # Tokens in the context, by position in the log.
    context: list[tuple[int, int]]

    @property
    def plan_text(self) -> str | None:
        """A plan that was put to the user as text. It has no steps, so its progress is not known."""
        return self.plan.text if self.plan and self.plan.type == "question" else None

    @property
    def plan_steps(self) -> list[PlanStep] | None:
        """A plan in the form of text counts as one step."""
        if self.plan and self.plan_text:
            return [PlanStep(self.plan_text, "approved" if self.plan.outcome == "ok" else "proposed")]
        return self.plan.plan if self.plan else None

    @property
    def context_sizes(self) -> list[int]:
        return [tokens for _, tokens in self.context]

    @property
    def context_is_stale(self) -> bool:
        """Whether there has been a compaction since the last known size of the context."""
        return bool(self.context and self.gaps and self.gaps[0].appeared > self.context[-1][0])


def notes_of(store: Store, session: Session, past: SessionAt | None = None, listed: int = LISTED_NOTES) -> Notes:
    """The current notes or, with `past`, the notes at that cutoff."""

    def newest(kind: str, most: int) -> tuple[list[Block], int]:
        if past:
            return (blocks := past.notes(kind))[:most], len(blocks)
        blocks = store.blocks.notes(session.id, kind, session.last_order, most)
        # Plans can be as many as calls, and their number is not shown.
        is_cut = len(blocks) == most and kind != "plan"
        return blocks, store.blocks.count_notes(session.id, kind, session.last_order) if is_cut else len(blocks)

    plans, _ = newest("plan", 1)
    memories, memory_count = newest("memory", listed)
    gaps, gap_count = newest("gap", listed)
    position, time = (past.cutoff.position, past.cutoff.time) if past else (None, math.inf)
    context = store.usage.context(session.id, CHART_POINTS, [gap.appeared for gap in gaps], position, time)
    # A compaction with no request after it is the only source for the new size.
    last = context[-1][0] if context else 0
    context += [
        (block.appeared, block.gap.tokens_after)
        for block in reversed(gaps)
        if block.appeared > last and block.gap and block.gap.tokens_after
    ]
    return Notes(next(iter(plans), None), memories, memory_count, gaps, gap_count, context)
