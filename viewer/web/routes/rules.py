"""The rules page, trying a draft, and dismissing hits."""

from typing import Any
from urllib.parse import parse_qs

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from viewer.errors import InputError
from viewer.hits.dry_run import explain_call, try_rules
from viewer.hits.evaluate import Evaluator
from viewer.limits import RULE_FILE_BYTES
from viewer.model.calls import Call
from viewer.render.templating import render
from viewer.rules.document import RuleError
from viewer.rules.loader import SCHEMA, Loader
from viewer.rules.rules import RuleSet
from viewer.services import Services
from viewer.store.store import Store
from viewer.store.user_data import Dismissal
from viewer.web import panes
from viewer.web.requests import body_of, hit_filter, limit_of, services_of, session_of, start_of
from viewer.web.routes.pages import page

HITS_PER_PAGE = 200


def rules_page(request: Request) -> Response:
    services, query = services_of(request), request.query_params
    with services.index.snapshot() as store:
        shown = panes.rules_panes(services, store, query)
        call = _call(store, query.get("call", ""))
        explained = explain_call(store, services.rules.evaluator, call) if call else []
        session = store.sessions.get(query.get("session", ""))
        about = store.sessions.get(call.session) if call else session
    rule_ids = [(rule.id, rule.id) for rule in services.rules.rules.listed]
    context = {"call": call, "explained": explained, "session": session, "query": dict(query)}
    notes = about.notes if about else []
    return page(request, "rules.html", panes=shown, notes=notes, rule_ids=rule_ids, **context)


async def try_page(request: Request) -> Response:
    form = parse_qs((await body_of(request, 3 * RULE_FILE_BYTES)).decode(errors="replace"))
    draft, call = ("".join(form.get(name, [])[:1]) for name in ("draft", "call"))
    return HTMLResponse(await run_in_threadpool(_trial_html, services_of(request), draft, call))


async def try_api(request: Request) -> Response:
    draft = (await body_of(request, RULE_FILE_BYTES)).decode("utf-8-sig", errors="replace")
    return JSONResponse(await run_in_threadpool(_trial_json, services_of(request), draft))


def loaded(request: Request) -> Response:
    services = services_of(request)
    with services.index.snapshot() as store:
        counts, rules = store.hits.count_by_rule(), services.rules.rules
    fields = ("id", "verdict", "severity", "description", "message", "enabled")
    listed = [
        {name: getattr(rule, name) for name in fields} | {"hits": counts.get(rule.id, 0)} for rule in rules.listed
    ]
    warnings = _warnings(rules, services)
    return JSONResponse({"rules": listed, "warnings": warnings, "error": services.rules.error})


def schema(request: Request) -> Response:
    return Response(SCHEMA.read_bytes(), media_type="application/schema+json")


def all_hits(request: Request) -> Response:
    limit, start = limit_of(request, HITS_PER_PAGE), start_of(request)
    with services_of(request).index.snapshot() as store:
        wanted = hit_filter(request.query_params, store, dismissed=None)
        hits = [hit.public() for hit in store.hits.latest(wanted, limit, start)]
        return JSONResponse({"hits": hits, "total": store.hits.count(wanted)})


def dismissal(request: Request) -> Response:
    services = services_of(request)
    with session_of(request) as (store, session):
        hit = Dismissal(session.id, request.path_params["block"], request.query_params.get("rule", ""))
        if not store.hits.has(hit):
            raise HTTPException(404, "That rule has no hit on that block.")
    user_data = services.user_data
    try:
        (user_data.dismiss if request.method == "PUT" else user_data.restore)(hit)
    except InputError as error:
        raise HTTPException(503, str(error)) from None
    services.indexer.sync_dismissals()
    return Response(status_code=204)


def _call(store: Store, reference: str) -> Call | None:
    """A call is named as `session/block`."""
    session, _, block_id = reference.partition("/")
    block = store.blocks.get(session, block_id)
    return store.calls.get(session, block) if block else None


def _warnings(rules: RuleSet, services: Services) -> list[str]:
    return rules.warnings_with(services.settings.history) + rules.stopped


def _trial_html(services: Services, draft: str, reference: str) -> str:
    try:
        evaluator = Evaluator(Loader().draft(draft), services.settings.history)
    except RuleError as error:
        return render("fragments/error.html", reason=str(error))
    with services.index.snapshot() as store:
        trial, call = try_rules(store, evaluator), _call(store, reference)
        explained = explain_call(store, evaluator, call) if call else []
        sessions = store.sessions.by_id({hit.session for hit in trial.hits})
    context = {
        "trial": trial,
        "explained": explained,
        "sessions": sessions,
        "progress": services.indexer.state.progress,
    }
    return render("fragments/trial.html", warnings=_warnings(evaluator.rules, services), **context)


def _trial_json(services: Services, draft: str) -> dict[str, Any]:
    try:
        rules = Loader().draft(draft)
    except RuleError as error:
        raise HTTPException(400, str(error)) from None
    with services.index.snapshot() as store:
        trial = try_rules(store, Evaluator(rules, services.settings.history))
    return {
        **{name: getattr(trial, name) for name in ("calls", "sessions", "cut_short", "counts")},
        "hits": [hit.public() for hit in trial.hits],
        "warnings": _warnings(rules, services),
    }


ROUTES = [
    Route("/rules", rules_page),
    Route("/rules/try", try_page, methods=["POST"]),
    Route("/api/rules", loaded),
    Route("/api/rules/schema", schema),
    Route("/api/rules/try", try_api, methods=["POST"]),
    Route("/api/hits", all_hits),
    Route("/api/sessions/{session}/blocks/{block}/dismissal", dismissal, methods=["PUT", "DELETE"]),
]
