"""The one place where evidence about a session's status is weighed.

A hook event counts for most, until later evidence contradicts it. Next are an agent's own status or lock file and the
process table, which together make a `Presence`. Then comes the log, and last the clock.
"""

from datetime import UTC, datetime, timedelta
from typing import Protocol

from viewer.model.status import HookReport, Presence, Status, StatusReport

# How long the status file of a process that cannot be seen is believed. A killed process leaves its file as it was.
BELIEVED_FOR: dict[Status, timedelta] = {"working": timedelta(minutes=10), "waiting": timedelta(hours=24)}
# An agent logs the end of a turn or a session a little after its hook.
_LAST_RECORDS = timedelta(seconds=2)
# With no process to watch, a prompt of this age looks the same as a call that was approved and is still running.
_PROMPT_IS_CERTAIN_FOR = timedelta(seconds=15)


class Evidence(Protocol):
    """The fields of a session that bear on its status."""

    reported: HookReport | None
    presence: Presence | None
    missing: bool
    updated: datetime | None
    logged_status: Status
    action: str | None

    @property
    def stopped(self) -> StatusReport | None: ...


def combined_report(session: Evidence, logged: StatusReport) -> StatusReport:
    """`logged` is the status from the log and the clock alone."""
    hook, presence = session.reported, session.presence
    if hook is None or not (hook.is_held or _still_holds(hook, session, logged)):
        return _observed_report(session, logged)
    sees_process = presence is not None and presence.alive and (presence.certain or presence.status == "waiting")
    is_watched = hook.is_held or hook.shows_answer or sees_process
    certain = hook.status != "waiting" or is_watched or datetime.now(UTC) - hook.since < _PROMPT_IS_CERTAIN_FOR
    return StatusReport(hook.status, hook.reason, hook.since, certain)


def _still_holds(hook: HookReport, session: Evidence, logged: StatusReport) -> bool:
    """No hook reports that a turn was interrupted or a process killed, and an event may have been missed."""
    presence, updated = session.presence, session.updated or hook.since
    if session.missing or session.stopped:
        return False
    if presence and presence.since and presence.since > hook.since and hook.status != "ended":
        is_other = presence.certain and presence.status not in (None, hook.status)
        if not presence.alive or is_other:
            return False
    is_alive = presence is not None and presence.alive and not presence.foreign
    if not is_alive and datetime.now(UTC) - max(hook.since, updated) > BELIEVED_FOR.get(hook.status, timedelta.max):
        return False
    if hook.status == "waiting":
        return True
    if hook.status == "working":
        has_stopped = updated > hook.since and session.logged_status in ("idle", "failed", "ended")
        return not has_stopped and logged.status != "waiting"
    # The log knows of an open question, and says more about a failure.
    says_more = logged.status == "failed" or (hook.status, logged.status) == ("idle", "waiting")
    return not says_more and updated <= hook.since + _LAST_RECORDS


def _observed_report(session: Evidence, logged: StatusReport) -> StatusReport:
    presence = None if _is_stale(session) else session.presence
    if session.missing:
        return StatusReport("ended", "its log is gone", session.updated)
    if logged.status == "failed" and not (presence and presence.alive and presence.status in ("working", "waiting")):
        return logged
    if stopped := session.stopped:
        return stopped
    if presence is None:
        return logged
    if not presence.alive:
        # If the log grew after its process exited, a process that we cannot see is writing it.
        goes_on = session.updated and presence.since and session.updated > presence.since
        return logged if goes_on else StatusReport("ended", presence.reason, session.updated, presence.certain)
    return _live_report(session, presence, logged)


def _live_report(session: Evidence, presence: Presence, logged: StatusReport) -> StatusReport:
    status, since, busy = presence.status, presence.since, session.logged_status == "working"
    if presence.call and not busy:
        # The log has moved on from the call that the process was judged by.
        return logged
    # Claude Code can report "idle" while a question is open, so the log's "waiting" wins.
    if status is None or (status, logged.status) == ("idle", "waiting"):
        return logged
    if status == "working":
        reason, since = (busy and session.action) or "busy", session.updated if busy else since
    else:
        reason = presence.reason or "its turn is over"
    return StatusReport(status, reason, since, presence.certain)


def _is_stale(session: Evidence) -> bool:
    presence = session.presence
    if not (presence and presence.foreign and presence.status in BELIEVED_FOR):
        return False
    # A working agent writes to its log. A waiting one is silent, so its status file is its last sign of life.
    signs = [presence.since, session.updated, presence.written if presence.status == "waiting" else None]
    latest = max(filter(None, signs), default=None)
    return latest is None or datetime.now(UTC) - latest > BELIEVED_FOR[presence.status]
