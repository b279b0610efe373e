"""Logs that have one record on each line and grow at the end."""

import errno
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from viewer.agents.adapter import Rewritten
from viewer.agents.records import records_of
from viewer.follow.files import Stamp
from viewer.follow.tail import CHUNK_BYTES, Position, Tail, open_tail
from viewer.limits import LINE_BYTES
from viewer.model.blocks import Place
from viewer.sources.reader import Feed, FileCursor, Progress, Reader, ReadRequest, Truncated

# When a file larger than this grows, only the end of what was read is compared, so that an append stays cheap.
VERIFIED_BYTES = 256 * 1024


class TextReader(Reader):
    """What line logs and documents share: a place is a range of bytes in a file that may be compressed."""

    def raw(self, place: Place) -> Iterator[bytes]:
        with open_tail(self.path) as tail:
            tail.seek(place.offset)
            left = place.length
            while left and (chunk := tail.read(min(left, CHUNK_BYTES))):
                left -= len(chunk)
                yield chunk

    def lines(self, start: Place, width: int) -> Iterator[tuple[Place, bytes]]:
        line, offset = start.line, start.offset
        with open_tail(self.path) as tail:
            tail.seek(offset)
            for head, length in tail.line_heads(width):
                fits = length <= LINE_BYTES
                yield Place(self.file, line, offset, length if fits else 0), head if fits else b""
                line, offset = line + 1, offset + length

    @contextmanager
    def _open(self, stamps: Mapping[str, Stamp]) -> Iterator[Tail]:
        with open_tail(self.path) as tail:
            if tail.stamp.inode != stamps[self.path].inode:
                # The catalog will notice the new file, and where the old one went.
                raise FileNotFoundError(errno.ENOENT, "another file has taken its name")
            yield tail


class LineReader(TextReader):
    def read(self, request: ReadRequest, feed: Feed) -> Progress:
        stamp, cursor = request.stamps[self.path], self.cursor
        if cursor and (cursor.path, cursor.stamp, cursor.read_bytes) == (self.path, stamp, stamp.size):
            return Progress()
        with self._open(request.stamps) as tail:
            if cursor:
                _resume(tail, cursor, request.verify_all)
            start, finished = tail.offset, False
            try:
                finished = self._feed_lines(tail, request.budget_bytes, feed)
            finally:
                self.cursor = FileCursor(self.path, tail.stamp, _read_bytes(tail, finished), list(tail.position))
            return Progress(tail.offset - start, 1.0 if finished else min(0.99, tail.share_read), tail.waiting_bytes)

    def version(self) -> object:
        # Appending leaves the earlier records as they are.
        return self.cursor and self.cursor.stamp.inode

    def _feed_lines(self, tail: Tail, budget_bytes: int, feed: Feed) -> bool:
        """Returns whether it reached the end of the file."""
        # A compressed log is decompressed from its start for each batch, so its batches grow with the offset.
        stop = tail.offset + max(budget_bytes, tail.offset // 16 if tail.compressed else 0)
        for item in records_of(tail, self.file):
            feed(item)
            if tail.offset >= stop and (tail.compressed or tail.offset < tail.stamp.size):
                return False
        return True


def _resume(tail: Tail, cursor: FileCursor, verify_all: bool) -> None:
    position = Position(*cursor.position)
    appended = tail.stamp.may_extend(cursor.stamp) and not verify_all and position.offset > VERIFIED_BYTES
    if not tail.resume(position, verify_all=not (appended or tail.stamp == cursor.stamp)):
        shorter = tail.stamp.inode == cursor.stamp.inode and tail.stamp.size < cursor.stamp.size
        raise Truncated if shorter else Rewritten


def _read_bytes(tail: Tail, finished: bool) -> int:
    """No part of a compressed file can be skipped until all of it has been read."""
    if not tail.compressed:
        return tail.offset
    return tail.stamp.size if finished and not tail.waiting_bytes else 0
