"""What passes between a transport and the hook service: a request in, then perhaps `Held`, then one `Reply`."""

from collections.abc import Callable
from typing import NamedTuple

from viewer.follow.mirrors import MirrorFolder


class HookRequest(NamedTuple):
    agent: str
    # The JSON that the agent wrote, unchecked.
    payload: bytes
    # Claude Code's name for the interface that it runs in.
    interface: str = ""
    # Whether the hook was installed with `--scratchpad`.
    scratchpad: bool = False
    # Of the machine that it comes from. None stands for this one.
    mirror: MirrorFolder | None = None

    @property
    def machine(self) -> str | None:
        return self.mirror.machine if self.mirror else None


class Held(NamedTuple):
    """A person is being asked. If no reply comes within `seconds`, or the connection ends, `fallback` is the reply."""

    seconds: float
    fallback: str


class Reply(NamedTuple):
    """What the hook prints: one line of JSON or, to leave the agent to its own rules, nothing."""

    text: str = ""


# Any thread may call it, and it raises nothing.
Send = Callable[[Held | Reply], None]
# A transport calls it when the hook has gone, whether or not it had its reply.
OnClose = Callable[[], None]
# Raises `InputError` for a request that it refuses.
Handler = Callable[[HookRequest, Send], OnClose]
