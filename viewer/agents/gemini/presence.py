"""Gemini CLI's processes. It keeps no status file and no file open, so they are found by their working folder."""

from viewer.agents.matching import Candidates
from viewer.agents.probe import LogState
from viewer.agents.process_probe import ProcessProbe


class FolderProcesses(ProcessProbe):
    def choose(self, log: LogState, candidates: Candidates) -> None:
        candidates.choose(log, self.running(("gemini", "gemini.js")))
