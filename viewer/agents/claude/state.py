"""What the Claude Code adapter carries from one batch to the next."""

from datetime import datetime

from viewer.agents.adapter import BaseState


class State(BaseState):
    # Summaries by the id of their last record. Most describe another file, whose records never come.
    summaries: dict[str, str] = {}
    # For the latest turns, by shortened record id: the order of the turn's first block.
    recent: dict[str, int] = {}
    gap: str | None = None
    compacted_at: datetime | None = None
    # In a fork: the order up to which the history is known to be a copy, and whether it still is one.
    copied_to: int = 0
    copying: bool = False
    replied: bool = False
    command: str = ""
    first_time: datetime | None = None
