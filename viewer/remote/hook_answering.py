"""The viewer's side of another machine's hooks: their requests go to the same service as those of this machine."""

import logging
import threading
from collections.abc import Callable

from viewer.errors import InputError
from viewer.follow.mirrors import MirrorFolder
from viewer.hooks.messages import Handler, Held, HookRequest, Reply
from viewer.remote.messages import BadMessage, Message
from viewer.remote.pipe_protocol import HookAnswer, HookAsked

# Each has a thread, as a local hook's connection does.
OPEN_REQUESTS = 200

log = logging.getLogger(__name__)


class HookAnswering:
    """For one connection, whose thread makes all the calls."""

    def __init__(
        self, folder: MirrorFolder, handler: Handler, send: Callable[[Message], None], refused: Callable[[str], None]
    ) -> None:
        self._folder, self._handler, self._send, self._refused = folder, handler, send, refused
        # By a request's number: set when its hook has gone.
        self._gone: dict[int, threading.Event] = {}
        self._slots = threading.Semaphore(OPEN_REQUESTS)

    def ask(self, asked: HookAsked) -> None:
        if asked.number in self._gone:
            raise BadMessage("two hook requests with one number")
        if not self._slots.acquire(blocking=False):
            self._refuse(asked, f"{OPEN_REQUESTS} of its requests are open already")
            return
        gone = self._gone[asked.number] = threading.Event()
        threading.Thread(target=self._answer, args=[asked, gone], name="remote-hook", daemon=True).start()

    def end(self, number: int) -> None:
        if gone := self._gone.pop(number, None):
            gone.set()

    def close(self) -> None:
        for number in list(self._gone):
            self.end(number)

    def _answer(self, asked: HookAsked, gone: threading.Event) -> None:
        def send(message: Held | Reply) -> None:
            held_s, text = message if isinstance(message, Held) else (None, message.text)
            self._send(HookAnswer(number=asked.number, held_s=held_s, text=text.encode(errors="replace").decode()))

        request = HookRequest(asked.agent, asked.payload, asked.interface, asked.scratchpad, self._folder)
        try:
            on_close = self._handler(request, send)
            gone.wait()
            on_close()
        except InputError as error:
            self._refuse(asked, str(error))
        except Exception as error:
            log.exception("A hook's request from %s failed", self._folder.machine)
            self._refuse(asked, f"the viewer failed on it ({type(error).__name__})")
        finally:
            self._slots.release()

    def _refuse(self, asked: HookAsked, reason: str) -> None:
        self._refused(f"a hook request that cannot be used ({reason})")
        self._send(HookAnswer(number=asked.number, refusal=reason))
