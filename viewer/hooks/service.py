"""Answers hooks: a request in, then perhaps "held", then one reply out. It knows nothing of the transport."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from cachetools import LRUCache

from viewer.agents.results import Result
from viewer.agents.vocabulary import action_of
from viewer.config import Settings
from viewer.events.hub import EventHub
from viewer.events.update import Update
from viewer.hits.reload import LoadedRules
from viewer.hooks.approvals import Approval, Approvals, denial
from viewer.hooks.calls import Family, ReportedCall
from viewer.hooks.context import Contexts
from viewer.hooks.decisions import Decisions
from viewer.hooks.enforcement import judge
from viewer.hooks.events import HookEvent, event_of
from viewer.hooks.messages import HookRequest, OnClose, Reply, Send
from viewer.hooks.prompts import answered_elsewhere
from viewer.hooks.ruling import Ruling
from viewer.hooks.setups import Setups
from viewer.hooks.statuses import report_after, report_of
from viewer.model.machines import id_suffix
from viewer.model.status import HookReport
from viewer.store.connections import Readers
from viewer.store.hook_data import HookData

# How long a call waits for the hooks of the calls that run beside it, before the rules see it.
GATHER_S = 0.02
# And how long if the log shows that one of those would stop it.
EXPECT_S = 0.75
WATCH_EVERY_S = 0.1
MOST_FAMILIES = 200

log = logging.getLogger(__name__)


class HookService:
    """Any thread may use it."""

    def __init__(
        self,
        settings: Settings,
        index: Readers,
        rules: LoadedRules,
        events: EventHub,
        report: Callable[[str, HookReport | None], None],
    ) -> None:
        self._settings, self._index, self._rules, self._events, self._report = settings, index, rules, events, report
        data = HookData(settings.state_dir)
        self.setups, self.contexts = Setups(settings.state_dir), Contexts(data, settings.budget)
        self.approvals, self.decisions = (
            Approvals(self._approval_changed),
            Decisions(data, settings.enforce, self._announce),
        )
        self._families = LRUCache[tuple[str | None, str], Family](MOST_FAMILIES)
        self._lock, self._report_lock = threading.Lock(), threading.Lock()
        self._has_open, self._is_closed = threading.Event(), False
        threading.Thread(target=self._watch, name="approvals", daemon=True).start()

    def close(self) -> None:
        self._is_closed = True
        self._has_open.set()
        self.decisions.close()

    def handle(self, request: HookRequest, send: Send) -> OnClose:
        """Returns when it has sent the reply or `Held`. Raises `InputError`, having changed and sent nothing."""
        event = self._on_its_machine(event_of(request))
        call = ReportedCall(event) if event.kind in ("before", "permission", "after") else None
        if request.machine is None:
            self.setups.note_event(event.protocol)
        with self._lock:
            family = self._families.setdefault((request.machine, event.root), Family(self._settings.history))
        held = None
        if call and event.kind == "before":
            held = self._before(event, family, call, send)
        elif call and event.kind == "permission":
            held = self._permission(event, family, call, send)
        else:
            self._observe(event, family, call)
            self._give_context(event, send)
        return partial(self._hook_gone, held)

    def _on_its_machine(self, event: HookEvent) -> HookEvent:
        """Another machine cannot speak for a session that is not its own. It gets the ids that its log would."""
        if (machine := event.request.machine) is None:
            return event
        suffix, ids = id_suffix(machine), (event.root, event.session)
        with suppress(sqlite3.DatabaseError), self._index.snapshot() as store:
            root, session = (one + suffix if store.machines.foreign_source(one, machine) else one for one in ids)
            return event._replace(root=root, session=session)
        return event

    def _before(self, event: HookEvent, family: Family, call: ReportedCall, send: Send) -> Approval | None:
        with family.lock:
            family.add(call)
        self._update_status(call.session, report_after("before", event.at, action_of(call.block)))
        if not self._settings.enforce:
            send(Reply())
            return None
        time.sleep(max(0, min(GATHER_S, event.at + GATHER_S - time.time())))
        with family.lock:
            ruling = self._judge(call, family)
            while ruling.awaits_batch and (left := event.at + EXPECT_S - time.time()) > 0 and family.lock.wait(left):
                ruling = self._judge(call, family)
            is_retry = ruling.action in ("deny", "ask") and self.approvals.use_retry(call)
            call.state = "passed" if is_retry or ruling.action in ("warn", "pass") else "stopped"
        protocol = event.protocol
        if is_retry:
            send(Reply())
            self.decisions.record(call, "retried", ruling.rule)
        elif ruling.action == "deny":
            self.approvals.add(Approval(call, ruling, "rule", outcome="blocked", settled_at=time.time()))
            send(Reply(protocol.deny(denial(ruling))))
        elif ruling.action == "ask" and event.is_interactive:
            self.decisions.record(call, "asked", ruling.rule)
            send(Reply(protocol.ask(f"Session Viewer asks. {ruling.reason}")))
        elif ruling.action == "ask":
            self.decisions.record(call, "held", ruling.rule)
            return self.approvals.hold(Approval(call, ruling, "rule", is_blind=True), send, protocol.blind_hold_s)
        else:
            send(Reply(protocol.warn(f"Session Viewer warns. {ruling.reason}") if ruling.action == "warn" else ""))
            self.decisions.record(call, "warned" if ruling.action == "warn" else "checked", ruling.rule)
        return None

    def _permission(self, event: HookEvent, family: Family, seen: ReportedCall, send: Send) -> Approval | None:
        protocol = event.protocol
        with family.lock:
            if (call := family.find(seen, for_prompt=True)) is None:
                family.add(call := seen)
            elif protocol.answers_prompts:
                # Another hook may have changed the arguments. The person must see those that are asked about.
                seen.block.id = call.block.id
                call.block, call.ruling = seen.block, call.ruling if call.identity == seen.identity else None
            call.was_prompted = True
            ruling = call.ruling or self._judge(call, family)
            is_shared = event.is_interactive and (event.session == event.root or family.is_in_foreground(event.session))
        approval = Approval(call, ruling, "prompt", is_blind=not is_shared)
        if is_shared or (protocol.answers_prompts and self._settings.hold_prompts):
            return self.approvals.hold(approval, send, protocol.shared_hold_s if is_shared else protocol.blind_hold_s)
        self.approvals.add(approval)
        send(Reply())
        return None

    def _observe(self, event: HookEvent, family: Family, seen: ReportedCall | None) -> None:
        """Takes in an event that needs no decision."""
        kind, ended, sessions = event.kind, list[ReportedCall](), [event.session]
        if kind is None or (kind == "session_start" and event.payload.source == "compact"):
            return
        with family.lock:
            if seen:
                if (call := family.find(seen)) is None:
                    family.add(call := seen)
                call.finish(event.protocol.result(event.payload))
                ended.append(call)
            elif kind == "agent_start":
                family.sub_agent_started(event)
            else:
                sessions += family.sessions if kind == "session_end" else []
                ended += [call for session in sessions for call in family.close_calls(session)]
        for approval in self.approvals.open():
            if approval.call in ended:
                self.approvals.settle(approval, "elsewhere")
        for session in set(sessions):
            self._update_status(session, report_after(kind, event.at))

    def _give_context(self, event: HookEvent, send: Send) -> None:
        text = self.contexts.due(event, self._index)
        send(Reply(event.protocol.context(event.payload.hook_event_name, text) if text else ""))
        if text:
            self.contexts.note_given(event.session, text)
            self._announce({event.session})

    def _judge(self, call: ReportedCall, family: Family) -> Ruling:
        try:
            with self._index.snapshot() as store:
                call.ruling = judge(call, family.calls, store, self._rules.evaluator)
        except Exception as error:
            # The index may be in the middle of a rebuild. The calls that hooks have reported are still known.
            is_foreseen = isinstance(error, sqlite3.DatabaseError | OSError)
            log.warning("A call is checked without its log: %s", error, exc_info=not is_foreseen)
            call.ruling = judge(call, family.calls, None, self._rules.evaluator)
        return call.ruling

    def _hook_gone(self, held: Approval | None) -> None:
        if held and held.send:
            self.approvals.settle(held, "elsewhere")

    def _approval_changed(self, approval: Approval) -> None:
        call, outcome = approval.call, approval.outcome
        if outcome in ("blocked", "expired", "refused", "allowed") and not approval.retry:
            if outcome != "allowed":
                call.finish(Result(outcome="denied"))
            self.decisions.record(call, outcome, approval.ruling.rule, approval.message)
        if not approval.retry:
            # After a prompt that ended elsewhere, other evidence must say whether the agent goes on.
            self._update_status(call.session, None if outcome == "elsewhere" else report_after("after", time.time()))
        self._has_open.set()
        self._announce({call.root, call.session})

    def _update_status(self, session: str, otherwise: HookReport | None) -> None:
        """A session with an open request waits, whatever else it does meanwhile."""
        with self._report_lock:
            waiting = next((one for one in self.approvals.open() if one.call.session == session), None)
            self._report(session, report_of(waiting) if waiting else otherwise)

    def _announce(self, sessions: set[str]) -> None:
        self._events.publish(Update(changed=sessions))

    def _watch(self) -> None:
        """Ends the requests whose time is up, and those that were answered in the terminal."""
        looked_at: object = None
        while self._has_open.wait() and not self._is_closed:
            self._has_open.clear()
            while not self._is_closed and (approvals := self.approvals.open()):
                for approval in approvals:
                    if time.time() >= approval.deadline:
                        self._expire(approval)
                # After each change to the index, and at least every second.
                if looked_at != (looked_at := (self._events.revision, int(time.monotonic()))):
                    self._end_answered([one for one in approvals if one.kind == "prompt"])
                time.sleep(WATCH_EVERY_S)

    def _expire(self, approval: Approval) -> None:
        if approval.kind == "rule":
            self.approvals.settle(approval, "expired")
        else:
            self.approvals.release(approval)

    def _end_answered(self, asked: list[Approval]) -> None:
        try:
            with self._index.snapshot() as store:
                over = answered_elsewhere(asked, store)
        except (sqlite3.DatabaseError, OSError):
            return
        for approval in over:
            self.approvals.settle(approval, "elsewhere")
