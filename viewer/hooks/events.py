"""A hook's payload, checked and put in terms that are the same for every agent."""

import time
from typing import NamedTuple

from viewer.errors import InputError
from viewer.hooks.messages import HookRequest
from viewer.hooks.payload import Payload
from viewer.hooks.protocols.base import EventKind, HookProtocol
from viewer.hooks.protocols.registry import PROTOCOLS
from viewer.model.ids import session_id


class HookEvent(NamedTuple):
    request: HookRequest
    protocol: HookProtocol
    payload: Payload
    # None for an event that means nothing to us.
    kind: EventKind | None
    # The ids of the top-level session, and of the session or sub-agent that the event is about.
    root: str
    session: str
    # When it arrived, in seconds since 1970.
    at: float
    # By how many seconds the clock that dates the agent's log is ahead of ours.
    clock_ahead: int = 0

    @property
    def is_interactive(self) -> bool:
        return self.protocol.is_interactive(self.request.interface)


def event_of(request: HookRequest) -> HookEvent:
    """Raises `InputError`."""
    at = time.time()
    if (protocol := PROTOCOLS.get(request.agent)) is None:
        raise InputError(f"there are no hooks for an agent named {request.agent[:40]!r}")
    payload = Payload.parse(request.payload)
    kind = protocol.kind_of(payload)
    if kind in ("before", "after", "permission") and not (payload.tool_name or payload.details):
        raise InputError(f"its {payload.hook_event_name} event names no tool")
    root = session_id(protocol.agent, payload.session_id)
    session = protocol.sub_agent_id(root, payload.agent_id) if payload.agent_id else root
    return HookEvent(
        request, protocol, payload, kind, root, session, at, request.mirror.clock_ahead() if request.mirror else 0
    )
