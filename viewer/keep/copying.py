"""Bringing one file's copy up to date. No step, finished or interrupted, loses anything that was copied before.

The original may change at any moment, so bytes are never checked in one read and written from another.
"""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from viewer.follow.files import Stamp, stamp_of
from viewer.follow.tail import open_plain
from viewer.sources.document_contents import contents_of
from viewer.sources.kept_folder import KeptFolder

_CHUNK_BYTES = 1024 * 1024
# New bytes are appended only if this many before them are the same in the original and the copy.
_OVERLAP_BYTES = 64 * 1024


class Copier:
    def __init__(self, kept_folder: KeptFolder) -> None:
        self._kept_folder = kept_folder
        # By original: its stamp at the last update, and the copy that holds it. An append then costs only its bytes.
        self._copied: dict[str, tuple[Stamp, str]] = {}

    def update(self, path: str, *, document: bool) -> bool:
        """Copy what is new in a file. Returns False if the file is gone, or unchanged since the last update.

        A `document` is a JSON log that is rewritten at each change. Any other file is expected only to grow.
        Raises `OSError` if the copy cannot be written, or if the file is cut or rewritten while it is read.
        """
        try:
            file = _open_original(path)
        except FileNotFoundError:
            return False
        with file:
            stamp, main = Stamp.of(os.fstat(file.fileno())), self._kept_folder.copy_of(path)
            earlier, copy = self._copied.get(path, (None, main))
            if stamp == earlier and os.path.lexists(copy):
                return False
            if (kept := stamp_of(main)) and (kept.size, kept.modified_ns) == (stamp.size, stamp.modified_ns):
                copy = main
            else:
                copy = self._update_document(file, path, stamp) if document else self._update_log(file, path, stamp)
        if os.path.getsize(copy) > os.path.getsize(main):
            copy = self._make_main(copy, path)
        self._copied[path] = (stamp, copy)
        return True

    def _update_log(self, file: BinaryIO, path: str, stamp: Stamp) -> str:
        """Append to the copy that matches the file, or start a new version. Returns that copy."""
        copy = self._matching_copy(file, path, stamp)
        if copy is None:
            with self._writing(copy := self._kept_folder.new_version_of(path), stamp.modified_ns) as out:
                _append(file, out, stamp.size)
        elif os.path.getsize(copy) <= stamp.size:
            with open(copy, "r+b") as out:
                _append(file, out, stamp.size)
                _sync(out, stamp.modified_ns)
        return copy

    def _matching_copy(self, file: BinaryIO, path: str, stamp: Stamp) -> str | None:
        """The copy that equals the file up to where the shorter of the two ends."""
        versions, (earlier, last) = self._kept_folder.versions_of(path), self._copied.pop(path, (None, ""))
        candidates = [(copy, 0) for copy in versions]
        if earlier and stamp.may_extend(earlier) and last in versions:
            # The earlier bytes were compared at the last update.
            candidates.insert(0, (last, max(0, earlier.size - _OVERLAP_BYTES)))
        for copy, start in candidates:
            if _are_equal(file, copy, start, min(stamp.size, os.path.getsize(copy))):
                return copy
        return None

    def _update_document(self, file: BinaryIO, path: str, stamp: Stamp) -> str:
        """Replace the copy whose contents the document all has, or start a new version. Returns that copy."""
        data, versions = file.read(), self._kept_folder.versions_of(path)
        contents, target = contents_of(data), None
        if contents is None and versions:
            # It is half written or damaged. A copy of that could take the place of one that opens.
            return versions[0]
        for copy in versions:
            if contents is None or (held := contents_of(Path(copy).read_bytes())) is None:
                continue
            if contents < held:
                return copy
            if held <= contents:
                target = target or copy
        with self._writing(target := target or self._kept_folder.new_version_of(path), stamp.modified_ns) as out:
            out.write(data)
        return target

    def _make_main(self, copy: str, path: str) -> str:
        """Swap a copy with the main one, which is the one that the viewer opens and so should be the longest."""
        main = self._kept_folder.copy_of(path)
        # The old main copy is duplicated first, so that a crash between the two steps loses neither.
        version, modified_ns = self._kept_folder.new_version_of(path), os.stat(main).st_mtime_ns
        with open(main, "rb") as file, self._writing(version, modified_ns) as out:
            shutil.copyfileobj(file, out, _CHUNK_BYTES)
        os.replace(copy, main)
        return main

    @contextmanager
    def _writing(self, copy: str, modified_ns: int) -> Iterator[BinaryIO]:
        """A temporary file that atomically becomes `copy` if the block succeeds."""
        partial = self._kept_folder.partial
        try:
            with partial.open("w+b") as out:
                yield out
                _sync(out, modified_ns)
            # If the state folder was deleted meanwhile, `parents=True` would make it anew, readable by all.
            self._kept_folder.create()
            Path(copy).parent.mkdir(parents=True, exist_ok=True)
            os.replace(partial, copy)
        finally:
            partial.unlink(missing_ok=True)


def is_in_original(copy: str, path: str, *, document: bool) -> bool:
    """Whether the file at `path` has everything that the copy has. False if that cannot be established."""
    try:
        with _open_original(path) as file:
            if document and (held := contents_of(Path(copy).read_bytes())) is not None:
                return held <= (contents_of(file.read()) or set())
            return _are_equal(file, copy, 0, os.path.getsize(copy))
    except OSError:
        return False


def _open_original(path: str) -> BinaryIO:
    """Unbuffered, because a buffer would join bytes that were read at different times."""
    return open(path, "rb", buffering=0, opener=open_plain)


def _append(file: BinaryIO, out: BinaryIO, size: int) -> None:
    """Extend `out` to `size` bytes. Each read covers the end of `out` too, which shows that the new bytes follow it."""
    while (copied := out.seek(0, os.SEEK_END)) < size:
        start = out.seek(max(0, copied - _OVERLAP_BYTES))
        overlap, data = out.read(), _read(file, start, min(size, copied + _CHUNK_BYTES))
        if not data.startswith(overlap):
            raise _changed(file)
        out.write(data[len(overlap) :])


def _are_equal(file: BinaryIO, copy: str, start: int, end: int) -> bool:
    with open(copy, "rb") as kept:
        kept.seek(start)
        chunks = (_read(file, at, min(end, at + _CHUNK_BYTES)) for at in range(start, end, _CHUNK_BYTES))
        return all(chunk == kept.read(len(chunk)) for chunk in chunks)


def _read(file: BinaryIO, start: int, end: int) -> bytes:
    file.seek(start)
    if len(data := file.read(end - start)) < end - start:
        raise _changed(file)
    return data


def _changed(file: BinaryIO) -> OSError:
    return OSError(errno.EAGAIN, "it was rewritten while it was being read", file.name)


def _sync(out: BinaryIO, modified_ns: int) -> None:
    """Write a copy to disk and give it its original's time, by which any viewer can tell that it is up to date."""
    out.flush()
    os.fsync(out.fileno())
    os.utime(out.name, ns=(modified_ns, modified_ns))
