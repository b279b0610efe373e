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
        suspects = _lockers(paths)
    else:
        suspects = [(one, set(paths)) for one in table.all() if one.name() in programs]
    found: dict[str, Process] = {}
    for one, locked in suspects:
        opened = set(one.open_files())
        found |= {path: one for path in locked if os.path.realpath(path) in opened}
    return found


def _lockers(paths: Iterable[str]) -> list[tuple[Process, set[str]]]:
    """Matches by inode alone, since on Btrfs and overlays the device in the list is not the one that `stat` gives."""
    by_inode: dict[str, str] = {}
    by_pid: dict[int, set[str]] = defaultdict(set)
    for path in paths:
        with suppress(OSError):
            by_inode[str(os.lstat(path).st_ino)] = path
    with suppress(OSError), open("/proc/locks", encoding="ascii") as listed:
        # Such as "1: FLOCK ADVISORY WRITE 412 08:01:7741 0 EOF". A line with "->" is a process that waits its turn.
        for *_, pid, file, _, _ in (line.split() for line in listed if "->" not in line):
            if held := by_inode.get(file.rpartition(":")[2]):
                by_pid[int(pid)].add(held)
    return [(one, locked) for pid, locked in by_pid.items() if (one := process(pid))]
