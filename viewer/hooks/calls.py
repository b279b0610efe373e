"""The calls that hooks have reported. The log often has a call only after it has run."""

import secrets
import threading
from collections import deque
from datetime import UTC, datetime
from typing import Literal

from viewer.agents.records import canonical
from viewer.agents.results import Result, complete
from viewer.hooks.events import HookEvent
from viewer.hooks.matchup import Sighting, fingerprint
from viewer.hooks.ruling import Ruling
from viewer.model.blocks import Block, Place
from viewer.model.calls import Call, call_of
from viewer.model.ids import block_id, digest
from viewer.secrets.sightings import names_secret_file

# "new" is not judged yet, "passed" was left to the agent, and "stopped" waits for a person or was denied.
CallState = Literal["new", "passed", "stopped"]
# Arguments that only explain a call to the user. A model rewords them when it tries again.
_EXPLANATIONS = {"shell": ("description", "justification"), "write": ("instruction", "justification")}
# Sorts a reported call after any logged one of the same time.
_LAST_ORDER = 2**62


class ReportedCall:
    def __init__(self, event: HookEvent) -> None:
        self.id, self.protocol, self.machine = secrets.token_hex(8), event.protocol, event.request.machine
        self.root, self.session, self.cwd = event.root, event.session, event.payload.cwd
        # By the agent's clock, as it is compared with the calls in the log.
        self.at = event.at + event.clock_ahead
        self.call_id = event.payload.tool_use_id
        time = datetime.fromtimestamp(self.at, UTC)
        self.block = Block(block_id(self.call_id or self.id), "tool_call", _LAST_ORDER, time)
        self.protocol.describe(self.block, event.payload)
        self.state: CallState = "new"
        # Whether it may still be waiting or running.
        self.is_open = True
        self.was_prompted = False
        self.ruling: Ruling | None = None
        explanations = _EXPLANATIONS.get(self.block.kind or "", ())
        args = {name: value for name, value in (self.block.args or {}).items() if name not in explanations}
        # Equal for calls that do the same thing in the same session and folder.
        self.identity = digest(self.session, self.cwd or "", self.block.tool or "", canonical(args))

    @property
    def call(self) -> Call:
        return call_of(self.session, self.block, self.at, self.cwd)

    @property
    def has_secrets(self) -> bool:
        return bool(self.block.secrets) or names_secret_file(self.block)

    @property
    def sighting(self) -> Sighting:
        exact = self.protocol.has_logged_ids and bool(self.call_id)
        return Sighting(self.block.id, exact, fingerprint(self.block.kind, self.block.target), self.at)

    def finish(self, result: Result) -> None:
        complete(self.block, result, Place(0, 0, 0, 0), 1, None)
        if not result.output:
            # A hook may not pass the output on, so its absence does not show that no secret was seen.
            self.block.secret_files = None
        self.block.output, self.is_open = None, False


class Family:
    """The latest reported calls of one session and its sub-agents. Hold `lock` while using it."""

    def __init__(self, history_size: int) -> None:
        # Notified at each new call.
        self.lock = threading.Condition()
        self._size = history_size
        self._calls: dict[str, deque[ReportedCall]] = {}
        # For each sub-agent, the calls that were open when it started, one of which started it.
        self._starters: dict[str, list[ReportedCall]] = {}

    @property
    def calls(self) -> list[ReportedCall]:
        return sorted((one for calls in self._calls.values() for one in calls), key=lambda one: one.at)

    @property
    def sessions(self) -> list[str]:
        return list(self._calls.keys() | self._starters.keys())

    def add(self, call: ReportedCall) -> None:
        self._calls.setdefault(call.session, deque(maxlen=self._size + 1)).append(call)
        self.lock.notify_all()

    def open_calls(self, session: str) -> list[ReportedCall]:
        return [one for one in self._calls.get(session, ()) if one.is_open]

    def find(self, seen: ReportedCall, *, for_prompt: bool = False) -> ReportedCall | None:
        """The open call that a later event is about. A prompt has no id, and may lack some of the arguments."""
        candidates = self.open_calls(seen.session)
        if seen.call_id:
            return next((one for one in candidates if one.call_id == seen.call_id), None)
        # The latest comes first, since a call that was refused in the terminal is not reported to have ended.
        candidates = [one for one in reversed(candidates) if not (for_prompt and one.was_prompted)]
        alike = [one for one in candidates if one.identity == seen.identity]
        alike += [one for one in candidates if one.sighting.fingerprint == seen.sighting.fingerprint]
        if for_prompt:
            alike += [one for one in candidates if seen.protocol.is_prompt_for(seen.block, one.block)]
        return next(iter(alike), None)

    def close_calls(self, session: str) -> list[ReportedCall]:
        """Returns those that were open."""
        for one in (calls := self.open_calls(session)):
            one.is_open = False
        return calls

    def sub_agent_started(self, event: HookEvent) -> None:
        self._starters[event.session] = [one for one in self.open_calls(event.root) if one.block.kind == "agent"]

    def is_in_foreground(self, session: str) -> bool:
        """For a sub-agent, whether the call that started it is known to be waiting for it still."""
        starters = self._starters.get(session)
        return bool(starters) and all(one.is_open for one in starters or ())
