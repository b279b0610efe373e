"""The loaded rules, and trying and saving a draft."""

from starlette.responses import Response

from viewer.follow.files import printable
from viewer.hits.dry_run import explain_call, try_rules
from viewer.hits.evaluate import Evaluator
from viewer.model.calls import Call
from viewer.rules.document import RuleError
from viewer.rules.loader import SCHEMA, Loader
from viewer.rules.rules import RuleSet
from viewer.rules.saving import AlreadySaved, save_draft
from viewer.services import Services
from viewer.store.store import Store
from viewer.web import panes
from viewer.web.context import Context, fragment
from viewer.web.endpoint import Endpoint
from viewer.web.schemas.hits import RulesPageParams
from viewer.web.schemas.rules import DraftFile, DraftForm, DryRunJson, RuleJson, RuleList


def rules_page(context: Context, params: RulesPageParams) -> Response:
    services, store = context.services, context.store
    call, session = _call(store, params.call), store.sessions.get(params.session or "")
    about = store.sessions.get(call.session) if call else session
    return context.page(
        "rules.html",
        panes=panes.rules_panes(services, store, params),
        query=params.given,
        session=session,
        can_save=not services.rules.path,
        call=call,
        explained=explain_call(store, services.rules.evaluator, call) if call else [],
        notes=about.notes if about else [],
        rule_ids=[(rule.id, rule.id) for rule in services.rules.rules.listed],
    )


def dry_run_fragment(context: Context, body: DraftForm) -> Response:
    try:
        evaluator = Evaluator(Loader().draft(body.draft), context.services.settings.history)
    except RuleError as error:
        return fragment("error", reason=str(error))
    store = context.store
    dry_run = try_rules(store, evaluator)
    return fragment(
        "dry_run",
        dry_run=dry_run,
        sessions=store.sessions.by_id({hit.session for hit in dry_run.hits}),
        progress=context.progress,
        warnings=_warnings(evaluator.rules, context.services),
    )


def explanation_fragment(context: Context, body: DraftForm) -> Response:
    """How the draft sees one call."""
    try:
        evaluator = Evaluator(Loader().draft(body.draft), context.services.settings.history)
    except RuleError as error:
        return fragment("draft_explained", error=str(error), explained=[])
    call = _call(context.store, body.call)
    return fragment("draft_explained", error="", explained=explain_call(context.store, evaluator, call) if call else [])


def save_fragment(context: Context, body: DraftForm) -> Response:
    loaded = context.services.rules
    if loaded.path or not loaded.user_folder:
        return fragment("error", reason="Nothing was saved: with --rules, the viewer does not read your rules folder.")
    try:
        path = save_draft(body.draft, loaded.user_folder, replace=bool(body.replace))
    except RuleError as error:
        return fragment("saved", error=str(error), exists=isinstance(error, AlreadySaved))
    loaded.reload()
    return fragment("saved", error="", path=printable(str(path)))


def dry_run(context: Context, body: DraftFile) -> DryRunJson:
    """Run the rules in the body over the stored calls. Nothing is saved."""
    evaluator = Evaluator(Loader().draft(body.text), context.services.settings.history)
    dry_run = try_rules(context.store, evaluator)
    return DryRunJson.of(dry_run, warnings=_warnings(evaluator.rules, context.services))


def rules(context: Context) -> RuleList:
    """The loaded rules, each with its number of hits."""
    counts, loaded = context.store.hits.count_by_rule(), context.services.rules
    listed = [RuleJson.of(rule, hits=counts.get(rule.id, 0)) for rule in loaded.rules.listed]
    warnings = loaded.rules.warnings_with(context.services.settings.history) + context.store.hits.incomplete()
    return RuleList(rules=listed, warnings=warnings, built_in=loaded.loader.has_built_in, error=loaded.error)


def rule_schema(context: Context) -> Response:
    """The JSON Schema of rule files."""
    return Response(SCHEMA.read_bytes(), media_type="application/schema+json")


def _call(store: Store, reference: str) -> Call | None:
    session, _, block_id = reference.partition("/")
    block = store.blocks.get(session, block_id)
    return store.calls.get(session, block) if block else None


def _warnings(rules: RuleSet, services: Services) -> list[str]:
    return rules.warnings_with(services.settings.history) + rules.incomplete


ROUTES = [
    Endpoint("/rules", rules_page),
    Endpoint("/rules/try", dry_run_fragment, ["POST"]),
    Endpoint("/rules/explain", explanation_fragment, ["POST"]),
    Endpoint("/rules/save", save_fragment, ["POST"], needs_secret=True),
    Endpoint("/api/rules", rules),
    Endpoint("/api/rules/schema", rule_schema, content={"application/schema+json": []}),
    Endpoint("/api/rules/try", dry_run, ["POST"]),
]
