"""A message with its parts, as one record holds it."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from viewer.agents.records import Json, count, embedded, integer, mapping, mappings, text
from viewer.model.blocks import Block
from viewer.model.sessions import Tokens

# Each message has this many orders and positions, so that a part which comes late can still take its place.
SLOTS = 2**20
# The slots that come before the parts' and after them. A part has two, for its start and its end.
REWIND_SLOT, UNDO_SLOT, MESSAGE_SLOT, _FIRST_PART_SLOT, END_SLOT = 1, 2, 3, 4, SLOTS - 1

_EPOCH = datetime.fromtimestamp(0, UTC)
_YEAR_9999_MS = 253_370_764_800_000


class Part(NamedTuple):
    id: str
    slot: int
    data: Json

    @property
    def type(self) -> str:
        return text(self.data.get("type"))


class Message(NamedTuple):
    id: str
    data: Json
    parts: list[Part]

    @classmethod
    def of(cls, record: Json) -> "Message":
        slots = range(_FIRST_PART_SLOT, END_SLOT - 1, 2)
        listed = zip(slots, mappings(record.get("parts")), strict=False)
        parts = [Part(text(one.get("id")), slot, embedded(one.get("part"))) for slot, one in listed]
        return cls(text(record.get("id")), embedded(record.get("message")), parts)

    @property
    def tokens(self) -> Tokens:
        """Older versions put several requests in a message, and leave it with only the last one's tokens."""
        steps = [part.data for part in self.parts if part.type == "step-finish"]
        total = Tokens()
        for holder in steps if steps[1:] else [self.data]:
            tokens = mapping(holder.get("tokens"))
            cache, output = mapping(tokens.get("cache")), count(tokens.get("output")) + count(tokens.get("reasoning"))
            total = total.plus(
                Tokens(count(tokens.get("input")), output, *map(count, map(cache.get, ("read", "write"))))
            )
        return total


def time_of(holder: Json, name: str) -> datetime | None:
    return from_milliseconds(mapping(holder.get("time")).get(name))


def from_milliseconds(value: object) -> datetime | None:
    milliseconds = integer(value) or 0
    return _EPOCH + timedelta(milliseconds=milliseconds) if 0 < milliseconds < _YEAR_9999_MS else None


def excerpt(block: Block, document: Json) -> list[Json]:
    """The part that a block was made from, or else its message and all that message's parts."""
    message = Message.of(document)
    parts = [part for part in message.parts if part.slot == block.order % SLOTS] or message.parts
    listed = [{"id": part.id, "part": part.data} for part in parts]
    is_whole = block.order % SLOTS in (REWIND_SLOT, UNDO_SLOT, MESSAGE_SLOT, END_SLOT)
    return [{"id": message.id, "message": message.data}, *listed] if is_whole else listed
