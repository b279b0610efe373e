"""Finding a session's process: by a pid that a file names, or else by its folder and start time."""

import os
import time
from collections.abc import Iterable, Mapping

from viewer.agents.probe import LogState
from viewer.follow.processes import Process, process

# An agent begins its first log within this time of its launch.
_LAUNCH_S = 30
# File times and process start times come from clocks that can differ a little.
_SLACK_S = 2


class Candidates:
    """The processes that may be running one session. There are several if they cannot be told apart."""

    def __init__(self) -> None:
        self.running: list[Process] = []
        # When one of them was last found to have ended.
        self.lost_at = 0.0
        # A file names a process that is not running here. It has ended, or else it runs in a container.
        self.absent = False

    def drop_ended(self) -> None:
        running = [one for one in self.running if one.is_running()]
        if running != self.running:
            self.running, self.lost_at = running, time.time()

    def choose_by_pid(self, written: Mapping[int, float], program: str) -> None:
        """`written` has each pid with the time of the file that names it. A later process has only reused the pid."""
        if self.running:
            return
        found = [one for pid in written if pid and (one := process(pid)) and one.is_running()]
        found = [one for one in found if one.started <= written[one.pid] + _SLACK_S]
        self.running = [one for one in found if program in " ".join(one.command()).lower()]
        self.absent = bool(written) and not found

    def choose(self, log: LogState, agents: Iterable[Process]) -> None:
        """Call this when the log has changed. What a process wrote as it ended is not credited to another."""
        if self.running or log.modified <= self.lost_at or not log.session.cwd:
            return
        # The folder is only compared. Resolving it would let a log's text choose a path to look up.
        folder = os.path.normcase(os.path.normpath(log.session.cwd))
        possible = [one for one in agents if one.started <= log.modified and os.path.normcase(one.folder()) == folder]
        began = log.session.started.timestamp() if log.session.started else 0
        self.running = [one for one in possible if 0 <= began - one.started < _LAUNCH_S] or possible
