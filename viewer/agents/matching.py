"""Finding a session's process by its folder and start time, where no file names it."""

import os
import time
from collections.abc import Iterable

from viewer.agents.probe import LogState
from viewer.follow.processes import Process

# An agent begins its first log within this time of its launch.
_LAUNCH_S = 30


class Candidates:
    """The processes that may be running one session. There are several if they cannot be told apart."""

    def __init__(self) -> None:
        self.running: list[Process] = []
        # When one of them was last found to have ended.
        self.lost_at = 0.0

    def drop_ended(self) -> None:
        running = [one for one in self.running if one.is_running()]
        if running != self.running:
            self.running, self.lost_at = running, time.time()

    def choose(self, log: LogState, agents: Iterable[Process]) -> None:
        """Call this when the log has changed. What a process wrote as it ended is not credited to another."""
        if self.running or log.modified <= self.lost_at or not log.session.cwd:
            return
        # The folder is only compared. Resolving it would let a log's text choose a path to look up.
        folder = os.path.normcase(os.path.normpath(log.session.cwd))
        possible = [one for one in agents if one.started <= log.modified and os.path.normcase(one.folder()) == folder]
        began = log.session.started.timestamp() if log.session.started else 0
        self.running = [one for one in possible if 0 <= began - one.started < _LAUNCH_S] or possible
