"""Telling a kept copy that only follows its log from one that holds another version of it."""

import os
from typing import BinaryIO

from viewer.follow.files import Stamp
from viewer.follow.tail import open_plain
from viewer.model.ids import digest
from viewer.sources.document_contents import contents_of

# The id of another version is its session's, then this, then a digest.
VERSION_MARK = "-version-"
# So much of both ends of a copy is compared, which keeps the cost of an append independent of the log's size.
_COMPARED_BYTES = 64 * 1024


def suffix_of(stamp: Stamp) -> str:
    """A copy keeps its size and time when it moves within the kept folder, so links to it go on working."""
    return VERSION_MARK + digest(str(stamp.size), str(stamp.modified_ns))[:6]


def follows(copy: str, log: str, *, document: bool) -> bool:
    """Whether the log has all that the copy has. True if a file is gone or half written, as a change will follow."""
    try:
        with open(copy, "rb", opener=open_plain) as kept, open(log, "rb", opener=open_plain) as file:
            ours, theirs = (Stamp.of(os.fstat(one.fileno())) for one in (kept, file))
            if (ours.size, ours.modified_ns) == (theirs.size, theirs.modified_ns):
                return True
            if document:
                held, current = contents_of(kept.read()), contents_of(file.read())
                return held is None or current is None or held <= current
            length = min(ours.size, _COMPARED_BYTES)
            return all(_read(kept, at, length) == _read(file, at, length) for at in (0, ours.size - length))
    except OSError:
        return True


def _read(file: BinaryIO, start: int, length: int) -> bytes:
    file.seek(start)
    return file.read(length)
