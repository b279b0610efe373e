"""Finding files, and telling cheaply whether one has changed."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple


class Stamp(NamedTuple):
    inode: int
    size: int
    modified_ns: int
    changed_ns: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        return cls(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    def may_extend(self, earlier: "Stamp") -> bool:
        return self.inode == earlier.inode and self.size > earlier.size


class Listing(NamedTuple):
    files: dict[str, Stamp]
    # Paths that might have held logs, each with the reason it was skipped.
    passed_over: dict[str, str]


def stamp_of(path: str) -> Stamp | None:
    """None unless the path is a regular file."""
    try:
        status = os.lstat(path)
    except (OSError, ValueError):
        return None
    return Stamp.of(status) if stat.S_ISREG(status.st_mode) else None


def files_in(folders: Iterable[str], suffix: str) -> dict[str, Stamp]:
    """The regular files with a suffix that are directly in the folders."""
    paths = []
    for folder in folders:
        with suppress(OSError):
            paths += [os.path.join(folder, name) for name in os.listdir(folder) if name.endswith(suffix)]
    return {path: stamp for path in paths if (stamp := stamp_of(path))}


def scan(roots: Iterable[str]) -> Listing:
    """List the regular files under the roots. Links are not followed, so the scan cannot leave them or loop."""
    listing = Listing({}, {})
    pending = list(roots)
    while pending:
        path = pending.pop()
        try:
            status = os.lstat(path)
            if stat.S_ISREG(status.st_mode):
                listing.files[path] = Stamp.of(status)
            elif stat.S_ISDIR(status.st_mode):
                with os.scandir(path) as entries:
                    pending.extend(entry.path for entry in entries)
            elif stat.S_ISLNK(status.st_mode):
                listing.passed_over[path] = "it is a symbolic link; give its target as a PATH"
            else:
                listing.passed_over[path] = "it is not a regular file"
        except FileNotFoundError:
            continue
        except OSError as error:
            listing.passed_over[path] = f"it cannot be read ({error.strerror})"
    return listing


def printable(path: str) -> str:
    """A file name need not be UTF-8, but pages and the index must be."""
    return os.fsencode(path).decode(errors="replace")
