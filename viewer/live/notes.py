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

    def public(self) -> dict[str, Any]:
        return {
            "plan": self.plan and self.plan.public()["plan"],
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
    memory_count, gap_count = (store.blocks.count_notes(session.id, kind, end) for kind in ("memory", "gap"))
    return Notes(next(iter(plans), None), memories, memory_count, gaps, gap_count, context)
