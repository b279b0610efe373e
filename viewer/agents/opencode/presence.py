"""OpenCode's processes. It keeps no status file, so they are found by their working folder."""

from viewer.agents.matching import Candidates
from viewer.agents.probe import LogState
from viewer.agents.process_probe import ProcessProbe

# Its npm package has the program under the other names.
_PROGRAMS = ("opencode", ".opencode", "opencode.exe")


class FolderProcesses(ProcessProbe):
    one_session_each = False

    def choose(self, log: LogState, candidates: Candidates) -> None:
        candidates.choose(log, self.running(_PROGRAMS))
