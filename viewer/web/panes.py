"""Panes: the parts of a page that are replaced whole when they change. Pages and streams both render them here."""

import os
from functools import partial
from itertools import groupby

from markupsafe import Markup

from viewer.follow.files import printable
from viewer.hooks.ruling import action_of
from viewer.keep.files import unwatched_side_folder
from viewer.model.hits import HitGroup, grouped
from viewer.model.sessions import Session
from viewer.queries.cost import cost_of
from viewer.queries.moment import Moment
from viewer.queries.notes import LISTED_NOTES, notes_of
from viewer.queries.prices import Prices
from viewer.render.secrets import masking, masks_for
from viewer.render.templating import render
from viewer.review.runs import runs_in_turn
from viewer.scratchpad.view import memory_of, view_of
from viewer.services import Services
from viewer.status.causes import waits_of
from viewer.status.collisions import by_session
from viewer.status.queue import Entry, Queue, entry_of
from viewer.status.turns import files_changed, unread_turn
from viewer.store.hits import HitFilter
from viewer.store.store import Store
from viewer.web.agents_pane import agents_pane, past_agents_pane
from viewer.web.blind_spots import blind_spots
from viewer.web.hook_panes import approvals_pane, session_hook_panes, with_decisions
from viewer.web.schemas.hits import RulesPageParams
from viewer.web.schemas.sessions import cursor_after

SIDEBAR_SESSIONS, SIDEBAR_TURNS = 30, 8
HOME_SESSIONS, HOME_TURNS = 50, 20
FEED_CALLS = 40
SHOWN_HITS = 50
SHOWN_PROBLEMS = 20
LONG_BLOCKS, BRIEF_HITS, BRIEF_CALLS = 2_000, 4, 20

# HTML by the id of the element that it fills.
Panes = dict[str, Markup]


def session_panes(services: Services, store: Store, session: Session, *, first: bool = False) -> Panes:
    """The `first` paint of a long session lists only what fits in view. Its stream brings the rest at once."""
    family, history = store.sessions.with_descendants(session.id), services.settings.history
    totals = store.hits.totals(family)
    counts = {"total": totals.open, "dismissed": totals.dismissed}
    brief = first and session.block_count > LONG_BLOCKS
    groups = store.hits.open_groups(HitFilter(family), BRIEF_HITS if brief else SHOWN_HITS)
    calls = store.calls.last_shown(session.id, min(history, BRIEF_CALLS) if brief else history)
    notes = notes_of(store, session, listed=1 if brief else LISTED_NOTES)
    return _heading(services, store, session, past=False) | {
        "hits": _pane(
            "hits",
            session=session,
            groups=with_decisions(services, store, groups),
            services=services,
            version=totals.version,
            incomplete=store.hits.incomplete(family),
            **counts,
        ),
        "turn": _pane("turn", turn=unread_turn(store, session)),
        "tools": _pane("tools", session=session, calls=calls, open_calls=session.open_calls),
        "notes": _pane("notes", session=session, notes=notes),
        "agents": agents_pane(store, session),
        "waits": _pane("waits", session=session, causes=waits_of(store, session)),
        **session_hook_panes(services, store, session),
    }


def moment_panes(services: Services, store: Store, moment: Moment) -> Panes:
    then, history = moment.of(moment.session), services.settings.history
    session, hits = then.session(), moment.hits(services.rules.evaluator)
    # Newest call first, and one call's hits still best first.
    calls = [list(same) for _, same in groupby(hits, lambda hit: (hit.session, hit.block))]
    open_hits = [hit for same in reversed(calls) for hit in same if not hit.dismissed]
    version = f"{len(open_hits)} {services.rules.evaluator.digest}"
    counts = {"total": len(open_hits), "dismissed": len(hits) - len(open_hits)}
    # Finding a moment's hits runs the rules in this process too.
    incomplete = sorted({*store.hits.incomplete(store.sessions.family(session.id)), *services.rules.rules.incomplete})
    pad = view_of(memory_of(session), services.settings.budget, at=moment.time)
    if pad.section and not moment.time:
        pad.doubts.append("The log has no times, so this is the scratchpad as it is now.")
    return _heading(services, store, session, past=True) | {
        "moment": _pane("moment", moment=moment, session=session, neighbours=moment.neighbours()),
        "hits": _pane(
            "hits",
            session=session,
            groups=grouped(open_hits)[:SHOWN_HITS],
            services=services,
            version=version,
            incomplete=incomplete,
            **counts,
        ),
        "tools": _pane("tools", session=session, calls=then.shown_calls(history), open_calls=then.open_calls),
        "notes": _pane("notes", session=session, notes=notes_of(store, session, then)),
        "agents": past_agents_pane(store, moment),
        "scratchpad": _pane("scratchpad", session=session, pad=pad, block=moment.block.id),
    }


def gone_panes() -> Panes:
    empty = dict.fromkeys(("hits", "tools", "agents", "scratchpad", "notes", "keep", "waits", "turn"), Markup())
    empty |= dict.fromkeys(("approvals", "decisions", "given"), Markup())
    return empty | {"head": _pane("head", session=None), "notices": _pane("notices", session=None)}


def scratchpad_pane(services: Services, session: Session) -> Panes:
    pad = view_of(memory_of(session), services.settings.budget)
    return {"scratchpad": _pane("scratchpad", session=session, pad=pad, block=None)}


def sidebar_pane(services: Services, store: Store, current: str | None) -> Panes:
    queue = services.queue.current()
    groups = {
        "Needs you": queue.needing,
        "Your turn": [entry_of(store, turn.session) for turn in queue.your_turn[:SIDEBAR_TURNS]],
        "Working": queue.working,
        "Recent": _entries(store, store.sessions.latest(SIDEBAR_SESSIONS, tops=True), queue),
    }
    context = {"groups": groups, "more_turns": len(queue.your_turn[SIDEBAR_TURNS:]), "most": SIDEBAR_SESSIONS}
    with masking(lambda: masks_for(store, None)):
        return {"sidebar": _pane("sidebar", current=current, progress=services.indexer.state.progress, **context)}


def home_pane(services: Services, store: Store, before: tuple[float, str] | None, machine: str | None) -> Panes:
    whole_queue, calls = services.queue.current(), store.calls.newest(FEED_CALLS, machine)
    queue, sessions = (
        whole_queue.on(machine),
        store.sessions.latest(HOME_SESSIONS + 1, before, tops=True, machine=machine),
    )
    html = _pane(
        "home",
        queue=queue,
        machine=machine or "",
        machines=services.machines.all(),
        needing_elsewhere=len(whole_queue.needing) - len(queue.needing),
        your_turn=[entry_of(store, turn.session) for turn in queue.your_turn[:HOME_TURNS]],
        turns={turn.session.id: turn for turn in queue.finished},
        files_changed=partial(files_changed, store),
        tests_of=partial(runs_in_turn, store),
        collisions=by_session(queue.collisions),
        blind_spots=blind_spots(services, store, queue),
        recent=_entries(store, sessions[:HOME_SESSIONS], Queue([], []) if before else queue),
        descendants=lambda session: sorted(store.sessions.descendants(session.id), key=lambda one: -one.activity),
        paging=before is not None,
        older=cursor_after(sessions[HOME_SESSIONS - 1]) if sessions[HOME_SESSIONS:] else None,
        progress=services.indexer.state.progress,
        trouble=services.indexer.state.trouble,
        user_data_error=services.indexer.state.user_data_error,
        roots=[(printable(root), os.path.exists(root)) for root in services.settings.local_roots],
        expiring=store.history.count_expiring(),
        alerts=services.alerts,
        services=services,
        hook_setups=services.hooks.setups.all(),
        rules=services.rules,
        passed_over=services.indexer.state.passed_over | services.machines.unread(),
    )
    callers = store.sessions.by_id({call.session for call in calls})
    feed = _pane("feed", calls=calls, sessions=callers, machine=machine)
    return {"approvals": approvals_pane(services, store), "home": html, "feed": feed}


def rules_panes(services: Services, store: Store, params: RulesPageParams) -> Panes:
    wanted, start = params.filter(store), params.start
    # One more than is shown tells whether there are earlier ones.
    if wanted.dismissed is False and not wanted.cause:
        groups = store.hits.open_groups(wanted, SHOWN_HITS + 1, start)
    else:
        groups = [HitGroup.of([hit]) for hit in store.hits.latest(wanted, SHOWN_HITS + 1, start)]
    sessions = store.sessions.by_id({group.hits[0].session for group in groups})
    context = {
        "total": store.hits.count(wanted),
        "start": start,
        "more": len(groups) > SHOWN_HITS,
        "query": params.given,
        "progress": services.indexer.state.progress,
    }
    return {
        "loaded": _pane(
            "loaded",
            services=services,
            action_of=action_of,
            counts=store.hits.count_by_rule(),
            incomplete=store.hits.incomplete(),
        ),
        "found": _pane(
            "all_hits", groups=with_decisions(services, store, groups[:SHOWN_HITS]), sessions=sessions, **context
        ),
    }


def head_pane(store: Store, session: Session, prices: Prices | None, *, past: bool) -> Markup:
    """Without prices it shows no cost, which a past moment does not have."""
    cost = None if prices is None else cost_of(store, session, prices)
    related = store.sessions.by_id(filter(None, [session.parent, session.forked_from]))
    return _pane("head", session=session, related=related, cost=cost, past=past)


def _heading(services: Services, store: Store, session: Session, *, past: bool) -> Panes:
    problems = store.sessions.skipped(session.id, limit=SHOWN_PROBLEMS)
    return {
        "head": head_pane(store, session, None if past else services.settings.prices, past=past),
        "notices": _pane(
            "notices",
            session=session,
            problems=problems,
            trouble=services.indexer.state.trouble,
            unkept=unwatched_side_folder(store, session, services.settings.roots),
        ),
        "keep": _pane("keep", session=session),
    }


def _entries(store: Store, sessions: list[Session], listed: Queue) -> list[Entry]:
    above = {session.id for session in listed.sessions}
    return [entry_of(store, session) for session in sessions if session.id not in above]


def _pane(name: str, **context: object) -> Markup:
    return Markup(render(f"panes/{name}.html", **context))
