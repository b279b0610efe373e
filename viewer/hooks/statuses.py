"""The status that each hook event gives its session."""

from datetime import UTC, datetime

from viewer.agents.vocabulary import action_of
from viewer.hooks.approvals import Approval
from viewer.hooks.protocols.base import EventKind
from viewer.model.status import FOR_ANSWER, FOR_PERMISSION, HookReport, Status

_AFTER: dict[EventKind, tuple[Status, str]] = {
    "session_start": ("idle", "it waits for a prompt"),
    "session_end": ("ended", "it exited"),
    "turn_end": ("idle", "its turn is over"),
    "turn_failed": ("failed", "its last request failed"),
    "interrupt": ("idle", "it was interrupted"),
    "agent_end": ("ended", "its task is over"),
}


def report_after(kind: EventKind, at: float, action: str = "") -> HookReport:
    status, reason = _AFTER.get(kind, ("working", action or "busy"))
    return HookReport(status, reason, datetime.fromtimestamp(at, UTC))


def report_of(approval: Approval) -> HookReport:
    block = approval.call.block
    reason = FOR_ANSWER if block.type == "question" else FOR_PERMISSION
    detail = block.target if block.kind == "shell" or block.type == "question" else action_of(block)
    return HookReport(
        "waiting",
        reason,
        approval.since,
        call=approval.call.id,
        detail=(detail or "")[:2_000],
        is_held=approval.send is not None,
        shows_answer=approval.call.protocol.shared_hold_s > 0,
    )
