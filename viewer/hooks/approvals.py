"""The requests that wait for a person, and the calls that were denied a short while ago. The first answer wins."""

import secrets
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal, NamedTuple

from viewer.errors import InputError
from viewer.hooks.calls import ReportedCall
from viewer.hooks.display import Display, display_of
from viewer.hooks.messages import Held, Reply, Send
from viewer.hooks.protocols.base import GRACE_S
from viewer.hooks.ruling import Ruling

# How long a settled request stays on the page, and how long it is remembered.
SHOWN_S, REMEMBERED_S = 6, 30 * 60
# How long the permission for one retry lasts.
RETRY_S = 10 * 60
MOST_REMEMBERED = 200

# "elsewhere" means that the agent went on, or stopped waiting.
Outcome = Literal["allowed", "refused", "blocked", "expired", "elsewhere"]
_SETTLED: dict[Outcome, str] = {
    "allowed": "Allowed from the browser.",
    "refused": "Refused from the browser.",
    "blocked": "Blocked by the rule.",
    "expired": "Nobody answered in time, so the call was denied.",
    "elsewhere": "Answered or cancelled in the terminal.",
}
_REFUSED = "The user refused this call in Session Viewer."
_UNANSWERED = "Session Viewer held this call for the user, who did not answer, so it was denied."
_RETRY_ADVICE = "Do not work around this. If the call is needed, ask the user, who can allow one identical retry."


class Conflict(InputError):
    """The request is not in a state that allows this."""


class Answer(NamedTuple):
    allow: bool
    message: str = ""
    # For questions: each answer by its question's text.
    answers: Mapping[str, str] = {}


@dataclass(eq=False)
class Approval:
    call: ReportedCall
    ruling: Ruling
    # "rule": a rule has stopped the call. "prompt": the agent itself asks for permission.
    kind: Literal["rule", "prompt"]
    # Whether the agent shows nothing while we hold it.
    is_blind: bool = False
    # The way to the hook, if it waits for us, and until when it does.
    send: Send | None = None
    deadline: float = float("inf")
    was_held: bool = False
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    at: float = field(default_factory=time.time)
    # Since when the terminal has shown the prompt, if it does.
    shown_at: float = field(default_factory=time.time)
    was_seen_waiting: bool = False
    outcome: Outcome | None = None
    settled_at: float = 0
    message: str = ""
    retry: Literal["granted", "used"] | None = None
    retry_until: float = 0

    @cached_property
    def display(self) -> Display:
        return display_of(self.call)

    @property
    def since(self) -> datetime:
        return datetime.fromtimestamp(self.at, UTC)

    @property
    def until(self) -> datetime | None:
        return datetime.fromtimestamp(self.deadline, UTC) if self.is_answerable and self.is_blind else None

    @property
    def is_answerable(self) -> bool:
        return self.send is not None and self.outcome is None

    @property
    def was_denied(self) -> bool:
        return self.kind == "rule" and self.outcome in ("blocked", "expired", "refused")

    @property
    def settled_words(self) -> str:
        return _SETTLED[self.outcome] if self.outcome else ""

    @property
    def retry_state(self) -> str | None:
        return None if self.retry == "granted" and time.time() > self.retry_until else self.retry

    @property
    def retry_ends(self) -> datetime:
        return datetime.fromtimestamp(self.retry_until, UTC)

    @property
    def fallback(self) -> str:
        """The reply if no person answers. A held call is denied, and a prompt is left to the terminal."""
        reason = f"{_UNANSWERED} {self.ruling.reason} {_RETRY_ADVICE}"
        return self.call.protocol.deny(reason) if self.kind == "rule" else ""

    def reply_to(self, answer: Answer) -> str:
        """Allowing a held call says nothing, so that the agent's own policy and prompt still apply."""
        protocol, refusal = self.call.protocol, f"{_REFUSED} {answer.message}".strip()
        if self.kind == "rule":
            return "" if answer.allow else protocol.deny(f"{refusal}\n{self.ruling.reason}")
        if answer.allow:
            return protocol.allow_prompt(self.call.block, answer.answers)
        return protocol.refuse_prompt(refusal)


def denial(ruling: Ruling) -> str:
    return f"Session Viewer blocked this call. {ruling.reason} {_RETRY_ADVICE}"


class Approvals:
    """Any thread may use it. `on_change` is called with each request that is added or changed, outside the lock."""

    def __init__(self, on_change: Callable[[Approval], None]) -> None:
        self._on_change, self._lock = on_change, threading.Lock()
        self._all: dict[str, Approval] = {}

    def open(self) -> list[Approval]:
        """Oldest first."""
        return [one for one in self._listed() if one.outcome is None]

    def shown(self) -> list[Approval]:
        """The open ones, and those that were settled a moment ago."""
        recent = time.time() - SHOWN_S
        return [one for one in self._listed() if one.outcome != "blocked" and (one.settled_at or recent) >= recent]

    def denied(self) -> list[Approval]:
        """Latest first. Of identical calls only the latest is listed."""
        recent = (one for one in self._listed() if one.was_denied and time.time() - one.settled_at < REMEMBERED_S)
        return sorted({one.call.identity: one for one in recent}.values(), key=lambda one: -one.at)

    def get(self, approval_id: str) -> Approval | None:
        return self._all.get(approval_id)

    def add(self, approval: Approval) -> Approval:
        with self._lock:
            settled = [one for one in self._all.values() if one.outcome and one.retry_state != "granted"]
            for one in settled[:-MOST_REMEMBERED]:
                del self._all[one.id]
            self._all[approval.id] = approval
        self._on_change(approval)
        return approval

    def hold(self, approval: Approval, send: Send, seconds: float) -> Approval:
        approval.send, approval.deadline, approval.was_held = send, time.time() + seconds, True
        send(Held(seconds + GRACE_S, approval.fallback))
        return self.add(approval)

    def answer(self, approval: Approval, answer: Answer) -> None:
        """Raises `Conflict` if it cannot be answered, or no longer, and `InputError` if the answer does not fit it."""
        with self._lock:
            if approval.outcome:
                raise Conflict(f"This request is already settled. {approval.settled_words}")
            if (send := approval.send) is None:
                raise Conflict("This prompt can be answered only in the agent's terminal.")
            if answer.allow:
                _check_allow(approval, answer)
            approval.outcome, approval.settled_at = "allowed" if answer.allow else "refused", time.time()
            approval.message = answer.message
        self._on_change(approval)
        send(Reply(approval.reply_to(answer)))

    def settle(self, approval: Approval, outcome: Outcome) -> None:
        """End it without an answer from a page, unless it is settled already. The hook gets the fallback."""
        with self._lock:
            if approval.outcome:
                return
            approval.outcome, approval.settled_at = outcome, time.time()
        self._on_change(approval)
        if approval.send:
            approval.send(Reply(approval.fallback))

    def release(self, approval: Approval) -> None:
        """Let a prompt's hook go. The request stays open, for the terminal to answer."""
        with self._lock:
            if approval.outcome or (send := approval.send) is None:
                return
            approval.send, approval.deadline, approval.shown_at = None, float("inf"), time.time()
        send(Reply())
        self._on_change(approval)

    def grant_retry(self, approval: Approval) -> None:
        with self._lock:
            if not approval.was_denied or time.time() - approval.settled_at > REMEMBERED_S:
                raise Conflict("Only a call that a rule has just stopped can be allowed once.")
            if approval.retry_state:
                raise Conflict("This call has been allowed once already.")
            approval.retry, approval.retry_until = "granted", time.time() + RETRY_S
        self._on_change(approval)

    def use_retry(self, call: ReportedCall) -> bool:
        with self._lock:
            granted = (one for one in self._all.values() if one.retry_state == "granted")
            if approval := next((one for one in granted if one.call.identity == call.identity), None):
                approval.retry = "used"
        if approval:
            self._on_change(approval)
        return approval is not None

    def _listed(self) -> list[Approval]:
        with self._lock:
            return list(self._all.values())


def _check_allow(approval: Approval, answer: Answer) -> None:
    if approval.display.is_too_long:
        raise Conflict("This request is too long to be shown whole, so it cannot be allowed from here.")
    asked = {question.text for question in approval.display.questions} if approval.kind == "prompt" else set()
    if asked != {question for question, given in answer.answers.items() if given.strip()}:
        raise InputError("Give one answer for each question." if asked else "This request has no questions.")
