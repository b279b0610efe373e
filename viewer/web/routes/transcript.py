"""A session's page, and paging through its blocks and calls."""

from starlette.responses import HTMLResponse, Response

from viewer.limits import PAGE_BLOCKS
from viewer.queries.moment import Moment
from viewer.queries.sub_agents import sub_agent_failures, trouble_below
from viewer.render.templating import render
from viewer.rules.history import ToolHistory
from viewer.web import panes
from viewer.web.context import Context, fragment
from viewer.web.endpoint import Endpoint
from viewer.web.pager import Pager, Run, render_run
from viewer.web.schemas.blocks import (
    BlockList,
    BlockListParams,
    MomentParams,
    NeighbourJson,
    NeighbourParams,
    RunParams,
    SessionPageParams,
)
from viewer.web.schemas.hits import CallList, ToolParams


def session_page(context: Context, params: SessionPageParams) -> Response:
    services, store, session = context.services, context.store, context.session
    target, moment = store.blocks.get(session.id, params.block) if params.block else None, context.moment(params.at)
    if moment and target and target.order > moment.of(session).cutoff.order:
        moment = Moment(store, session, target)
    run = Pager.of(store, session, params.show, moment).opening(target)
    if moment:
        shown = panes.moment_panes(services, store, moment)
        if context.is_htmx:
            return HTMLResponse(render_run(session, run) + render("fragments/panes.html", panes=shown))
    else:
        shown = panes.session_panes(services, store, session, first=True) | panes.scratchpad_pane(services, session)
    chosen = {"wanted": params.block, "target": target, "facet": params.show, "at": moment and moment.block.id}
    below = sub_agent_failures(store, session) if params.show == "failures" else None
    return context.page("session.html", session=session, run=run, panes=shown, below=below, **chosen)


def more_blocks(context: Context, params: RunParams) -> Response:
    pager = Pager.of(context.store, context.session, params.show, context.moment(params.at))
    if params.refresh is not None:
        run = Run("refresh", pager.before(params.refresh + 1, PAGE_BLOCKS))
    elif params.before is not None:
        run = pager.run("earlier", pager.before(params.before, PAGE_BLOCKS))
    elif params.after is not None:
        run = pager.run("later", pager.after(params.after, PAGE_BLOCKS))
    else:
        run = pager.opening(context.store.blocks.get(context.session.id, params.around))
    return HTMLResponse(render_run(context.session, run))


def nested(context: Context, params: MomentParams) -> Response:
    """A sub-agent's newest blocks, to show inside its parent's transcript."""
    store, session, moment = context.store, context.session, context.moment(params.at)
    pager, children = Pager.of(store, session, "", moment), store.sessions.children(session.id)
    shown, newest = moment.of(session).session() if moment else session, pager.before(None, PAGE_BLOCKS)
    return fragment("nested", session=shown, blocks=newest, children=children, open_calls=pager.open_calls)


def plumbing(context: Context, params: MomentParams) -> Response:
    """The script that made a call, and the calls that waited for it, each after its own script."""
    store, session, past = context.store, context.session, context.session_at(params.at)
    call = context.block(context.path["block"])
    waits = store.blocks.waits_for(session.id, call, PAGE_BLOCKS)
    scripts = (store.blocks.get(session.id, parent) for parent in {one.parent for one in (call, *waits)} if parent)
    blocks = sorted([*filter(None, scripts), *waits], key=lambda block: block.order)
    if past:
        blocks = [past.revert(block) for block in blocks if block.order <= past.cutoff.order]
    shown = {"blocks": blocks, "cut": len(waits) == PAGE_BLOCKS, "open_calls": (past or session).open_calls}
    return fragment("plumbing", session=session, **shown)


def neighbour(context: Context, params: NeighbourParams) -> NeighbourJson:
    """The next or previous prompt, failure or hit, which the page may not have loaded."""
    store, session = context.store, context.session
    if params.show == "hits":
        return NeighbourJson(block=store.hits.neighbour(session.id, params.order, back=params.back))
    found = (store.blocks.before if params.back else store.blocks.after)(session.id, params.order, 1, params.show)
    if params.show == "failures":
        # The calls whose sub-agents have failures count too.
        orders = [*trouble_below(store, session).failures, *(block.order for block in found)]
        beyond = [order for order in orders if (order < params.order if params.back else order > params.order)]
        nearest = store.blocks.at_order(session.id, (max if params.back else min)(beyond, default=0))
        found = [nearest] if nearest else []
    return NeighbourJson(block=found[0].id if found else None)


def blocks(context: Context, params: BlockListParams) -> BlockList:
    """A session's newest blocks, oldest first."""
    store, session = context.store, context.session
    order = context.block(params.before).order if params.before else None
    page = Pager.of(store, session, "", context.moment(params.at)).before(order, params.limit)
    earlier = session.block_count - store.blocks.count_from(session.id, page[0].order) if page else 0
    return BlockList.of(blocks=page, event_id=str(session.cursor), earlier=earlier)


def tools(context: Context, params: ToolParams) -> CallList:
    """A session's rolling history of tool calls, oldest first."""
    size, past = context.services.settings.history, context.session_at(params.at)
    history = ToolHistory(size, past.calls(size) if past else context.store.calls.last(context.session.id, size))
    return CallList.of(tools=history.search(params.tool, params.within_seconds, params.verdict))


ROUTES = [
    Endpoint("/sessions/{session}", session_page),
    Endpoint("/sessions/{session}/blocks", more_blocks),
    Endpoint("/sessions/{session}/blocks/{block}/plumbing", plumbing),
    Endpoint("/sessions/{session}/nested", nested),
    Endpoint("/sessions/{session}/neighbour", neighbour),
    Endpoint("/api/sessions/{session}/blocks", blocks),
    Endpoint("/api/sessions/{session}/tools", tools),
]
