"""Comparing a file with what the other side has, and making the next message for it."""

import errno
import os
import stat
import time
import zlib
from typing import BinaryIO, NamedTuple

from viewer.follow.files import Stamp
from viewer.follow.tail import checksum_of, open_plain
from viewer.remote.inventory import Held
from viewer.remote.messages import Append, wire_path
from viewer.sources.line_reader import VERIFIED_BYTES

# A live line waits for at most this much of an older log.
CHUNK_BYTES = 256 * 1024
_SAMPLE_BYTES = 1024


class _LastRead(NamedTuple):
    stamp: Stamp
    # The last bytes that were sent.
    sample_bytes: int
    sample_checksum: int


class FileChanges:
    def __init__(self) -> None:
        self._last: dict[str, _LastRead] = {}

    def next(self, path: str, held: Held | None) -> Append | None:
        """None if the other side has the file as it is. Raises `OSError` if it cannot be read."""
        with open(path, "rb", opener=open_plain) as file:
            if not stat.S_ISREG((status := os.fstat(file.fileno())).st_mode):
                raise OSError(errno.EINVAL, "it is not a regular file")
            stamp = Stamp.of(status)
            if held is None or not self._starts_with(file, stamp, self._last.get(path), held):
                # The clock keeps it rising even if the path was deleted in between.
                held = Held(generation=max(time.time_ns() // 1000, held.generation + 1 if held else 0))
            elif (held.size, held.stamp) == (stamp.size, stamp_text(stamp)):
                return None
            file.seek(held.size)
            data = file.read(min(CHUNK_BYTES, stamp.size - held.size))
        if sample := data[-_SAMPLE_BYTES:]:
            self._last[path] = _LastRead(stamp, len(sample), zlib.crc32(sample))
        return Append(
            path=wire_path(path),
            generation=held.generation,
            offset=held.size,
            data=data,
            checksum=zlib.crc32(data, held.checksum),
            modified_ns=modified_ns_of(stamp),
            stamp=stamp_text(stamp) if held.size + len(data) == stamp.size else "",
        )

    def forget(self, path: str) -> None:
        self._last.pop(path, None)

    def _starts_with(self, file: BinaryIO, stamp: Stamp, last: _LastRead | None, held: Held) -> bool:
        """As in the line reader, only the end of what was sent is compared when a large file has grown."""
        if stamp.size < held.size:
            return False
        if last and held.size > VERIFIED_BYTES and (stamp == last.stamp or stamp.may_extend(last.stamp)):
            file.seek(held.size - last.sample_bytes)
            return checksum_of(file, last.sample_bytes) == last.sample_checksum
        return checksum_of(file, held.size) == held.checksum


def stamp_text(stamp: Stamp) -> str:
    return " ".join(map(str, stamp))


def modified_ns_of(stamp: Stamp) -> int:
    return min(max(0, stamp.modified_ns), 2**63 - 1)
