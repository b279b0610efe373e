"""The panes that show what hooks report."""

from markupsafe import Markup

from viewer.hooks.approvals import Approval
from viewer.model.hits import HitGroup
from viewer.model.sessions import Session
from viewer.render.templating import render
from viewer.services import Services
from viewer.store.store import Store

SHOWN_DENIALS = 20


def approvals_pane(services: Services, store: Store, session: Session | None = None) -> Markup:
    """Those of all sessions, or of one and its sub-agents."""
    shown, denied = services.hooks.approvals.shown(), services.hooks.approvals.denied()
    if session and (shown or denied):
        family = set(store.sessions.with_descendants(session.id))

        def belongs(one: Approval) -> bool:
            return one.call.session in family or one.call.root == session.id

        shown, denied = list(filter(belongs, shown)), list(filter(belongs, denied))
    if not (shown or denied):
        return Markup()
    context = {
        "approvals": shown,
        "denied": denied[:SHOWN_DENIALS],
        "more_denied": len(denied[SHOWN_DENIALS:]),
        "sessions": store.sessions.by_id({one.call.root for one in shown + denied}),
        "is_home": session is None,
        "has_token": bool(services.settings.token),
    }
    return Markup(render("panes/approvals.html", **context))


def session_hook_panes(services: Services, store: Store, session: Session) -> dict[str, Markup]:
    decisions = services.hooks.decisions
    # The page fetches the labels for its rows again whenever this changes.
    version = f"{session.last_event} {decisions.revision}" if decisions.may_label(store, session) else ""
    given = render("panes/given.html", given=services.hooks.contexts.given(session.id))
    return {
        "approvals": approvals_pane(services, store, session),
        "decisions": Markup.escape(version),
        "given": Markup(given),
    }


def with_decisions(services: Services, store: Store, groups: list[HitGroup]) -> list[HitGroup]:
    newest = services.hooks.decisions.on_hits(store, [group.hits[0] for group in groups])
    return [group._replace(hits=[hit, *group.hits[1:]]) for group, hit in zip(groups, newest, strict=True)]


def unlisted_requests(services: Services, store: Store) -> list[Approval]:
    """The open requests that the queue lacks, because their sessions' logs have not been read."""
    waiting = services.hooks.approvals.open()
    known = store.sessions.by_id({one.call.session for one in waiting}) if waiting else {}
    return [one for one in waiting if one.call.session not in known]
