"""Overviews of one session: its summary, its timeline and its sub-agents' failures."""

import threading
from collections.abc import Hashable

from cachetools import LRUCache, cached
from starlette.responses import HTMLResponse, Response

from viewer.model.sessions import Session
from viewer.queries.sub_agents import Trouble, sub_agent_failures, trouble_below
from viewer.queries.summary import Summary, summary_of
from viewer.queries.timeline import COLUMNS, LANES, orders_with_hits, timeline_of
from viewer.render.templating import render
from viewer.store.store import Store
from viewer.web.context import Context, fragment
from viewer.web.endpoint import Endpoint
from viewer.web.schemas.summary import SummaryJson


def summary_page(context: Context) -> Response:
    return context.session_page("summary.html", summary=_summary(context))


def summary(context: Context) -> SummaryJson:
    """A session's time, calls, failures, files and cost, including its sub-agents."""
    return SummaryJson.of_summary(_summary(context))


def _summary(context: Context) -> Summary:
    return summary_of(context.store, context.session, context.services.settings.prices)


def failures_below(context: Context) -> Response:
    below = sub_agent_failures(context.store, context.session)
    return fragment("sub_agent_failures", session=context.session, below=below)


def timeline(context: Context) -> Response:
    store, session = context.store, context.session
    hits = frozenset(orders_with_hits(store, session.id))
    return HTMLResponse(_timeline_html(store, session, hits, trouble_below(store, session)))


def _timeline_key(store: Store, session: Session, hits: frozenset[int], below: Trouble) -> Hashable:
    return session.id, session.cursor, hits, frozenset(below.failures.items()), frozenset(below.gaps.items())


@cached(LRUCache(1), key=_timeline_key, lock=threading.Lock())
def _timeline_html(store: Store, session: Session, hits: frozenset[int], below: Trouble) -> str:
    """Cached, because it reads the whole session and a user tends to open the same session many times."""
    geometry = timeline_of(store.outline.steps(session.id), hits, below)
    return render("fragments/timeline.html", timeline=geometry, lanes=LANES, columns=COLUMNS)


ROUTES = [
    Endpoint("/sessions/{session}/summary", summary_page),
    Endpoint("/sessions/{session}/timeline", timeline),
    Endpoint("/sessions/{session}/sub-agent-failures", failures_below),
    Endpoint("/api/sessions/{session}/summary", summary),
]
