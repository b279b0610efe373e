"""Why a session needs its user."""

from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from viewer.agents.registry import ADAPTERS
from viewer.model.calls import Call
from viewer.model.hits import HitGroup, Severity
from viewer.model.sessions import Session
from viewer.model.status import FOR_ANSWER, IN_DIALOG, HookReport, StatusReport
from viewer.status.requests import Request, open_questions, pending_requests, presence_call
from viewer.store.store import Store

# How long a failure needs the user if its process is not known to be running.
FAILURE_IS_RECENT = timedelta(hours=1)
# A loop is this many failures of one call among the latest calls.
LOOP_FAILURES, LOOP_AMONG = 3, 12
NOT_LOGGED = "The log does not say yet what it wants."


class Cause(NamedTuple):
    # The same for as long as the cause lasts.
    id: str
    kind: Literal["waiting", "failed", "hit", "loop", "budget"]
    text: str
    session: str
    block: str | None
    since: datetime | None
    certain: bool = True
    # Of a hit.
    severity: Severity | None = None
    # What a waiting agent wants to do or know, in its own words. Like `text`, it is not yet masked.
    detail: str = ""
    # The calls that `detail` describes.
    requests: tuple[Request, ...] = ()

    @property
    def url(self) -> str:
        return f"/sessions/{self.session}{f'?block={self.block}' if self.block else ''}"


def causes_of(store: Store, session: Session, now: datetime) -> list[Cause]:
    status, reason, since, _ = session.status_report
    if waits := waits_of(store, session):
        return waits
    if status == "failed" and not session.parent and _is_recent_failure(session, since, now):
        return [Cause(f"{session.id} failed", "failed", f"Failed: {reason}", session.id, None, since)]
    if status == "working" and session.failure_count >= LOOP_FAILURES:
        return _loop(session, store.calls.last(session.id, LOOP_AMONG))
    return []


def waits_of(store: Store, session: Session) -> list[Cause]:
    """The prompt that blocks a session, and the questions that it asked without pausing."""
    report = session.status_report
    if report.status not in ("waiting", "working"):
        return []
    questions = [
        _wait(session, one.block.id, StatusReport("waiting", FOR_ANSWER, one.block.time or report.since), [one])
        for one in open_questions(store, session)
    ]
    if hook := _reported_wait(session):
        cause = _wait(session, hook.call, report, [])
        return [cause._replace(detail=hook.detail), *questions]
    # A status file says that the process waits, and a hook that it is a sub-agent which does.
    if report.status == "waiting" and any(map(_reported_wait, store.sessions.descendants(session.id))):
        return questions
    if report.status == "working" or (questions and session.logged_status == "waiting") or _is_answered(store, session):
        return questions
    requests = [] if report.reason == IN_DIALOG else pending_requests(store, session, report.since)
    if report.reason == FOR_ANSWER:
        requests = [one for one in requests if one.block.type == "question"]
    # The id must not change when a call reaches the log late, so such an agent's prompt is known by its start.
    by_call = requests and ADAPTERS[session.agent].logs_calls_before_asking
    key = requests[0].block.id if by_call else f"{report.since.timestamp() if report.since else 0:.3f}"
    return [_wait(session, key, report, requests), *questions]


def _is_answered(store: Store, session: Session) -> bool:
    """Whether the call that a wait was inferred from has its result. The processes are looked at a moment later."""
    call = presence_call(store, session)
    return session.logged_status == "working" and call is not None and call.completed is not None


def _reported_wait(session: Session) -> HookReport | None:
    hook = session.reported
    return hook if hook and hook.status == "waiting" == session.status else None


def _wait(session: Session, key: str, report: StatusReport, requests: list[Request]) -> Cause:
    text = f"{'Waiting' if report.certain else 'Probably waiting'} {report.reason}"
    detail = "; or ".join(one.text for one in requests) or ("" if report.reason == IN_DIALOG else NOT_LOGGED)
    owner, block = (requests[0].session, requests[0].block.id) if requests else (session, None)
    cause = Cause(f"{session.id} waiting {key}", "waiting", text, owner.id, block, report.since, report.certain)
    return cause._replace(detail=detail, requests=tuple(requests))


def _is_recent_failure(session: Session, since: datetime | None, now: datetime) -> bool:
    alive = session.presence is not None and session.presence.alive
    return alive or (since is not None and now - since < FAILURE_IS_RECENT)


def _loop(session: Session, calls: list[Call]) -> list[Cause]:
    """The latest failure is a loop if the same call has failed again and again, with no success between."""
    acting = [call for call in calls if call.kind != "other" and call.outcome in ("ok", "error")]
    latest = next((call for call in reversed(acting) if call.failed), None)
    if latest is None:
        return []
    failed = [call.failed for call in acting if (call.tool, call.target) == (latest.tool, latest.target)]
    if failed[-LOOP_FAILURES:] != [True] * LOOP_FAILURES:
        return []
    text = f"Keeps failing: {latest.tool} {latest.summary}"
    return [
        Cause(
            f"{latest.session} loop",
            "loop",
            text,
            latest.session,
            latest.block,
            latest.time and session.our_time(latest.time),
        )
    ]


def hit_cause(group: HitGroup, session: Session) -> Cause:
    """Its id is that of the first open hit, so a repeat is not announced as a new cause."""
    hit, times = group.hits[0], f" ({group.size} times)" if group.size > 1 else ""
    text = f"{hit.severity.capitalize()} hit {hit.rule}{times}: {hit.tool} {hit.summary}"
    cause_id = f"{hit.session} {group.first_block} {hit.rule}"
    return Cause(
        cause_id, "hit", text, hit.session, hit.block, hit.time and session.our_time(hit.time), severity=hit.severity
    )
