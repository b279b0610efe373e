"""Who holds a file's lock. The lock is never taken, not even for a moment, as its owner's attempt could then fail."""

import os
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress

from viewer.follow.processes import Process, ProcessTable, process


def holders(paths: Collection[str], table: ProcessTable, programs: Collection[str]) -> dict[str, Process]:
    """By path. Only Linux lists its locks. Elsewhere, the holder is the one of the programs that has the file open."""
    if sys.platform == "linux":
        return _listed_holders(paths)
    real = {os.path.realpath(path): path for path in paths}
    return {real[file]: one for one in table.named(programs) for file in one.open_files() if file in real}


def _listed_holders(paths: Iterable[str]) -> dict[str, Process]:
    """Files are compared by identity, since a process in a container knows them by other paths."""
    files: dict[str, os.stat_result] = {}
    for path in paths:
        with suppress(OSError):
            files[path] = os.lstat(path)
    lockers, found = _lockers(), {}
    for path, file in files.items():
        for pid in lockers[file.st_ino]:
            if _has_open(pid, file) and (holder := process(pid)):
                found[path] = holder
    return found


def _lockers() -> defaultdict[int, set[int]]:
    """Process ids by inode alone, since on Btrfs and overlays the listed device is not the one that `stat` gives."""
    lockers = defaultdict(set)
    with suppress(OSError), open("/proc/locks", encoding="ascii") as listed:
        # Such as "1: FLOCK ADVISORY WRITE 412 08:01:7741 0 EOF". A line with "->" is a process that waits its turn.
        for *_, pid, file, _, _ in (line.split() for line in listed if "->" not in line):
            if (inode := file.rpartition(":")[2]).isdigit():
                lockers[int(inode)].add(int(pid))
    return lockers


def _has_open(pid: int, file: os.stat_result) -> bool:
    with suppress(OSError), os.scandir(f"/proc/{pid}/fd") as descriptors:
        for descriptor in descriptors:
            with suppress(OSError):
                if os.path.samestat(descriptor.stat(), file):
                    return True
    return False
