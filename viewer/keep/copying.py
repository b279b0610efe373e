"""Bringing a file's copy up to date. No step, finished or not, takes anything from what was copied before."""

import os
import re
import shutil
from pathlib import Path
from typing import BinaryIO

from viewer.follow.files import Stamp, stamp_of
from viewer.follow.tail import open_plain
from viewer.sources.kept_folder import KeptFolder

_IDS = re.compile(rb'"id": ?"([^"]*)"')
_CHUNK_BYTES = 1024 * 1024
_SAMPLE_BYTES = 64 * 1024


class Copier:
    def __init__(self, kept_folder: KeptFolder) -> None:
        self._kept_folder = kept_folder
        # Each log as it was when it was last copied, and where to, so that an append costs only its own bytes.
        self._copied: dict[str, tuple[Stamp, str]] = {}

    def update(self, path: str, *, grows: bool) -> None:
        """`grows` is for a log that is appended to. Any other file is written anew at each change."""
        with open(path, "rb", opener=open_plain) as file:
            stamp, main = Stamp.of(os.fstat(file.fileno())), self._kept_folder.copy_of(path)
            if (kept := stamp_of(main)) and (kept.size, kept.modified_ns) == (stamp.size, stamp.modified_ns):
                return
            copy = self._extend(file, path, stamp) if grows else self._renew(file, path, stamp)
            if copy != main and _size(copy) > _size(main):
                self._exchange(copy, main, path)

    def _extend(self, file: BinaryIO, path: str, stamp: Stamp) -> str:
        """Add to the copy that the file agrees with, or begin another."""
        versions, (earlier, last) = self._kept_folder.versions_of(path), self._copied.pop(path, (None, ""))
        appended = earlier and stamp.may_extend(earlier) and last in versions
        if earlier and appended and _agree(file, last, earlier.size - _SAMPLE_BYTES):
            copy: str | None = last
        else:
            copy = next((one for one in versions if _agree(file, one, 0)), None)
        if copy is None:
            self._write(file, copy := self._kept_folder.new_version_of(path), stamp)
        elif _size(copy) <= stamp.size:
            with open(copy, "ab") as out:
                file.seek(_size(copy))
                _pour(file, out)
            os.utime(copy, ns=(stamp.modified_ns, stamp.modified_ns))
        self._copied[path] = (stamp, copy)
        return copy

    def _renew(self, file: BinaryIO, path: str, stamp: Stamp) -> str:
        """Replace a copy only with a document that is no shorter and has all its ids, or else begin another."""
        ids, versions = set(_IDS.findall(file.read())), self._kept_folder.versions_of(path)
        held = {copy: set(_IDS.findall(Path(copy).read_bytes())) for copy in versions}
        copy = next((one for one in versions if held[one] <= ids and _size(one) <= stamp.size), None)
        if copy is None and (fuller := next((one for one in versions if ids < held[one]), None)):
            # It has only lost messages, or is being written just now.
            return fuller
        self._write(file, copy := copy or self._kept_folder.new_version_of(path), stamp)
        return copy

    def _exchange(self, longer: str, main: str, path: str) -> None:
        """The main copy is the one that opens, so it is the longest. At no moment is either content in no file."""
        with open(main, "rb") as file:
            self._write(file, self._kept_folder.new_version_of(path), Stamp.of(os.fstat(file.fileno())))
        os.replace(longer, main)
        self._copied.pop(path, None)

    def _write(self, file: BinaryIO, copy: str, stamp: Stamp) -> None:
        partial = self._kept_folder.partial
        try:
            with partial.open("wb") as out:
                file.seek(0)
                _pour(file, out)
            os.utime(partial, ns=(stamp.modified_ns, stamp.modified_ns))
            Path(copy).parent.mkdir(parents=True, exist_ok=True)
            os.replace(partial, copy)
        finally:
            partial.unlink(missing_ok=True)


def is_in_original(copy: str, path: str) -> bool:
    """Whether the original still holds all that the copy does."""
    try:
        with open(path, "rb", opener=open_plain) as file:
            return _size(path) >= _size(copy) and _agree(file, copy, 0)
    except OSError:
        return False


def _pour(file: BinaryIO, out: BinaryIO) -> None:
    shutil.copyfileobj(file, out, _CHUNK_BYTES)
    out.flush()
    os.fsync(out.fileno())


def _agree(file: BinaryIO, copy: str, start: int) -> bool:
    """Whether the two are equal from `start` until the shorter ends."""
    with open(copy, "rb") as other:
        other.seek(file.seek(max(0, start)))
        while (ours := other.read(_CHUNK_BYTES)) and (theirs := file.read(len(ours))):
            if not ours.startswith(theirs):
                return False
    return True


def _size(path: str) -> int:
    return os.path.getsize(path)
