"""Noticing that a prompt was answered in the terminal. No hook says so until the call has ended, if then."""

import time

from viewer.hooks.approvals import Approval
from viewer.hooks.matchup import SAME_RUN_S, match_up
from viewer.model.sessions import WAITING_FOR, Session
from viewer.store.store import Store

_LATEST_CALLS = 30
# An agent may still be logging what led up to a prompt for this long after the prompt's hook.
_LOGGING_S = 0.5
# A hook is a child of the agent, as a command is. The process table may show it for this long after it has ended.
_HOOKS_SEEN_S = 2.0
# With no log and no connected hook, nothing would tell us that the agent was killed.
_UNSEEN_FOR_S = 15 * 60


def answered_elsewhere(prompts: list[Approval], store: Store) -> list[Approval]:
    sessions = store.sessions.by_id({name for one in prompts for name in (one.call.session, one.call.root)})
    over = []
    for one in prompts:
        root = sessions.get(one.call.root)
        session = sessions.get(one.call.session) or root
        if _is_forgotten(one, session) or (session and _is_over(one, session, store)) or _wait_has_ended(one, root):
            over.append(one)
    return over


def _wait_has_ended(prompt: Approval, root: Session | None) -> bool:
    """A status file shows a sub-agent's prompt as a wait of the whole process, and its log lags behind."""
    presence = root.presence if root else None
    if prompt.send or not (presence and presence.status and presence.since and presence.certain):
        return False
    prompt.was_seen_waiting |= presence.status == "waiting"
    return prompt.was_seen_waiting and presence.status != "waiting" and presence.since > prompt.since


def _is_forgotten(prompt: Approval, session: Session | None) -> bool:
    if prompt.send or (session and session.presence and session.presence.alive):
        return False
    return time.time() - prompt.at > (WAITING_FOR.total_seconds() if session else _UNSEEN_FOR_S)


def _is_over(prompt: Approval, session: Session, store: Store) -> bool:
    call, presence, is_own = prompt.call, session.presence, session.id == prompt.call.session
    has_changed = presence is not None and presence.since is not None and presence.since > prompt.since
    if presence and not presence.alive:
        return has_changed
    if prompt.is_blind and prompt.send:
        # The terminal shows nothing that could have been answered.
        return False
    status = presence.status if presence else None
    if call.block.id in session.started_calls or (is_own and has_changed and status in ("working", "idle")):
        return True
    is_settled = time.time() - prompt.shown_at > _HOOKS_SEEN_S
    running = presence.call if presence and status == "working" and is_settled else None
    has_logged = session.activity > prompt.at + _LOGGING_S
    if not (running or has_logged):
        return False
    latest = store.calls.last(session.id, _LATEST_CALLS)
    if pending := match_up([call.sighting], [one for one in latest if one.outcome == "unfinished"]).get(0):
        return pending.block == running
    has_ended = bool(match_up([call.sighting], latest, SAME_RUN_S))
    return has_logged and (has_ended or (is_own and session.logged_status in ("idle", "failed", "ended")))
