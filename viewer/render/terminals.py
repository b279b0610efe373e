"""Where a session runs, in words, and a command that leads there."""

import shlex
from typing import NamedTuple

from viewer.model.sessions import Session
from viewer.model.status import Terminal


class TerminalView(NamedTuple):
    text: str
    command: str | None = None
    # What the command does, to follow "a command that".
    effect: str = ""


def terminal_view(session: Session) -> TerminalView | None:
    presence = session.presence
    if not presence or not presence.alive:
        return None
    terminal = presence.terminal or Terminal()
    if session.machine:
        # No command is offered: here it would act on a local terminal that the other machine has named.
        place = f"tmux pane {terminal.pane}" if terminal.pane else terminal.device and f"terminal {terminal.device}"
        return TerminalView(f"{place} on {session.machine}") if place else None
    if presence.foreign or terminal.container:
        # A pane's id means another pane, or none, to this machine's tmux.
        pane = f"tmux pane {terminal.pane}, " if terminal.pane else ""
        return TerminalView(f"{pane}in a container{' or on another machine' if presence.foreign else ''}")
    if terminal.pane:
        tmux = shlex.join(["tmux", *(["-S", terminal.socket] if terminal.socket else [])])
        # The first works from inside tmux, and the second from outside.
        command = f"{tmux} switch-client -t {terminal.pane} || {tmux} attach -t {terminal.pane}"
        return TerminalView(f"tmux pane {terminal.pane}", command, "goes there")
    if terminal.device:
        # No command raises a window in every terminal, but a bell marks its tab.
        text = " in ".join(filter(None, [f"terminal {terminal.device.removeprefix('/dev/')}", terminal.program]))
        return TerminalView(text, f"printf '\\a' > {shlex.quote(terminal.device)}", "rings its bell")
    return TerminalView("in its background daemon") if terminal.daemon else None
