"""This machine's processes: which are running, since when, and whose children they are."""

import os
import sys
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import psutil

# A process records its start time a little later than the system does, and clocks get adjusted.
_SLACK_S = 60
# How long one listing of the processes serves all who ask.
_FRESH_S = 0.1
# After this long without a listing, a known id may belong to another process.
_FORGET_S = 60
# A process this young may not yet have replaced the command line that it inherited.
_STARTING_S = 2

T = TypeVar("T")


class Process:
    """A process that may end at any moment, or be another user's. What cannot be read is empty."""

    def __init__(self, pid: int) -> None:
        """Raises `psutil.Error` if there is no such process."""
        self.pid, self._process = pid, psutil.Process(pid)
        self.parent, self.started = self._process.ppid(), self._process.create_time()
        if sys.platform == "linux":
            # psutil adds the boot time in whole seconds, which is too coarse to tell what came first.
            self.started += time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) - psutil.boot_time()
        self._command: list[str] | None = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Process) and self._process == other._process

    def __hash__(self) -> int:
        return self.pid

    def is_running(self) -> bool:
        return _read(lambda: self._process.is_running() and self._process.status() != psutil.STATUS_ZOMBIE, False)

    def command(self) -> list[str]:
        if self._command is not None:
            return self._command
        command = _read(self._process.cmdline, list[str]())
        if time.time() - self.started > _STARTING_S:
            self._command = command
        return command

    def programs(self) -> list[str]:
        """The file names of its program and its first operand, which is the script if the program is an interpreter."""
        return [os.path.basename(word) for word in self.command() if not word.startswith("-")][:2]

    def name(self) -> str:
        return _read(self._process.name, "")

    def folder(self) -> str:
        return _read(self._process.cwd, "")

    def environment(self) -> dict[str, str]:
        return _read(self._process.environ, dict[str, str]())

    def shares_session_with(self, other: "Process") -> bool:
        """In the POSIX sense. Windows has no such sessions."""
        return sys.platform != "win32" and _read(lambda: os.getsid(self.pid) == os.getsid(other.pid), False)

    def open_files(self) -> list[str]:
        return _read(lambda: [file.path for file in self._process.open_files()], list[str]())

    def tty(self) -> str | None:
        """The device of its controlling terminal. A container's devices are not this machine's, so it gives none."""
        if sys.platform == "win32" or pid_namespace(self.pid) != pid_namespace():
            return None
        # psutil lists the devices once, and would not know a terminal that was opened later.
        with suppress(AttributeError):
            psutil._psposix.get_terminal_map.cache_clear()  # type: ignore[attr-defined]
        return _read(self._process.terminal, None)


class ProcessTable:
    """All processes. Only those that are new since the last listing are examined, so asking often is cheap."""

    def __init__(self) -> None:
        self._known: dict[int, Process | None] = {}
        self._listed_at = 0.0

    def all(self) -> list[Process]:
        now = time.time()
        if not 0 <= (age := now - self._listed_at) < _FRESH_S:
            known = self._known if age < _FORGET_S else {}
            self._known = {pid: known[pid] if pid in known else process(pid) for pid in psutil.pids()}
            self._listed_at = now
        return [one for one in self._known.values() if one]

    def children(self, parents: list[Process], since: float) -> list[Process]:
        """The running children that started at `since` or later."""
        pids = {parent.pid for parent in parents}
        return [one for one in self.all() if one.parent in pids and one.started >= since and one.is_running()]

    def named(self, programs: Collection[str]) -> list[Process]:
        """Those that run one of the programs."""
        return [one for one in self.all() if any(name in programs for name in one.programs()) and one.is_running()]

    def running(self, programs: Collection[str]) -> list[Process]:
        """The same, without the launchers that started one of them."""
        named = self.named(programs)
        launchers = {one.parent for one in named}
        return [one for one in named if one.pid not in launchers]


def process(pid: int) -> Process | None:
    with suppress(psutil.Error, OSError, ValueError, OverflowError):
        return Process(pid)
    return None


def pid_namespace(pid: int | str = "self") -> str:
    """Such as `pid:[4026531836]`. Empty except on Linux."""
    return _read(lambda: os.readlink(f"/proc/{pid}/ns/pid"), "")


def is_alive(pid: int, start_ticks: str, started_at: float | None) -> bool:
    """Process ids are reused, so the start time must match too: exactly on Linux, and roughly elsewhere."""
    try:
        found = psutil.Process(pid)
        if found.status() == psutil.STATUS_ZOMBIE:
            return False
        if psutil.LINUX and start_ticks.isdigit():
            return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[19] == start_ticks.encode()
        return started_at is None or found.create_time() <= started_at + _SLACK_S
    except psutil.AccessDenied:
        return True
    except (psutil.Error, OSError, ValueError, OverflowError):
        return False


def _read(attribute: Callable[[], T], default: T) -> T:
    try:
        return attribute()
    except (psutil.Error, OSError):
        return default
