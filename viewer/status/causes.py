"""Why a session needs its user."""

from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from viewer.model.calls import Call
from viewer.model.hits import Hit, Severity
from viewer.model.sessions import Session
from viewer.store.store import Store

# How long a failure needs the user if its process is not known to be running.
FAILURE_IS_RECENT = timedelta(hours=1)
# A loop is this many failures of one call among the latest calls.
LOOP_FAILURES, LOOP_AMONG = 3, 12


class Cause(NamedTuple):
    # The same for as long as the cause lasts.
    id: str
    kind: Literal["waiting", "failed", "hit", "loop"]
    text: str
    session: str
    block: str | None
    since: datetime | None
    certain: bool = True
    # Of a hit.
    severity: Severity | None = None
    # What a waiting agent wants to do or know, in its own words.
    detail: str = ""

    @property
    def url(self) -> str:
        return f"/sessions/{self.session}{f'?block={self.block}' if self.block else ''}"


def causes_of(store: Store, session: Session, now: datetime) -> list[Cause]:
    status, reason, since, certain = session.status_report
    if status == "waiting":
        return [Cause(f"{session.id} waiting", "waiting", f"Waiting {reason}", session.id, None, since, certain)]
    if status == "failed" and not session.parent and _is_recent_failure(session, since, now):
        return [Cause(f"{session.id} failed", "failed", f"Failed: {reason}", session.id, None, since)]
    if status == "working" and session.failure_count >= LOOP_FAILURES:
        return _loop(store.calls.last(session.id, LOOP_AMONG))
    return []


def _is_recent_failure(session: Session, since: datetime | None, now: datetime) -> bool:
    alive = session.presence is not None and session.presence.alive
    return alive or (since is not None and now - since < FAILURE_IS_RECENT)


def _loop(calls: list[Call]) -> list[Cause]:
    """The latest failure is a loop if the same call has failed again and again, with no success between."""
    acting = [call for call in calls if call.kind != "other" and call.outcome in ("ok", "error")]
    latest = next((call for call in reversed(acting) if call.outcome == "error"), None)
    if latest is None:
        return []
    outcomes = [call.outcome for call in acting if (call.tool, call.target) == (latest.tool, latest.target)]
    if outcomes[-LOOP_FAILURES:] != ["error"] * LOOP_FAILURES:
        return []
    text = f"Keeps failing: {latest.tool} {latest.summary}"
    return [Cause(f"{latest.session} loop", "loop", text, latest.session, latest.block, latest.time)]


def hit_cause(hit: Hit) -> Cause:
    text = f"{hit.severity.capitalize()} hit {hit.rule}: {hit.tool} {hit.summary}"
    return Cause(
        f"{hit.session} {hit.block} {hit.rule}", "hit", text, hit.session, hit.block, hit.time, severity=hit.severity
    )
