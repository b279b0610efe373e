"""What a session is doing, with the reason for saying so."""

from datetime import datetime
from typing import Literal, NamedTuple

from msgspec import Struct

Status = Literal["working", "waiting", "idle", "failed", "ended", "unknown"]
# Reasons for waiting.
FOR_PERMISSION, FOR_ANSWER, IN_DIALOG = "for permission", "for an answer", "in a dialog"
# A reason for an unknown status.
UNREACHABLE = "its machine is unreachable"
# A reason for having ended.
GONE = "its process is gone"


class StatusReport(NamedTuple):
    status: Status
    reason: str
    since: datetime | None
    # False if the status rests on inference.
    certain: bool = True


class Terminal(Struct, frozen=True):
    """Where an agent's process runs."""

    # Such as `/dev/pts/3`.
    device: str | None = None
    # The program that shows it, such as `sshd` or `konsole`.
    program: str | None = None
    # A tmux pane, such as `%3`, and the socket of its server.
    pane: str | None = None
    socket: str | None = None
    # It runs in a background process of its agent, and no terminal is known to show it.
    daemon: bool = False
    # It runs in a container, whose terminals are not this machine's.
    container: bool = False


class Presence(Struct, frozen=True):
    """The state of an agent's process, as known from outside its log."""

    alive: bool
    # None if the process is known to exist but reports no status.
    status: Status | None = None
    reason: str = ""
    # When the status began or, if the process has exited, when we noticed.
    since: datetime | None = None
    # The id of the block whose call waits for permission or is running, if that is known.
    call: str | None = None
    # False if the status is inferred, or the process cannot be seen.
    certain: bool = True
    # The process is in a container or on another machine, so only its status file says that it is alive.
    foreign: bool = False
    # When the status file of such a process was last written.
    written: datetime | None = None
    terminal: Terminal | None = None
    # A pending call starts no process, so the process looks the same whether or not it shows a permission prompt.
    may_be_asking: bool = False


class HookReport(Struct, frozen=True):
    """A session's status as its latest hook event gives it."""

    status: Status
    reason: str
    since: datetime
    # For a wait: our id for the call that it is about, and that call in words.
    call: str = ""
    detail: str = ""
    # Whether a hook is still connected, waiting for an answer.
    is_held: bool = False
    # Whether the agent's log shows at once that its prompt was answered.
    shows_answer: bool = False
