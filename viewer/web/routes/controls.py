"""Small routes behind the page's own controls: alerts, the switcher, jumps, flags, and revealing a secret."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from viewer.model.calls import one_line
from viewer.render import ansi, secrets
from viewer.render.templating import render
from viewer.web.requests import facet_of, services_of, session_of, whole_number

SWITCHER_SESSIONS = 12
FLAGS = 2_000


def attention(request: Request) -> Response:
    services = services_of(request)
    total, done, begun = services.indexer.state.progress
    needing = services.queue.current().needing
    causes = [
        {"id": cause.id, "kind": cause.kind, "session": cause.session, "url": cause.url}
        | {"title": _shown(entry.session.title), "text": _shown(cause.text)}
        for entry in needing
        for cause in entry.causes
    ]
    return JSONResponse({"count": len(needing), "causes": causes, "complete": begun and done == total})


def icon(request: Request) -> Response:
    return Response(render("icon.svg", count=whole_number(request, "count", 0)), media_type="image/svg+xml")


def switcher(request: Request) -> Response:
    services, words = services_of(request), request.query_params.get("q", "")[:200].casefold().split()
    first = [] if words else [entry.session for entry in services.queue.current().entries]
    with services.index.snapshot() as store:
        found = {session.id: session for session in first + store.sessions.matching(words, SWITCHER_SESSIONS + 1)}
    sessions = list(found.values())
    return HTMLResponse(
        render("fragments/switcher.html", sessions=sessions[:SWITCHER_SESSIONS], more=sessions[SWITCHER_SESSIONS:])
    )


def neighbour(request: Request) -> Response:
    """The next or previous prompt, failure or hit, which may be on a page that is not loaded."""
    query, order = request.query_params, whole_number(request, "order", 0)
    with session_of(request) as (store, session):
        if query.get("show") == "hits":
            block = store.hits.neighbour(session.id, order, back="back" in query)
        else:
            found = (store.blocks.before if "back" in query else store.blocks.after)(
                session.id, order, 1, facet_of(request)
            )
            block = found[0].id if found else None
    return JSONResponse({"block": block})


def flags(request: Request) -> Response:
    """For hits that are too old for the pane, from a block on. `last` is null if there are no more."""
    first, until = whole_number(request, "first", 0), whole_number(request, "until", 2**53)
    with session_of(request) as (store, session):
        found = store.hits.flags(session.id, first, until, FLAGS + 1)
    listed = [{"for": block, "rule": rule, "severity": severity} for _, block, rule, severity in found[:FLAGS]]
    return JSONResponse({"flags": listed, "last": found[FLAGS][0] - 1 if found[FLAGS:] else None})


def secret(request: Request) -> Response:
    if (value := secrets.revealed(request.path_params["key"])) is None:
        raise HTTPException(404, "Reload the page to reveal this.")
    return PlainTextResponse(value)


def _shown(text: str) -> str:
    return one_line(secrets.masked(ansi.plain(text)))


ROUTES = [
    Route("/api/attention", attention),
    Route("/icon.svg", icon),
    Route("/switcher", switcher),
    Route("/sessions/{session}/neighbour", neighbour),
    Route("/sessions/{session}/flags", flags),
    Route("/secrets/{key}", secret),
]
