"""A block's complete content in the forms that are served. Concurrent requests share one copy of what is large."""

import base64
import json
from collections.abc import Callable
from typing import NamedTuple

from viewer.agents.records import Json
from viewer.model.blocks import Block, Place
from viewer.model.calls import whole_words
from viewer.sources.raw_records import RawRecords

_ENCODER = json.JSONEncoder(indent=2, ensure_ascii=False)


class IndentedRecord(NamedTuple):
    place: Place
    text: str
    omitted_chars: int


def plain_text(records: RawRecords, block: Block, mask: Callable[[str], str] | None, mask_version: str = "") -> bytes:
    """The block's call, text, diffs and complete output, as UTF-8."""
    records.restore(block)
    call = f"{block.tool} {block.target}" if block.type == "tool_call" else None
    diffs = [diff.text for diff in block.diffs or []]
    parts = tuple(filter(None, [call, block.text, *diffs, block.output, block.later_output]))

    def join() -> bytes:
        text = "\n".join(parts)
        return (mask(text) if mask else text).encode()

    return records.shared(block, ("text", mask, mask_version, parts), join, sum(map(len, parts)))


def decoded_image(records: RawRecords, block: Block, number: int) -> tuple[str, bytes]:
    """An image's media type and bytes. Raises `IndexError` or `ValueError` if the log holds no such image."""
    media_type, encoded = records.result(block).images[number]
    return media_type, records.shared(block, ("image", encoded), lambda: base64.b64decode(encoded), len(encoded))


def indented_records(records: RawRecords, block: Block, max_chars: int) -> list[IndentedRecord]:
    """The block's records as indented JSON, each cut to `max_chars`."""

    def indent() -> list[IndentedRecord]:
        return [_indented(place, record, max_chars) for place, record in records.records(block)]

    return records.shared(block, ("indented", block.id, block.records, max_chars), indent)


def _indented(place: Place, record: Json, max_chars: int) -> IndentedRecord:
    kept, length = [], 0
    for piece in _ENCODER.iterencode(record):
        if length <= max_chars:
            kept.append(piece[: max_chars + 1 - length])
        length += len(piece)
    text = whole_words("".join(kept), max_chars)
    return IndentedRecord(place, text, length - len(text))
