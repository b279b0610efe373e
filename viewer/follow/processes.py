"""Checking that a process id still belongs to the same running process."""

from pathlib import Path

import psutil

# A process records its start time a little later than the system does, and clocks get adjusted.
_SLACK_S = 60


def is_alive(pid: int, start_ticks: str, started_at: float | None) -> bool:
    """Process ids are reused, so the start time must match too: exactly on Linux, and roughly elsewhere."""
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
