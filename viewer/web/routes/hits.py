"""Listing and dismissing hits."""

from starlette.exceptions import HTTPException

from viewer.errors import InputError
from viewer.store.user_data import Dismissal
from viewer.web.context import Context
from viewer.web.endpoint import Endpoint
from viewer.web.schemas.blocks import MomentParams
from viewer.web.schemas.hits import DismissalParams, FlagList, FlagParams, HitList, HitListParams, HitPage

FLAGS = 2_000


def all_hits(context: Context, params: HitListParams) -> HitPage:
    """The hits of all sessions, newest first."""
    hits, wanted = context.store.hits, params.filter(context.store)
    found = context.services.hooks.decisions.on_hits(context.store, hits.latest(wanted, params.limit, params.start))
    return HitPage.of(hits=found, total=hits.count(wanted))


def session_hits(context: Context, params: MomentParams) -> HitList:
    """The hits of a session and its sub-agents, oldest call first."""
    store, session = context.store, context.session
    if moment := context.moment(params.at):
        return HitList.of(hits=moment.hits(context.services.rules.evaluator))
    found = store.hits.in_order(store.sessions.with_descendants(session.id))
    return HitList.of(hits=context.services.hooks.decisions.on_hits(store, found))


def flags(context: Context, params: FlagParams) -> FlagList:
    """Flags for the transcript, of the hits that are too old to be listed in the pane."""
    found = context.store.hits.flags(context.session.id, params.first, params.until, FLAGS + 1)
    listed = [{"block": block, "rule": rule, "severity": severity} for _, block, rule, severity in found[:FLAGS]]
    return FlagList.of(flags=listed, last=found[FLAGS][0] - 1 if found[FLAGS:] else None)


def dismissal(context: Context, params: DismissalParams) -> None:
    """PUT dismisses a rule's hit on a block, and DELETE restores it."""
    if context.services.settings.enforce:
        context.require_secret()
    hit, user_data = Dismissal(context.session.id, context.path["block"], params.rule), context.services.user_data
    if not context.store.hits.has(hit):
        raise HTTPException(404, "That rule has no hit on that block.")
    try:
        if context.request.method == "DELETE":
            user_data.restore(hit, with_repeats=bool(params.repeats))
        else:
            user_data.dismiss(*context.store.hits.with_repeats(hit) if params.repeats else [hit])
    except InputError as error:
        raise HTTPException(503, str(error)) from None
    context.services.indexer.sync_user_data()


ROUTES = [
    Endpoint("/sessions/{session}/flags", flags),
    Endpoint("/api/hits", all_hits),
    Endpoint("/api/sessions/{session}/hits", session_hits),
    Endpoint("/api/sessions/{session}/blocks/{block}/dismissal", dismissal, ["PUT", "DELETE"]),
]
