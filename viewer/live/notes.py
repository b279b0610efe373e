"""An agent's working notes, as its own log shows them: its plan, its memory files, and what compactions took."""

from datetime import datetime
from typing import Any, NamedTuple

from viewer.model.blocks import Block
from viewer.model.sessions import Session
from viewer.store.store import Store

LISTED_NOTES = 50
CHART_POINTS = 120


class Notes(NamedTuple):
    plan: Block | None
    # Newest first, with how many there are in all.
    memories: list[Block]
    memory_count: int
    gaps: list[Block]
    gap_count: int
    # Tokens in the context, by position in the log.
    context: list[tuple[int, int]]

    @property
    def prose(self) -> str | None:
        """A plan that was put to the user as text. It has no steps, so its progress is not known."""
        return self.plan.text if self.plan and self.plan.type == "question" else None

    @property
    def outdated(self) -> bool:
        """Whether the last size is from before a compaction that nothing has measured."""
        return bool(self.context and self.gaps and self.gaps[0].appeared > self.context[-1][0])

    def public(self) -> dict[str, Any]:
        steps = self.plan and self.plan.public()["plan"]
        if self.plan and self.prose:
            steps = [{"text": self.prose, "status": "approved" if self.plan.outcome == "ok" else "proposed"}]
        return {
            "plan": steps,
            "memories": [block.public() for block in self.memories],
            "compactions": [block.public() for block in self.gaps],
            "context": [tokens for _, tokens in self.context],
        }


def notes_of(store: Store, session: Session, until: Block | None = None, at: datetime | None = None) -> Notes:
    """Now or, given a time and the last block by then, at that point."""
    end = until.order if until else 0 if at else session.last_order
    plans, memories, gaps = (
        store.blocks.notes(session.id, kind, end, most)
        for kind, most in (("plan", 1), ("memory", LISTED_NOTES), ("gap", LISTED_NOTES))
    )
    context = store.usage.context(session.id, CHART_POINTS, [gap.appeared for gap in gaps], at)
    # No request follows the last compactions, so only they can tell the size.
    last = context[-1][0] if context else 0
    context += [
        (block.appeared, block.gap.tokens_after)
        for block in reversed(gaps)
        if block.appeared > last and block.gap and block.gap.tokens_after
    ]
    memory_count, gap_count = (store.blocks.count_notes(session.id, kind, end) for kind in ("memory", "gap"))
    return Notes(next(iter(plans), None), memories, memory_count, gaps, gap_count, context)
