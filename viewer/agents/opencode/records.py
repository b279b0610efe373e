"""The records of a session, which are the same for the database and for the older JSON files.

The first describes the session. Each of the others is a message with its parts.
"""

import codecs
import zlib
from collections.abc import Callable, Iterable

from pydantic_core import from_json, to_json

from viewer.agents.container import Version
from viewer.agents.records import Json, text
from viewer.limits import LINE_BYTES

SESSION_KEY = ""
# A guess for scheduling, as sizes are not known without reading.
PIECE_BYTES = 2_000
# Two writes in one millisecond leave the same time, so the latest messages are compared by content.
_LATEST_MESSAGES = 2


def session_record(fields: Json) -> bytes:
    return to_json({"session": {name: value for name, value in fields.items() if value}})


def revert_of(revert: Json) -> Json:
    """Where `/undo` has gone back to, without the diff that is stored beside that."""
    return {name: revert[name] for name in ("messageID", "partID") if text(revert.get(name))}


def message_record(message_id: str, message: bytes, parts: Iterable[tuple[str, bytes]]) -> bytes:
    listed = b",".join(b'{"id":%b,"part":%b}' % (to_json(part_id), _value(part)) for part_id, part in parts)
    return b'{"id":%b,"message":%b,"parts":[%b]}' % (to_json(message_id), _value(message), listed)


def versions_of(messages: list[tuple[str, int, object]], fetch: Callable[[str], bytes]) -> list[Version]:
    """`messages` has each one's id, its number of parts, and the times at which it and its parts were written."""
    versions = [Version(SESSION_KEY, 1, zlib.crc32(fetch(SESSION_KEY)))]
    for number, (key, parts, written) in enumerate(messages):
        is_latest = number >= len(messages) - _LATEST_MESSAGES
        versions.append(Version(key, parts + 1, zlib.crc32(fetch(key)) if is_latest else checksum(written)))
    return versions


def checksum(value: object) -> int:
    return zlib.crc32(ascii(value).encode())


def _value(data: bytes) -> bytes:
    """What is not valid JSON becomes a string, so that it does not spoil the rest of its record."""
    if len(data) > LINE_BYTES:
        return b"null"
    data = data.removeprefix(codecs.BOM_UTF8).strip()
    try:
        from_json(data)
    except ValueError:
        return to_json(data.decode(errors="replace"))
    return data
