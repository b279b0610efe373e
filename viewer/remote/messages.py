"""The stream of changes from one machine, whatever carries it. docs/architecture.md describes it.

Fields may be added without a new `PROTOCOL`, as a receiver ignores those that it does not know.
"""

import os
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import quote, unquote_to_bytes

import msgspec
import zstandard
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    GetPydanticSchema,
    PlainSerializer,
    TypeAdapter,
    ValidationError,
)
from pydantic_core import core_schema

from viewer.follow.mirrors import is_safe_name, portable
from viewer.limits import MESSAGE_BYTES
from viewer.model.sessions import PATH_CHARS
from viewer.model.status import Presence

T = TypeVar("T")

PROTOCOL = 1
# A table's rows are compared in groups of this many rowids.
GROUP_ROWS = 64
_TIMES = datetime(1970, 1, 1, tzinfo=UTC), datetime(3000, 1, 1, tzinfo=UTC)
_PRESENCE_BYTES, _PATH_NAMES = 4096, 200


class BadMessage(Exception):
    """The other side sent what no honest one would. The text says what, and may quote it."""


def wire_path(path: str) -> str:
    """A file's name in messages. It is percent-encoded, since a path need not be UTF-8."""
    return quote(os.fsencode(portable(path)))


def plain_path(wire: str) -> str:
    return os.fsdecode(unquote_to_bytes(wire))


def _checked_path(wire: str) -> str:
    first, *names = (path := plain_path(wire)).split("/")
    if first or not 0 < len(names) <= _PATH_NAMES or not all(map(is_safe_name, names)) or wire_path(path) != wire:
        raise ValueError(f"{wire[:200]!r} is not a plain absolute path")
    return wire


def _checked_presence(value: object) -> Presence:
    presence = value if isinstance(value, Presence) else msgspec.convert(value, Presence)
    earliest, latest = _TIMES
    if not all(time.tzinfo and earliest <= time <= latest for time in (presence.since, presence.written) if time):
        raise ValueError("a time has no zone or is out of range")
    if len(msgspec.json.encode(presence)) > _PRESENCE_BYTES:
        raise ValueError("it is too long")
    return presence


WirePath = Annotated[str, Field(max_length=3 * PATH_CHARS), AfterValidator(_checked_path)]
Count = Annotated[int, Field(ge=0, lt=2**63)]
Integer = Annotated[int, Field(ge=-(2**63), lt=2**63)]
Checksum = Annotated[int, Field(ge=0, lt=2**32)]
Text = Annotated[str, Field(max_length=2 * PATH_CHARS)]
SqlName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,63}$")]
WirePresence = Annotated[
    Presence,
    GetPydanticSchema(lambda *_: core_schema.no_info_plain_validator_function(_checked_presence)),
    PlainSerializer(msgspec.to_builtins),
]


class Message(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True)


class Append(Message):
    """Bytes of a log, a side file or a scratchpad file. A new generation, from offset 0, is a rewrite."""

    type: Literal["append"] = "append"
    path: WirePath
    # Higher for each rewrite of the path.
    generation: Count
    offset: Count
    data: bytes
    # The CRC-32 of the generation's bytes up to the end of `data`.
    checksum: Checksum
    modified_ns: Count
    # The sender's note of the file's state, by which it later sees that nothing has changed. It is empty while more
    # bytes follow at once. A new generation replaces the old only when it has a stamp, so no half file is ever read.
    stamp: Text


class Delete(Message):
    """A file or a database is gone, or is no longer a log."""

    type: Literal["delete"] = "delete"
    path: WirePath
    generation: Count


class Rows(Message):
    """New, changed and deleted rows in one group of a database's table. They take effect at the next `Snapshot`."""

    type: Literal["rows"] = "rows"
    path: WirePath
    # Differs when the database has been replaced.
    generation: Count
    table: SqlName
    columns: Annotated[list[SqlName], Field(min_length=1, max_length=500)]
    # The rows' rowid in the copy, divided by `GROUP_ROWS` and rounded down.
    group: Annotated[int, Field(ge=-(2**63) // GROUP_ROWS, lt=2**63 // GROUP_ROWS)]
    # The rowids that the group has now. Any other has been deleted.
    present: Annotated[list[Integer], Field(max_length=GROUP_ROWS)]
    # By rowid: the values of new and changed rows.
    rows: dict[Integer, list[Integer | float | str | bytes | None]]
    # Of the whole group. None if more of the group follows.
    checksum: Checksum | None


class Snapshot(Message):
    """The rows that were sent before it now equal the database as it was at one moment."""

    type: Literal["snapshot"] = "snapshot"
    path: WirePath
    generation: Count
    # The tables that may be read, each with its columns.
    tables: dict[SqlName, Annotated[list[SqlName], Field(min_length=1, max_length=500)]]
    modified_ns: Count
    stamp: Text


class Status(Message):
    """What only the machine itself can know. It replaces the one before, and its times are by the machine's clock."""

    type: Literal["status"] = "status"
    # By session id.
    presence: Annotated[dict[Text, WirePresence], Field(max_length=10_000)] = {}
    # Files that look like logs and are not sent, each with the reason.
    unread: Annotated[dict[Text, Text], Field(max_length=1_000)] = {}
    # Whether older logs are still to come.
    behind: bool = True


FileChange = Append | Delete | Rows | Snapshot
Change = Annotated[FileChange | Status, Field(discriminator="type")]
CHANGES: TypeAdapter[Change] = TypeAdapter(Change)


def encode(message: Message) -> bytes:
    """MessagePack, compressed with Zstandard."""
    return zstandard.ZstdCompressor(level=3, write_checksum=True).compress(msgspec.msgpack.encode(message.model_dump()))


def decode(data: bytes, kinds: TypeAdapter[T]) -> T:
    """Raises `BadMessage` unless the bytes are one of these kinds of message."""
    try:
        if not 0 <= zstandard.frame_content_size(data) <= MESSAGE_BYTES:
            raise too_large()
        fields: Any = msgspec.msgpack.decode(zstandard.ZstdDecompressor().decompress(data))
        return kinds.validate_python(fields)
    except ValidationError as errors:
        error = errors.errors()[0]
        place, cause = ".".join(map(str, error["loc"])), error["msg"].removeprefix("Value error, ")
        raise BadMessage(f"an invalid message ({place[:100]}: {cause[:300]})") from None
    except (zstandard.ZstdError, msgspec.DecodeError, ValueError, TypeError, OverflowError, RecursionError):
        raise BadMessage("a garbled message") from None


def too_large() -> BadMessage:
    return BadMessage(f"a message over the limit of {MESSAGE_BYTES // 2**20} MB")
