"""Reading a file from where we stopped, and noticing when what we read is no longer there."""

import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple, cast

import zstandard

from viewer.follow.files import Stamp
from viewer.limits import LINE_BYTES

READ_ERRORS = (OSError, zstandard.ZstdError)
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_SAMPLE_BYTES = 1024
_CHUNK_BYTES = 1024 * 1024


class Position(NamedTuple):
    """How far a file has been read, with checksums of all those bytes and of the last few."""

    offset: int = 0
    line: int = 1
    checksum: int = 0
    end_bytes: int = 0
    end_checksum: int = 0
    inside_long_line: bool = False


class Line(NamedTuple):
    data: bytes
    offset: int
    number: int
    too_long: bool = False


class Tail:
    """An open log. Offsets in a compressed file count the bytes that it unpacks to."""

    def __init__(self, file: BinaryIO) -> None:
        self.stamp = Stamp.of(os.fstat(file.fileno()))
        self.compressed = file.read(4) == _ZSTD_MAGIC
        self.position = Position()
        # The size of a last line that `lines` gave out and the caller could not use yet.
        self.waiting_bytes = 0
        self._file = file
        self._stream = self._from_start()

    def resume(self, position: Position, *, thorough: bool) -> bool:
        """Go to `position` if the bytes before it are still the ones that were read there."""
        if thorough or self.compressed:
            intact = self._checksum(position.offset) == position.checksum
        else:
            self._stream.seek(position.offset - position.end_bytes)
            intact = self._checksum(position.end_bytes) == position.end_checksum
        if intact:
            self.position = position
        return intact

    def lines(self) -> Iterator[Line]:
        """The last line may lack its newline. The caller passes what it used of each to `advance`."""
        while data := self._stream.readline(self._readable()):
            if self.position.inside_long_line:
                self.advance(data, inside_long_line=not data.endswith(b"\n"))
            elif len(data) > LINE_BYTES:
                line = Line(b"", self.position.offset, self.position.line, too_long=True)
                self.advance(data, inside_long_line=not data.endswith(b"\n"))
                yield line
            else:
                start = self.position.offset
                yield Line(data, start, self.position.line)
                if not data.endswith(b"\n"):
                    self.waiting_bytes = len(data[self.position.offset - start :].strip())
                    return

    def advance(self, data: bytes, *, inside_long_line: bool = False) -> None:
        if data:
            old, end = self.position, data[-_SAMPLE_BYTES:]
            self.position = Position(
                old.offset + len(data),
                old.line + data.endswith(b"\n"),
                zlib.crc32(data, old.checksum),
                len(end),
                zlib.crc32(end),
                inside_long_line,
            )

    def seek(self, offset: int, line: int = 1) -> None:
        """Move with no check, to look at records whose places are known."""
        self._stream = self._from_start()
        if self.compressed:
            self._checksum(offset)
        else:
            self._stream.seek(offset)
        self.position = Position(offset, line)

    def read(self, length: int) -> bytes:
        return self._stream.read(length)

    @property
    def share_read(self) -> float:
        return min(1.0, self._file.tell() / max(1, self.stamp.size))

    def _readable(self) -> int:
        # Stop at the size in the stamp, so that the stamp describes exactly what was read.
        left = LINE_BYTES + 1 if self.compressed else self.stamp.size - self.position.offset
        return max(0, min(LINE_BYTES + 1, left))

    def _from_start(self) -> BinaryIO:
        self._file.seek(0)
        if not self.compressed:
            return self._file
        unpacked = zstandard.ZstdDecompressor().stream_reader(self._file, read_across_frames=True, closefd=False)
        return io.BufferedReader(cast(io.RawIOBase, unpacked))

    def _checksum(self, length: int) -> int | None:
        checksum = 0
        while length:
            chunk = self._stream.read(min(length, _CHUNK_BYTES))
            if not chunk:
                return None
            checksum, length = zlib.crc32(chunk, checksum), length - len(chunk)
        return checksum


@contextmanager
def open_tail(path: str) -> Iterator[Tail]:
    with open(path, "rb", opener=open_plain) as file:
        yield Tail(file)


def open_plain(path: str, flags: int) -> int:
    """An opener that neither follows a link nor waits on a pipe put in a file's place."""
    return os.open(path, flags | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0), 0o666)
