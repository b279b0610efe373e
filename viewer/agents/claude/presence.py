"""Claude Code's status files: `sessions/<pid>.json`, one for each process. A killed process leaves its file."""

import os
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from viewer.agents.claude.layout import AGENT
from viewer.agents.probe import Probe
from viewer.agents.records import Json, count, embedded, text
from viewer.follow.files import Stamp, files_in, stamp_of
from viewer.follow.processes import Process, ProcessTable, is_alive, pid_namespace, process
from viewer.follow.tail import open_plain
from viewer.follow.terminals import PANE, terminal_of
from viewer.model.ids import session_id
from viewer.model.status import FOR_ANSWER, FOR_PERMISSION, GONE, IN_DIALOG, Presence, Status, Terminal

_STATUSES: dict[str, Status] = {"busy": "working", "shell": "working", "idle": "idle", "waiting": "waiting"}
_REASONS = {"permission prompt": FOR_PERMISSION, "input needed": FOR_ANSWER, "dialog open": IN_DIALOG}
_FILE_BYTES = 64 * 1024
# A process writes its `startedAt` within this time of its launch.
_LAUNCH_S = 60


class _File(NamedTuple):
    stamp: Stamp
    data: Json
    session: str
    presence: Presence
    # The processes of a container on this machine that were seen to match the file.
    contained: tuple[Process, ...] = ()

    @property
    def is_seen(self) -> bool:
        return self.presence.alive and not self.presence.foreign

    def is_running(self) -> bool:
        return any(map(Process.is_running, self.contained)) if self.contained else _is_running(self.data)


class StatusFiles(Probe):
    needs_logs = False

    def __init__(self, table: ProcessTable) -> None:
        super().__init__(table)
        self._files: dict[str, _File] = {}
        self._found: dict[str, Presence] = {}

    @staticmethod
    def status_folder(log: str) -> str | None:
        home, found, _ = log.rpartition(f"{os.sep}projects{os.sep}")
        return os.path.join(home, "sessions") if found else None

    def look(self, *, thorough: bool) -> dict[str, Presence]:
        # Killed processes' files pile up, so between thorough looks only those of visible processes are checked.
        if not thorough and all(stamp_of(path) == file.stamp for path, file in self._files.items() if file.is_seen):
            return self._found
        stamps = files_in(self.folders, ".json").items()
        self._files = {path: file for path, stamp in stamps if (file := self._current(path, stamp))}
        # A resumed session has its earlier processes' files too. The best evidence comes last, and wins.
        files = sorted(self._files.values(), key=lambda file: (file.presence.alive, file.stamp.modified_ns))
        self._found = {file.session: file.presence for file in files}
        return self._found

    def _current(self, path: str, stamp: Stamp) -> _File | None:
        file = self._files.get(path)
        if file is None or file.stamp != stamp:
            # The file is overwritten in place, so one that does not parse stands as it last did.
            file = _read(path, stamp) or file
            if file and file.presence.foreign and (contained := self._contained(file.data)):
                terminal = replace(file.presence.terminal or Terminal(), container=True)
                seen_here = replace(file.presence, foreign=False, written=None, terminal=terminal)
                file = file._replace(presence=seen_here, contained=contained)
        if file and file.is_seen and not file.is_running():
            # Older versions do not name their domain, so their process may be running where it cannot be seen.
            seen = path in self._files and self._files[path].presence.alive
            certain = seen or "pidDomain" in file.data
            return file._replace(presence=Presence(alive=False, reason=GONE, certain=certain))
        return file

    def _contained(self, data: Json) -> tuple[Process, ...]:
        """A Linux host sees its containers' processes under other ids, but with the same namespace and start time."""
        ticks, domain = str(data.get("procStart")), text(data.get("pidDomain"))
        if sys.platform != "linux" or not ticks.isdigit():
            return ()
        launched = count(data.get("startedAt")) / 1000
        near = [one for one in self.table.all() if 0 <= launched - one.started < _LAUNCH_S]
        inside = [one for one in near if (space := pid_namespace(one.pid)) and domain.endswith(f":{space}")]
        return tuple(one for one in inside if is_alive(one.pid, ticks, None))


def _read(path: str, stamp: Stamp) -> _File | None:
    try:
        with open(path, "rb", opener=open_plain) as file:
            data = embedded(file.read(_FILE_BYTES).decode("utf-8-sig", errors="replace"))
    except OSError:
        return None
    if not (native := text(data.get("sessionId"))) or not count(data.get("pid")):
        return None
    status, awaited = _STATUSES.get(text(data.get("status"))), text(data.get("waitingFor"))
    foreign, modified_ms = _is_foreign(data), min(stamp.modified_ns, time.time_ns()) // 10**6
    # Another machine's clock may be ahead.
    changed_ms = min(count(data.get("statusUpdatedAt")) or modified_ms, modified_ms)
    presence = Presence(
        alive=True,
        status=status,
        reason=_REASONS.get(awaited, awaited or "for you") if status == "waiting" else "",
        since=datetime.fromtimestamp(changed_ms / 1000, UTC),
        certain=not foreign,
        foreign=foreign,
        written=datetime.fromtimestamp(modified_ms / 1000, UTC) if foreign else None,
        terminal=_terminal(data, foreign),
    )
    return _File(stamp, data, session_id(AGENT, native), presence)


def _is_running(data: Json) -> bool:
    return is_alive(count(data.get("pid")), str(data.get("procStart", "")), count(data.get("startedAt")) / 1000 or None)


def _is_foreign(data: Json) -> bool:
    """A process here with the file's pid and exact start time is the agent, whatever domain the file names."""
    exact = sys.platform == "linux" and str(data.get("procStart")).isdigit()
    return not (_is_local(text(data.get("pidDomain"))) or (exact and _is_running(data)))


def _is_local(domain: str) -> bool:
    """Whether the file's pid is one of ours. On Linux the domain is `linux:<machine id>:<pid namespace>`."""
    if domain and sys.platform == "linux":
        return domain == f"linux:{_machine_id()}:{pid_namespace()}"
    return domain.partition(":")[0] in ("", sys.platform)


@cache
def _machine_id() -> str:
    with suppress(OSError):
        return Path("/etc/machine-id").read_text(errors="replace").strip()
    return ""


def _terminal(data: Json, foreign: bool) -> Terminal | None:
    """The file names the pane, as in `work:@1.%3`. Only the process tells which tmux server that is on."""
    agent = None if foreign else process(count(data.get("pid")))
    found, pane = terminal_of(agent) if agent else None, text(data.get("tmux")).rpartition(".")[2]
    if (found and found.pane) or not PANE.fullmatch(pane):
        return found
    return replace(found or Terminal(), pane=pane)
