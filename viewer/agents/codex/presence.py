"""Codex's processes. The one that has a thread open holds its lock file, and runs its commands as children."""

import os
import time
from itertools import takewhile
from pathlib import Path

from msgspec.structs import replace

from viewer.agents.codex import layout
from viewer.agents.matching import Candidates
from viewer.agents.permission import PromptDetector
from viewer.agents.probe import LogState, Probe
from viewer.follow.locks import holders
from viewer.follow.processes import Process, ProcessTable
from viewer.follow.terminals import shared_terminal, terminal_of
from viewer.model.blocks import Block
from viewer.model.status import GONE, Presence, Terminal

_PROGRAMS = ("codex", "codex.exe")
_SCRIPT_HOST = "codex-code-mode-host"
_LOCKS_EVERY_S = 2.0
# A thread with no lock file is forgotten when its log has been silent for this long.
_FORGET_S = 60


class _Thread:
    def __init__(self, log: LogState, lock: str) -> None:
        self.log, self.lock, self.detector = log, lock, PromptDetector()
        self.holder: Process | None = None
        # Under the daemon, the terminal interfaces that may be showing the thread.
        self.clients = Candidates()


class ThreadLocks(Probe):
    def __init__(self, table: ProcessTable) -> None:
        super().__init__(table)
        self._threads: dict[str, _Thread] = {}
        self._changed: set[str] = set()
        self._found: dict[str, Presence] = {}
        self._locks_due = 0.0

    def notice(self, log: LogState) -> None:
        if lock := layout.lock_of(Path(log.path)):
            if log.session.id not in self._threads:
                self._threads[log.session.id], self._locks_due = _Thread(log, lock), 0.0
            self._threads[log.session.id].log = log
            self._changed.add(log.session.id)

    def look(self, *, thorough: bool) -> dict[str, Presence]:
        if not (thorough or self._changed):
            return self._found
        held = {session: thread.holder for session, thread in self._threads.items() if thread.holder}
        if time.monotonic() >= self._locks_due:
            self._locks_due = time.monotonic() + _LOCKS_EVERY_S
            self._find_holders()
        running = {holder for holder in {*held.values(), *(one.holder for one in self._threads.values())} if holder}
        running = set(filter(Process.is_running, running))
        # A lock that was never seen held proves nothing, since its holder may be on another machine.
        self._found = {
            session: Presence(alive=False, reason="it was closed" if holder in running else GONE)
            for session, holder in held.items()
        }
        for session, thread in self._threads.items():
            if thread.holder and thread.holder in running:
                self._found[session] = self._presence(thread, thread.holder)
        self._changed.clear()
        return self._found

    def _find_holders(self) -> None:
        locks = {thread.lock for thread in self._threads.values() if os.path.lexists(thread.lock)}
        found = holders(locks, self.table, _PROGRAMS) if locks else {}
        if any(thread.holder and thread.lock in locks - found.keys() for thread in self._threads.values()):
            # The system's list of locks can skip a line if it changes while it is read.
            found |= holders(locks, self.table, _PROGRAMS)
        for session, thread in list(self._threads.items()):
            thread.holder = found.get(thread.lock)
            if thread.lock not in locks and time.time() - thread.log.modified > _FORGET_S:
                del self._threads[session]

    def _presence(self, thread: _Thread, holder: Process) -> Presence:
        log = thread.log

        def commands(since: float) -> list[Process]:
            return [child for child in self.table.children([holder], since) if _is_command(child, holder, log)]

        presence = thread.detector.look(log, _blocking(log.pending), commands)
        if "--managed-daemon" not in holder.command():
            return replace(presence, terminal=terminal_of(holder))
        thread.clients.drop_ended()
        if log.session.id in self._changed and not thread.clients.running:
            thread.clients.choose(log, filter(_is_client, self.table.named(_PROGRAMS)))
        return replace(presence, terminal=shared_terminal(thread.clients.running) or Terminal(daemon=True))


def _blocking(pending: list[Block]) -> list[Block]:
    """Without the calls that only run or wait for other calls. Empty if the time may be going to something else."""
    if any(call.inner and "setTimeout" in str((call.args or {}).get("script")) for call in pending):
        return []
    # `write_stdin` waits for a process that is older than the call, so the calls after it may not have been reached.
    reached = takewhile(lambda call: not (call.tool or "").endswith("write_stdin"), pending)
    return [call for call in reached if not call.inner and call.tool != "wait"]


def _is_command(child: Process, holder: Process, log: LogState) -> bool:
    """Whether a child may be one of this thread's commands. One process can run many threads, and has helpers too."""
    if any(program.startswith(_SCRIPT_HOST) for program in child.programs()):
        return False
    if thread := child.environment().get("CODEX_THREAD_ID"):
        # The holder has the variable too if another Codex started it.
        return thread in (log.session.native_id, holder.environment().get("CODEX_THREAD_ID"))
    # A server starts MCP servers for each new thread. Unlike commands, they stay in its own process session.
    return not ("app-server" in holder.command() and child.shares_session_with(holder))


def _is_client(one: Process) -> bool:
    return {"app-server", "exec", "--no-daemon"}.isdisjoint(one.command())
