"""Messages in a stream of bytes: each follows its length."""

import struct
from typing import IO, TypeVar

from pydantic import TypeAdapter

from viewer.limits import MESSAGE_BYTES
from viewer.remote.messages import Message, decode, encode, too_large

T = TypeVar("T")

_LENGTH = struct.Struct(">I")


def write_message(stream: IO[bytes], message: Message) -> None:
    data = encode(message)
    stream.write(_LENGTH.pack(len(data)) + data)
    stream.flush()


def read_message(stream: IO[bytes], kinds: TypeAdapter[T]) -> T | None:
    """None at the end, even if that comes inside a message. Raises `BadMessage`."""
    if len(header := stream.read(_LENGTH.size)) < _LENGTH.size:
        return None
    if (length := _LENGTH.unpack(header)[0]) > MESSAGE_BYTES:
        raise too_large()
    return decode(data, kinds) if len(data := stream.read(length)) == length else None
