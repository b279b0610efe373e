"""The terminal or tmux pane in which a process runs."""

import re
from functools import lru_cache

from viewer.follow.files import printable
from viewer.follow.processes import Process, pid_namespace, process
from viewer.model.status import Terminal

PANE = re.compile(r"%\d{1,9}", re.ASCII)
_MAX_ANCESTORS = 30


@lru_cache(maxsize=256)
def terminal_of(agent: Process) -> Terminal | None:
    if pid_namespace(agent.pid) not in ("", pid_namespace()):
        return Terminal(container=True)
    if not (device := agent.tty()):
        return None
    owner, environment = _owner(agent, device), agent.environment()
    # TMUX is "socket,server's pid,session". A terminal window that was opened from a pane inherits it too.
    socket, server, _ = [*environment.get("TMUX", "").rsplit(",", 2), "", ""][:3]
    if owner and str(owner.pid) == server and PANE.fullmatch(pane := environment.get("TMUX_PANE", "")):
        return Terminal(device, pane=pane, socket=printable(socket))
    return Terminal(device, program=printable(owner.name()) if owner else None)


def shared_terminal(agents: list[Process]) -> Terminal | None:
    """The terminal that all of them run in, if there is one."""
    terminals = set(map(terminal_of, agents))
    return terminals.pop() if len(terminals) == 1 else None


def _owner(agent: Process, device: str) -> Process | None:
    """The nearest ancestor outside the terminal, which is the program that opened it."""
    ancestor = process(agent.parent)
    for _ in range(_MAX_ANCESTORS):
        if ancestor is None or ancestor.tty() != device:
            return ancestor
        ancestor = process(ancestor.parent)
    return None
