"""A probe for agents that report no status. It follows each session's process, once that has been found."""

from abc import abstractmethod
from typing import ClassVar

from msgspec.structs import replace

from viewer.agents.matching import Candidates
from viewer.agents.permission import PromptDetector
from viewer.agents.probe import LogState, Probe
from viewer.follow.processes import Process, ProcessTable
from viewer.follow.terminals import shared_terminal
from viewer.model.status import GONE, Presence

_REPLACED = Presence(alive=False, reason="another session took its place", certain=False)


class _Followed:
    def __init__(self, log: LogState) -> None:
        self.log, self.candidates, self.detector = log, Candidates(), PromptDetector()


class ProcessProbe(Probe):
    # Whether a process runs one session at a time.
    one_session_each: ClassVar[bool] = True

    def __init__(self, table: ProcessTable) -> None:
        super().__init__(table)
        self._followed: dict[str, _Followed] = {}
        self._changed: list[LogState] = []
        self._found: dict[str, Presence] = {}
        self._running: list[Process] | None = None

    @abstractmethod
    def choose(self, log: LogState, candidates: Candidates) -> None:
        """Look for the processes of a top-level session whose log has changed."""

    def running(self, programs: tuple[str, ...]) -> list[Process]:
        """The agent's processes. They are listed once for all the logs that changed together."""
        if self._running is None:
            self._running = self.table.running(programs)
        return self._running

    def notice(self, log: LogState) -> None:
        self._changed.append(log)

    def look(self, *, thorough: bool) -> dict[str, Presence]:
        if not (thorough or self._changed):
            return self._found
        for one in self._followed.values():
            one.candidates.drop_ended()
        self._match_changed_logs()
        found: dict[str, Presence] = {}
        taken: set[Process] = set()
        for one in sorted(self._followed.values(), key=lambda one: -one.log.modified):
            session, running = one.log.session, one.candidates.running
            if self.one_session_each and not session.owner and len(running) == 1:
                # A command such as `/clear` begins a new log in the same process. It cannot do so during a call.
                if running[0] in taken and not (one.log.pending and session.id in self._found):
                    if session.id in self._found:
                        found[session.id] = _REPLACED
                    continue
                taken.add(running[0])
            found[session.id] = self._presence(one)
        self._found = found
        return found

    def _match_changed_logs(self) -> None:
        changed, self._changed, self._running = self._changed, [], None
        for log in sorted(changed, key=lambda log: bool(log.session.owner)):
            one = self._followed.setdefault(log.session.id, _Followed(log))
            one.log = log
            if not log.session.owner:
                self.choose(log, one.candidates)
            elif owner := self._followed.get(log.session.owner):
                one.candidates = owner.candidates
            if log.session.missing or not (one.candidates.running or one.candidates.lost_at or one.candidates.absent):
                del self._followed[log.session.id]

    def _presence(self, one: _Followed) -> Presence:
        agents = one.candidates.running
        if not agents:
            return Presence(alive=False, reason=GONE, certain=bool(one.candidates.lost_at))
        if one.candidates.lost_at > one.log.modified:
            # The process that ended may have been this session's.
            return Presence(alive=True, certain=False)
        presence = one.detector.look(one.log, one.log.pending, lambda since: self.table.children(agents, since))
        return replace(presence, certain=presence.certain and len(agents) == 1, terminal=shared_terminal(agents))
