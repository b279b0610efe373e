"""Giving an agent its project's scratchpad, at the start of a session and after each compaction."""

import logging
import time
from contextlib import suppress

from cachetools import LRUCache

from viewer.errors import InputError
from viewer.hooks.events import HookEvent
from viewer.scratchpad.memory import Memory, ScratchpadError
from viewer.scratchpad.view import memory_in
from viewer.store.connections import Readers
from viewer.store.hook_data import GivenContext, HookData

_CUT = "\n\n[Cut here: a hook cannot give this agent more. See .scratchpad/memory/scratchpad.md.]\n"
_STEP_CHARS = 100

log = logging.getLogger(__name__)


class Contexts:
    def __init__(self, data: HookData, budget: int) -> None:
        self._data, self._budget = data, budget
        # For each session, the last compaction that it has been given the scratchpad after, or "" for its start.
        self._given_after = LRUCache[str, str](1_000)

    def due(self, event: HookEvent, index: Readers) -> str:
        """The text to give with this event, if any."""
        request, protocol = event.request, event.protocol
        if not request.scratchpad or event.session != event.root:
            return ""
        if event.kind not in protocol.context_events:
            return ""
        if event.kind != "session_start":
            with index.snapshot() as store:
                session = store.sessions.get(event.session)
                gaps = store.blocks.notes(event.session, "gap", session.last_order, 1) if session else []
            if self._given_after.get(event.session) == (gap := gaps[0].id if gaps else ""):
                return ""
            self._given_after[event.session] = gap
        memory = memory_in(event.payload.cwd, request.mirror.path if request.mirror else None)
        return rendered(memory, self._budget, protocol.context_bytes) if memory else ""

    def note_given(self, session: str, text: str) -> None:
        try:
            self._data.set_context(session, GivenContext(time.time(), text))
        except InputError as error:
            log.warning("The scratchpad that an agent was given cannot be stored: %s", error)

    def given(self, session: str) -> GivenContext | None:
        with suppress(InputError):
            return self._data.context(session)
        return None


def rendered(memory: Memory, budget: int, most_bytes: int) -> str:
    """Whole blocks are left out until it fits, which the budget-gap marker says. A single long one is cut."""
    try:
        scratchpad = memory.read_settled()
    except ScratchpadError as error:
        return f"This project has a scratchpad, but it cannot be read: {error}"
    if not scratchpad.exists:
        return ""
    section, budget = scratchpad.section(budget), min(budget, most_bytes)
    while len(section.text.encode()) > most_bytes and budget > 0:
        section, budget = scratchpad.section(budget), budget - _STEP_CHARS
    if len(data := section.text.encode()) <= most_bytes:
        return section.text
    ending = _CUT + (section.gap.marker if section.gap else "")
    return data[: most_bytes - len(ending.encode())].decode(errors="ignore") + ending
