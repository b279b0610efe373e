"""Reading a file from a saved position, and detecting that the bytes before it have changed."""

import errno
import io
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple, cast

import zstandard

from viewer.errors import InputError
from viewer.follow.files import Stamp
from viewer.limits import LINE_BYTES

READ_ERRORS = (OSError, zstandard.ZstdError)
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_NEWLINE = ord("\n")
_SAMPLE_BYTES = 1024
_BUFFER_BYTES = 64 * 1024
CHUNK_BYTES = 1024 * 1024


class OutOfFiles(InputError):
    """The process has no free file descriptor. Unlike `READ_ERRORS` this is not the file's fault, so try it again."""


class Position(NamedTuple):
    """How far a file has been read, with checksums of all those bytes and of the last few."""

    offset: int = 0
    line: int = 1
    checksum: int = 0
    end_bytes: int = 0
    end_checksum: int = 0
    inside_long_line: bool = False


class Overlong(NamedTuple):
    """A line that is longer than the limit and is skipped."""

    offset: int
    line: int


class Tail:
    """An open log. Offsets in a compressed file count decompressed bytes."""

    def __init__(self, file: BinaryIO) -> None:
        self.stamp = Stamp.of(os.fstat(file.fileno()))
        self.compressed = file.read(4) == _ZSTD_MAGIC
        self.offset, self.line = 0, 1
        self._position = Position()
        # The checksum of all that has been read, and the last bytes read since `_position` was updated.
        self._sum, self._last = 0, b""
        # The size of a last line that `lines` yielded and the caller could not use yet.
        self.waiting_bytes = 0
        self._file = file
        self._stream = self._from_start()

    @property
    def position(self) -> Position:
        if end := self._last[-_SAMPLE_BYTES:]:
            self._move(Position(self.offset, self.line, self._sum, len(end), zlib.crc32(end)))
        return self._position

    def resume(self, position: Position, *, verify_all: bool) -> bool:
        """Go to `position` if the bytes before it are still the ones that were read there."""
        if verify_all or self.compressed:
            intact = checksum_of(self._stream, position.offset) == position.checksum
        else:
            self._stream.seek(position.offset - position.end_bytes)
            intact = checksum_of(self._stream, position.end_bytes) == position.end_checksum
        if intact:
            self._move(position)
        return intact

    def lines(self) -> Iterator[bytes | Overlong]:
        """The last line may lack its newline. The caller passes what it used of each to `advance`."""
        # Stop at the size in the stamp, so that the stamp describes exactly what was read.
        size, readline = sys.maxsize if self.compressed else self.stamp.size, self._stream.readline
        inside = self.position.inside_long_line
        while size > self.offset and (data := readline(min(size - self.offset, LINE_BYTES + 1))):
            start = self.offset
            if inside or len(data) > LINE_BYTES:
                overlong, was_inside, inside = Overlong(start, self.line), inside, not data.endswith(b"\n")
                self.advance(data)
                self._move(self.position._replace(inside_long_line=inside))
                del data
                if not was_inside:
                    yield overlong
                continue
            yield data
            if data[-1] != _NEWLINE:
                self.waiting_bytes = len(data[self.offset - start :].strip())
                return

    def advance(self, data: bytes) -> None:
        if data:
            self.offset += len(data)
            self.line += data[-1] == _NEWLINE
            self._sum, self._last = zlib.crc32(data, self._sum), data

    def seek(self, offset: int) -> None:
        """Move without verifying a checksum, to read a record whose place is known."""
        self._stream = self._from_start()
        if self.compressed:
            checksum_of(self._stream, offset)
        else:
            self._stream.seek(offset)
        self._move(Position(offset))

    def read(self, length: int) -> bytes:
        return self._stream.read(length)

    def line_heads(self, width: int) -> Iterator[tuple[bytes, int]]:
        """The first `width` bytes and the length of each remaining line, without holding a long line in memory."""
        while head := self._stream.readline(width):
            chunk, length = head, len(head)
            while not chunk.endswith(b"\n") and (chunk := self._stream.readline(CHUNK_BYTES)):
                length += len(chunk)
            yield head, length

    @property
    def share_read(self) -> float:
        return min(1.0, self._file.tell() / max(1, self.stamp.size))

    def _move(self, position: Position) -> None:
        self.offset, self.line, self._sum = position[:3]
        self._position, self._last = position, b""

    def _from_start(self) -> BinaryIO:
        self._file.seek(0)
        if not self.compressed:
            return self._file
        decompressed = zstandard.ZstdDecompressor().stream_reader(self._file, read_across_frames=True, closefd=False)
        return io.BufferedReader(cast(io.RawIOBase, decompressed))


def checksum_of(stream: BinaryIO, length: int) -> int | None:
    """The CRC-32 of the next `length` bytes. None if there are fewer."""
    checksum = 0
    while length:
        chunk = stream.read(min(length, CHUNK_BYTES))
        if not chunk:
            return None
        checksum, length = zlib.crc32(chunk, checksum), length - len(chunk)
    return checksum


def cause_of(error: Exception) -> str:
    """The reason for one of the `READ_ERRORS`, without its number and path."""
    return getattr(error, "strerror", None) or str(error)


@contextmanager
def open_tail(path: str) -> Iterator[Tail]:
    with open(path, "rb", _BUFFER_BYTES, opener=_open_log) as file:
        yield Tail(file)


def _open_log(path: str, flags: int) -> int:
    try:
        return open_plain(path, flags)
    except OSError as error:
        if error.errno in (errno.EMFILE, errno.ENFILE):
            raise OutOfFiles("the system's limit on open files (ulimit -n) is reached") from None
        raise


def open_plain(path: str, flags: int) -> int:
    """An opener that neither follows a link nor waits on a pipe put in a file's place."""
    return os.open(path, flags | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0), 0o666)
