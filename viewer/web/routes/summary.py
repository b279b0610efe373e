"""Overviews of one session: its summary and its timeline."""

import threading

from cachetools import LRUCache, cached
from starlette.responses import HTMLResponse, Response

from viewer.model.sessions import Session
from viewer.queries.summary import summary_of
from viewer.queries.timeline import COLUMNS, LANES, orders_with_hits, timeline_of
from viewer.render.templating import render
from viewer.store.store import Store
from viewer.web.context import Context
from viewer.web.endpoint import Endpoint
from viewer.web.schemas.summary import SummaryJson


def summary_page(context: Context) -> Response:
    return context.page("summary.html", session=context.session, summary=summary_of(context.store, context.session))


def summary(context: Context) -> SummaryJson:
    """A session's time, calls, failures, files and cost, including its sub-agents."""
    return SummaryJson.of_summary(summary_of(context.store, context.session))


def timeline(context: Context) -> Response:
    hits = frozenset(orders_with_hits(context.store, context.session.id))
    return HTMLResponse(_timeline_html(context.store, context.session, hits))


@cached(LRUCache(1), key=lambda store, session, hits: (session.id, session.cursor, hits), lock=threading.Lock())
def _timeline_html(store: Store, session: Session, hits: frozenset[int]) -> str:
    """Cached, because it reads the whole session and a user tends to open the same session many times."""
    geometry = timeline_of(store.outline.steps(session.id), hits)
    return render("fragments/timeline.html", timeline=geometry, lanes=LANES, columns=COLUMNS)


ROUTES = [
    Endpoint("/sessions/{session}/summary", summary_page),
    Endpoint("/sessions/{session}/timeline", timeline),
    Endpoint("/api/sessions/{session}/summary", summary),
]
