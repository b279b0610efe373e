"""Copilot CLI's processes. Each puts `inuse.<pid>.lock` beside a log that it has open. A killed one leaves it."""

import os
import re

from viewer.agents.matching import Candidates
from viewer.agents.probe import LogState
from viewer.agents.process_probe import ProcessProbe
from viewer.follow.files import files_in

_LOCK = re.compile(r"inuse\.([0-9]{1,9})\.lock")


class LockFiles(ProcessProbe):
    one_session_each = False

    @staticmethod
    def status_folder(log: str) -> str | None:
        return os.path.dirname(log)

    def choose(self, log: LogState, candidates: Candidates) -> None:
        locks = files_in(self.folders.intersection([os.path.dirname(log.path)]), ".lock").items()
        named = ((_LOCK.fullmatch(os.path.basename(path)), stamp) for path, stamp in locks)
        candidates.choose_by_pid({int(name[1]): stamp.modified_ns / 1e9 for name, stamp in named if name}, "copilot")
