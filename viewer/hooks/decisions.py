"""What was decided about each call: stored as user data, and matched with the logged calls for pages."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from msgspec.structs import replace

from viewer.errors import InputError
from viewer.hooks.calls import ReportedCall
from viewer.hooks.matchup import MOST_APART_S, Sighting, match_up
from viewer.model.calls import Call
from viewer.model.hits import Hit
from viewer.model.sessions import Session
from viewer.store.hook_data import Decision, DecisionOutcome, HookData
from viewer.store.store import Store

NOT_CHECKED = "not checked"
_PHRASES: dict[DecisionOutcome, str] = {
    "checked": "",
    "warned": "warned by {rule}",
    "asked": "asked by {rule}",
    "held": "held by {rule}",
    "blocked": "blocked by {rule}",
    "expired": "blocked by {rule}: no answer",
    "allowed": "allowed from the browser",
    "refused": "refused from the browser",
    "retried": "allowed once from the browser",
}
# The kinds of call whose hooks can be matched with the log well enough to say that there was none.
_CHECKED_KINDS = ("shell", "write", "read", "network")
_MOST_UNSAVED = 10_000


class Decisions:
    """They are written by one thread, after the hook has its reply, and count from the moment that they are made."""

    def __init__(self, data: HookData, enforces: bool, on_change: Callable[[set[str]], None]) -> None:
        # Why decisions cannot be stored.
        self.trouble: str | None = None
        self.revision = 0
        self._data, self._on_change, self._lock = data, on_change, threading.Lock()
        self._enforces = enforces
        self._unsaved = deque[Decision](maxlen=_MOST_UNSAVED)
        self._writer = ThreadPoolExecutor(1, "decisions")

    def close(self) -> None:
        self._writer.shutdown()

    def record(self, call: ReportedCall, outcome: DecisionOutcome, rule: str = "", message: str = "") -> None:
        about = (call.id, call.protocol.agent, call.root, *call.sighting)
        with self._lock:
            self._unsaved.append(Decision(*about, outcome, rule, message, time.time()))
            self.revision += 1
        if outcome != "checked":
            self._on_change({call.root, call.session})
        # The writer refuses work once the viewer is stopping.
        with suppress(RuntimeError):
            self._writer.submit(self._save)

    def on_calls(self, store: Store, session: Session, calls: Sequence[Call]) -> dict[str, str]:
        """Words for the rows of these calls, by block. A call that ran after enforcing began, unseen, is marked."""
        root, times = store.sessions.family(session.id)[0], [call.at for call in calls]
        decided = self._last_on_each(store, root, times)
        words, since = {}, self._checked_since(session, root)
        for call in calls:
            if decision := decided.get((call.session, call.block)):
                words[call.block] = phrase(decision)
            elif call.at > since and call.kind in _CHECKED_KINDS and call.outcome in ("ok", "error"):
                words[call.block] = "" if call.plumbing else NOT_CHECKED
        return {block: text for block, text in words.items() if text}

    def on_hits(self, store: Store, hits: Iterable[Hit]) -> list[Hit]:
        """The hits, each with the words for the decision on its call."""
        hits, times = list(hits), defaultdict[str, list[float]](list)
        roots = {session: store.sessions.family(session)[0] for session in {hit.session for hit in hits}}
        for hit in hits:
            times[roots[hit.session]] += [hit.time.timestamp()] if hit.time else []
        decided: dict[tuple[str, str], Decision] = {}
        for root in times:
            decided |= self._last_on_each(store, root, times[root])
        return [_with_decision(hit, decided.get((hit.session, hit.block))) for hit in hits]

    def may_label(self, store: Store, session: Session) -> bool:
        """Whether `on_calls` may have words for any of its calls."""
        root = store.sessions.family(session.id)[0]
        with self._lock:
            is_unsaved = any(one.session == root for one in self._unsaved)
        with suppress(InputError):
            if is_unsaved or self._data.has_decisions(root):
                return True
        return is_unsaved or session.activity > self._checked_since(session, root)

    def with_calls(
        self, store: Store, root: str, start: float = 0, end: float = float("inf")
    ) -> list[tuple[Decision, Call | None]]:
        """A family's decisions from around these times, oldest first, each with its call if the log has that."""
        start, end = start - MOST_APART_S, end + MOST_APART_S
        with self._lock:
            found = {one for one in self._unsaved if one.session == root and start <= one.called <= end}
        with suppress(InputError):
            found.update(self._data.decisions(root, start, end))
        if not found:
            return []
        sightings = {one.call: Sighting(one.block, one.exact, one.fingerprint, one.called) for one in found}
        logged = list(store.calls.between(store.sessions.with_descendants(root), start, end, arguments=False))
        matched = match_up(list(sightings.values()), logged)
        calls = {call: matched.get(index) for index, call in enumerate(sightings)}
        return [(one, calls[one.call]) for one in sorted(found, key=lambda one: one.time)]

    def _last_on_each(self, store: Store, root: str, times: list[float]) -> dict[tuple[str, str], Decision]:
        """By session and block."""
        pairs = self.with_calls(store, root, min(times), max(times)) if times else []
        return {(call.session, call.block): decision for decision, call in pairs if call}

    def _checked_since(self, session: Session, root: str) -> float:
        """From when the user would expect its calls to be checked: if some were, or if this viewer enforces."""
        with suppress(InputError):
            if (self._enforces and not session.machine) or self._data.has_decisions(root, "checked"):
                return self._data.first_check(session.agent) or float("inf")
        return float("inf")

    def _save(self) -> None:
        with self._lock:
            batch = list(self._unsaved)
        if not batch:
            return
        trouble = None
        try:
            self._data.add_decisions(batch)
            with self._lock:
                self._unsaved = deque((one for one in self._unsaved if one not in batch), _MOST_UNSAVED)
        except InputError as error:
            trouble = f"Decisions cannot be stored: {error}."
        if trouble != self.trouble:
            self.trouble = trouble
            self._on_change(set())


def phrase(decision: Decision) -> str:
    return _PHRASES[decision.outcome].format(rule=decision.rule)


def _with_decision(hit: Hit, decision: Decision | None) -> Hit:
    if decision is None or decision.outcome == "checked":
        return hit
    # The agent's own policy or prompt can still refuse a call that we let go.
    was_let_go = decision.outcome in ("warned", "asked", "allowed", "retried")
    return replace(
        hit, decision=phrase(decision) + (", then refused" if was_let_go and hit.logged_verdict == "block" else "")
    )
