"""Finding where the history that a log copied or continues ends, and its own records begin."""

from datetime import datetime, timedelta

from msgspec import Struct

from viewer.agents.records import Json, integer, mapping, text
from viewer.model.blocks import Block
from viewer.model.ids import UUID

# Copied history is written all at once. If nothing else marks its end, a pause of this length does.
_PAUSE = timedelta(milliseconds=500)


class History(Struct):
    file: int = 0
    forked: bool = False
    copying: bool = False
    settled: bool = False
    own_from_ordinal: int | None = None
    created_ms: int | None = None
    by_turn_ids: bool = False
    turn: str = ""
    last_time: datetime | None = None
    # A record's position in the source, minus its ordinal.
    shift: int | None = None

    def begin(self, header: Json) -> None:
        self.forked = bool(header.get("forked_from_id"))
        self.own_from_ordinal = integer(header.get("subagent_history_start_ordinal"))
        self.created_ms = _created_ms(text(header.get("id")))

    def another_header(self) -> None:
        """A fork's second line is its parent's header."""
        self.forked, self.copying, self.last_time = True, not self.settled, None

    def follow(self, record: Json, time: datetime | None, position: int) -> None:
        ordinal, payload = integer(record.get("ordinal")), mapping(record.get("payload"))
        starts_turn = record.get("type") == "turn_context" or payload.get("type") in ("task_started", "turn_started")
        self.turn = text(payload.get("turn_id")) if starts_turn else self.turn
        self.shift = self.shift if ordinal is None else position - ordinal
        if self.forked and not self.settled:
            self._detect_copying(ordinal, _created_ms(self.turn) if starts_turn else None, time)
        self.last_time = time

    def is_past(self, base: Json, block: Block) -> bool:
        """Whether the block comes after the point from which the next file continues the thread."""
        ordinal, offset = integer(base.get("end_ordinal_exclusive")), integer(base.get("end_byte_offset"))
        place = block.records[0]
        if place.file != self.file:
            return False
        if ordinal is not None and self.shift is not None:
            return block.appeared >= ordinal + self.shift
        return offset is not None and place.offset >= offset

    def _detect_copying(self, ordinal: int | None, turn_ms: int | None, time: datetime | None) -> None:
        if self.own_from_ordinal is not None and ordinal is not None:
            self.copying = ordinal < self.own_from_ordinal
        elif turn_ms and self.created_ms:
            # A copied turn gets a new time but keeps its id, which says when it was made.
            self.copying, self.by_turn_ids = turn_ms < self.created_ms, True
        elif self.copying and not self.by_turn_ids and time and self.last_time:
            self.copying = time - self.last_time < _PAUSE
        else:
            return
        self.settled = not self.copying


def _created_ms(uuid: str) -> int | None:
    """A version 7 UUID starts with its time in milliseconds."""
    return int(uuid[:8] + uuid[9:13], 16) if UUID.fullmatch(uuid) and uuid[14] == "7" else None
