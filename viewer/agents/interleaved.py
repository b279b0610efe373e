"""Sources whose files grow at the same time and mix the records of many sessions."""

from datetime import datetime
from typing import TypeVar

from viewer.agents.adapter import Adapter, BaseState
from viewer.agents.draft import Draft
from viewer.model.blocks import Block
from viewer.model.ids import session_id
from viewer.model.sessions import Skipped

# An order is a time in milliseconds and a slot. It stays below 2**53, so that JavaScript compares it exactly.
_SLOTS = 1_000
_SLOTS_PER_RANK = 150
_LAST_MS = 9 * 10**12
_MAX_PENDING = 1_000


class InterleavedState(BaseState):
    # By file: the session of its latest record, and bad lines that came before any record.
    latest: dict[int, str] = {}
    pending: dict[int, list[Skipped]] = {}


S = TypeVar("S", bound=InterleavedState)


class Interleaved(Adapter[S]):
    """The files may be read in any order, so the result must not depend on it: blocks are placed by time."""

    interleaved = True

    def home(self) -> Draft | None:
        return None

    def id_for(self, native: str) -> str:
        return session_id(self.claim.native_id, native, shared=True)

    def session_for(self, native: str) -> Draft:
        return self.batch.draft(self.id_for(native), native)

    def unique(self, native: str) -> str:
        """Add a counter to an id that was derived from a row's content, so that two equal rows stay two blocks."""
        seen = int(self.batch.recall(f"seen {native}") or 0)
        self.batch.remember(f"seen {native}", str(seen + 1))
        return f"{native}-{seen + 1}" if seen else native

    def enter(self, native: str) -> None:
        """Select the session that the current record belongs to."""
        self.draft, self.state.latest[self.place.file] = self.session_for(native), native
        for skipped in self.state.pending.pop(self.place.file, []):
            self.draft.skip(skipped)

    def skip(self, skipped: Skipped) -> None:
        """A line that names no session is shown with the record before it."""
        named = skipped._replace(message=skipped.message and f"{self.file}: {skipped.message}")
        if (native := self.state.latest.get(self.place.file)) is not None:
            self.session_for(native).skip(named)
        elif len(pending := self.state.pending.setdefault(self.place.file, [])) < _MAX_PENDING:
            pending.append(named)

    def place_by_time(self, block: Block, time: datetime, rank: int = 0) -> Block:
        """Within one millisecond, a lower rank comes first, and then the order of reading."""
        key = f"slot {self.draft.session.id}"
        start = min(round(time.timestamp() * 1_000_000) // 1_000, _LAST_MS) * _SLOTS + rank * _SLOTS_PER_RANK
        order = int(self.batch.recall(f"{key} {start}") or start)
        while order != start and self.batch.recall(f"{key} {order}"):
            order += 1
        self.batch.remember(f"{key} {order}", str(order + 1))
        self.batch.remember(f"{key} {start}", str(order + 1))
        block.order = order
        return block
