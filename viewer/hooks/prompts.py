"""Noticing that a prompt was answered in the terminal. No hook says so until the call has ended, if then."""

import time

from viewer.hooks.approvals import Approval
from viewer.hooks.matchup import SAME_RUN_S, match_up
from viewer.store.store import Store

_LATEST_CALLS = 30
# An agent may still be logging what led up to a prompt for this long after the prompt's hook.
_LOGGING_S = 0.5
# A hook is a child of the agent, as a command is. The process table may show it for this long after it has ended.
_HOOKS_SEEN_S = 2.0


def is_over(prompt: Approval, store: Store) -> bool:
    call = prompt.call
    if (session := store.sessions.get(call.session) or store.sessions.get(call.root)) is None:
        return False
    presence = session.presence
    changed = presence is not None and presence.since is not None and presence.since > prompt.since
    if presence and not presence.alive:
        return changed
    if prompt.is_blind and prompt.send:
        # The terminal shows nothing that could have been answered.
        return False
    if call.block.id in session.started_calls:
        return True
    if presence and changed and presence.status in ("working", "idle") and session.id == call.session:
        return True
    latest = store.calls.last(session.id, _LATEST_CALLS)
    logged = match_up([call.sighting], [one for one in latest if one.outcome == "unfinished"]).get(0)
    if logged:
        is_running = presence is not None and presence.status == "working" and presence.call == logged.block
        return is_running and time.time() - prompt.shown_at > _HOOKS_SEEN_S
    if session.activity <= prompt.at + _LOGGING_S:
        return False
    has_ended = bool(match_up([call.sighting], latest, SAME_RUN_S))
    return has_ended or (session.id == call.session and session.logged_status in ("idle", "failed", "ended"))
