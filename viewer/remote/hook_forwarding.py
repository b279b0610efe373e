"""The sender's side of hooks: it stands in for a viewer on its machine, and passes each request to the real one."""

import itertools
import queue
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from viewer.errors import InputError
from viewer.hooks.client import DEADLINE_S
from viewer.hooks.listener import Listener
from viewer.hooks.messages import Held, HookRequest, OnClose, Reply, Send
from viewer.hooks.setups import Setups
from viewer.limits import MESSAGE_BYTES
from viewer.remote.messages import Message
from viewer.remote.pipe_protocol import HookAnswer, HookAsked, HookGone, HookState

_PAYLOAD_BYTES = MESSAGE_BYTES - 2**20


class HookForwarding:
    def __init__(self, state_dir: Path, send: Callable[[Message], None]) -> None:
        self._state_dir, self._setups, self._send = state_dir, Setups(state_dir), send
        self._listener: Listener | None = None
        self._numbers, self._waiting = itertools.count(), dict[int, Callable[[HookAnswer], None]]()
        self._state = HookState()

    def update(self, *, viewer_answers: bool) -> None:
        """Listens, on loopback, only while hooks are installed here and would get an answer."""
        if not (viewer_answers and self._setups.any_installed()):
            self.close()
            return
        listener = self._listener = self._listener or Listener(self._state_dir, self._forward, lambda: None)
        if (state := HookState(trouble=listener.trouble or "")) != self._state:
            self._state = state
            self._send(state)

    def close(self) -> None:
        if listener := self._listener:
            self._listener = None
            listener.close()

    def take(self, answer: HookAnswer) -> None:
        if receive := self._waiting.get(answer.number):
            receive(answer)

    def _forward(self, request: HookRequest, send: Send) -> OnClose:
        if len(request.payload) > _PAYLOAD_BYTES:
            raise InputError(f"it is larger than the limit of {_PAYLOAD_BYTES >> 20} MB for another machine")
        number, refusals = next(self._numbers), queue.SimpleQueue[str]()

        def receive(answer: HookAnswer) -> None:
            if not answer.refusal:
                send(Reply(answer.text) if answer.held_s is None else Held(answer.held_s, answer.text))
            refusals.put(answer.refusal)

        self._waiting[number], refusal = receive, "the viewer on the other machine did not answer in time"
        agent, payload, interface, scratchpad, *_ = request
        self._send(HookAsked(number=number, agent=agent, payload=payload, interface=interface, scratchpad=scratchpad))
        with suppress(queue.Empty):
            refusal = refusals.get(timeout=DEADLINE_S)
        if refusal:
            self._gone(number)
            raise InputError(refusal)
        return partial(self._gone, number)

    def _gone(self, number: int) -> None:
        del self._waiting[number]
        self._send(HookGone(number=number))
