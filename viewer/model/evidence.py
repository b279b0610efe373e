"""The one place where evidence about a session's status is weighed.

An agent's own status or lock file and the process table, which together make a `Presence`, count for more than the
log. The log counts for more than the clock.
"""

from datetime import UTC, datetime, timedelta
from typing import Protocol

from viewer.model.status import Presence, Status, StatusReport

# How long the status file of a process that cannot be seen is believed. A killed process leaves its file as it was.
BELIEVED_FOR: dict[Status, timedelta] = {"working": timedelta(minutes=10), "waiting": timedelta(hours=24)}


class Evidence(Protocol):
    """The fields of a session that bear on its status."""

    presence: Presence | None
    missing: bool
    updated: datetime | None
    logged_status: Status
    action: str | None

    @property
    def stopped(self) -> StatusReport | None: ...


def combined_report(session: Evidence, logged: StatusReport) -> StatusReport:
    """`logged` is the status from the log and the clock alone. What is known of the process counts for more."""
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
