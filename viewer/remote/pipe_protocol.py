"""What `send` and a viewer say to each other over standard input and output, besides the changes.

`send` prints a greeting line. The viewer sends a `Ping`, and after the `Pong` its inventory. Then the changes come,
and between them the requests of that machine's hooks.
"""

import re
from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from viewer.remote.inventory import Held, Inventory
from viewer.remote.messages import PROTOCOL, Count, FileChange, Message, Status, Text
from viewer.version import __version__

GREETING = f"session-viewer {__version__} sends protocol {PROTOCOL}\n".encode()
# A login script may print something before it, even on the same line.
ANY_GREETING = re.compile(rb"session-viewer (?P<version>[!-~]{1,40}) sends protocol (?P<protocol>\d{1,9})\n\Z")
# Each side takes the connection for broken when the other has been silent for the second of these.
PING_EVERY_S, SILENCE_S = 3.0, 10.0
_FILES_PER_MESSAGE = 2_000


class Ping(Message):
    type: Literal["ping"] = "ping"
    # The viewer's monotonic clock, which comes back in the `Pong`.
    sent_ns: Count


class Pong(Message):
    type: Literal["pong"] = "pong"
    sent_ns: Count
    # The sender's clock.
    time_ns: Count


class Have(Message):
    """A part of the viewer's inventory."""

    type: Literal["have"] = "have"
    files: dict[str, Held]
    last: bool


class HookAsked(Message):
    """A hook on the sender's machine has a request."""

    type: Literal["hook_asked"] = "hook_asked"
    number: Count
    agent: Text
    payload: bytes
    interface: Text
    scratchpad: bool


class HookAnswer(Message):
    type: Literal["hook_answer"] = "hook_answer"
    number: Count
    # The reply. With `held_s`, a person is being asked, and this is the reply if no other follows in that time.
    text: str = ""
    held_s: float | None = None
    refusal: str = ""


class HookGone(Message):
    type: Literal["hook_gone"] = "hook_gone"
    number: Count


class HookState(Message):
    type: Literal["hook_state"] = "hook_state"
    # Why the hooks that are installed there do not reach the sender.
    trouble: Text = ""


ToSender = Annotated[Ping | Have | HookAnswer, Field(discriminator="type")]
ToViewer = Annotated[FileChange | Status | Pong | HookAsked | HookGone | HookState, Field(discriminator="type")]
TO_SENDER: TypeAdapter[ToSender] = TypeAdapter(ToSender)
TO_VIEWER: TypeAdapter[ToViewer] = TypeAdapter(ToViewer)


def in_parts(inventory: Inventory) -> Iterator[Have]:
    files = list(inventory.items())
    for start in range(0, len(files), _FILES_PER_MESSAGE):
        yield Have(files=dict(files[start : start + _FILES_PER_MESSAGE]), last=False)
    yield Have(files={}, last=True)
