"""Pi's processes. It keeps no status file, so they are found by their working folder."""

from viewer.agents.matching import Candidates
from viewer.agents.probe import LogState
from viewer.agents.process_probe import ProcessProbe


class FolderProcesses(ProcessProbe):
    def choose(self, log: LogState, candidates: Candidates) -> None:
        # Pi replaces its command line with its name. As an operand, the word is more likely a host, as in `ssh pi`.
        candidates.choose(log, (one for one in self.running(("pi",)) if one.programs()[:1] == ["pi"]))
