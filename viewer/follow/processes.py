"""Whether a process is still the one that it was."""

from pathlib import Path

import psutil

# A process notes its own start a little after the system does, and clocks get adjusted.
_SLACK_S = 60


def is_alive(pid: int, start_ticks: str, started_at: float | None) -> bool:
    """A number can be used again, so the start must match too: exactly on Linux, and roughly elsewhere."""
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return False
        if psutil.LINUX and start_ticks.isdigit():
            return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[19] == start_ticks.encode()
        return started_at is None or process.create_time() <= started_at + _SLACK_S
    except psutil.AccessDenied:
        return True
    except (psutil.Error, OSError, ValueError, OverflowError):
        return False
