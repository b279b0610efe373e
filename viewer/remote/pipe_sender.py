"""The sending end of a pipe to a viewer. It ends when the viewer does."""

import threading
import time
from contextlib import closing, suppress
from typing import IO

from viewer.errors import InputError
from viewer.remote.frames import read_message, write_message
from viewer.remote.inventory import Inventory
from viewer.remote.messages import BadMessage, Message
from viewer.remote.pipe_protocol import GREETING, TO_SENDER, Have, Ping, Pong
from viewer.remote.sender import Sender

# A broken network gives no end of input, so the viewer counts as gone when it has not pinged for this long.
_SILENCE_S = 120.0


class PipeSender:
    def __init__(self, source: IO[bytes], sink: IO[bytes]) -> None:
        self._source, self._sink, self._sink_lock = source, sink, threading.Lock()
        self._inventory: Inventory = {}
        self._has_inventory, self._ended = threading.Event(), threading.Event()
        self._heard_at = time.monotonic()
        self._failure: BadMessage | None = None

    def run(self, roots: list[str], *, notifications: bool) -> None:
        self._sink.write(GREETING)
        self._sink.flush()
        threading.Thread(target=self._listen, name="viewer", daemon=True).start()
        self._has_inventory.wait(_SILENCE_S)
        if self._is_wanted:
            with closing(Sender(roots, self._inventory, notifications=notifications)) as sender:
                while self._is_wanted:
                    for change in sender.step():
                        self._send(change)
                    sender.wait()
        if self._failure:
            raise InputError(f"the viewer sent {self._failure}")

    @property
    def _is_wanted(self) -> bool:
        is_heard = time.monotonic() - self._heard_at < _SILENCE_S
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

    def _receive(self, message: Ping | Have) -> None:
        if isinstance(message, Ping):
            self._send(Pong(sent_ns=message.sent_ns, time_ns=time.time_ns()))
        elif not self._has_inventory.is_set():
            self._inventory |= message.files
            if message.last:
                self._has_inventory.set()

    def _send(self, message: Message) -> None:
        with self._sink_lock:
            write_message(self._sink, message)
