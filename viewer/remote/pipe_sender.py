"""The sending end of a pipe to a viewer. It ends when the viewer does."""

import threading
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import IO

from viewer.errors import InputError
from viewer.remote.frames import read_message, write_message
from viewer.remote.hook_forwarding import HookForwarding
from viewer.remote.inventory import Inventory
from viewer.remote.messages import BadMessage, Message
from viewer.remote.pipe_protocol import GREETING, SILENCE_S, TO_SENDER, HookAnswer, Ping, Pong, ToSender
from viewer.remote.sender import Sender

# A broken network gives no end of input, so the viewer counts as gone when it has not pinged for this long.
_GONE_S = 60.0
_HOOKS_EVERY_S = 1.0


class PipeSender:
    def __init__(self, source: IO[bytes], sink: IO[bytes], state_dir: Path) -> None:
        self._source, self._sink, self._sink_lock = source, sink, threading.Lock()
        self._hooks = HookForwarding(state_dir, self._send)
        self._inventory: Inventory = {}
        self._has_inventory, self._ended = threading.Event(), threading.Event()
        self._heard_at = time.monotonic()
        self._failure: BadMessage | None = None

    def run(self, roots: list[str], *, notifications: bool) -> None:
        self._sink.write(GREETING)
        self._sink.flush()
        threading.Thread(target=self._listen, name="viewer", daemon=True).start()
        self._has_inventory.wait(_GONE_S)
        if self._is_wanted:
            threading.Thread(target=self._keep_hooks, name="hooks", daemon=True).start()
            with closing(self._hooks), closing(Sender(roots, self._inventory, notifications=notifications)) as sender:
                while self._is_wanted:
                    for change in sender.step():
                        self._send(change)
                    sender.wait()
        if self._failure:
            raise InputError(f"the viewer sent {self._failure}")

    @property
    def _is_wanted(self) -> bool:
        is_heard = time.monotonic() - self._heard_at < _GONE_S
        return is_heard and self._has_inventory.is_set() and not self._ended.is_set()

    def _listen(self) -> None:
        try:
            with suppress(OSError):
                while message := read_message(self._source, TO_SENDER):
                    self._heard_at = time.monotonic()
                    self._receive(message)
        except BadMessage as error:
            self._failure = error
        finally:
            self._ended.set()
            self._has_inventory.set()

    def _keep_hooks(self) -> None:
        """In a thread, since a broken network can block the main one. No agent may then wait for an answer."""
        with suppress(OSError):
            while not self._ended.is_set():
                self._hooks.update(viewer_answers=time.monotonic() - self._heard_at < SILENCE_S)
                self._ended.wait(_HOOKS_EVERY_S)

    def _receive(self, message: ToSender) -> None:
        if isinstance(message, Ping):
            self._send(Pong(sent_ns=message.sent_ns, time_ns=time.time_ns()))
        elif isinstance(message, HookAnswer):
            self._hooks.take(message)
        elif not self._has_inventory.is_set():
            self._inventory |= message.files
            if message.last:
                self._has_inventory.set()

    def _send(self, message: Message) -> None:
        with self._sink_lock:
            write_message(self._sink, message)
