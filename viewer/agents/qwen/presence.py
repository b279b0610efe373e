"""Qwen Code's processes. An interactive one writes its pid to `<session>.runtime.json`, and leaves that behind."""

import os
import socket
from pathlib import Path

from viewer.agents.matching import Candidates
from viewer.agents.probe import LogState
from viewer.agents.process_probe import ProcessProbe
from viewer.agents.records import count, embedded
from viewer.follow.tail import open_plain

_FILE_BYTES = 4096


class RuntimeFiles(ProcessProbe):
    @staticmethod
    def status_folder(log: str) -> str | None:
        return os.path.dirname(log)

    def choose(self, log: LogState, candidates: Candidates) -> None:
        if self.status_folder(log.path) not in self.folders:
            return
        try:
            with open(Path(log.path).with_suffix(".runtime.json"), "rb", opener=open_plain) as file:
                data, written = embedded(file.read(_FILE_BYTES).decode(errors="replace")), os.fstat(file.fileno())
        except OSError:
            return
        if data.get("hostname") == socket.gethostname():
            candidates.choose_by_pid({count(data.get("pid")): written.st_mtime}, "qwen")
