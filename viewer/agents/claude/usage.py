"""Claude Code's token counts, and the cost that it logs when it exits."""

from viewer.agents.adapter import Adapter
from viewer.agents.claude.state import State
from viewer.agents.records import Json, amount, count, mapping, mappings, text
from viewer.model.sessions import AVERAGED, Tokens, Usage
from viewer.model.spending import LoggedCost

_COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_TOTALS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
_MAX_MODELS = 50


def count_request(adapter: Adapter[State], message: Json, request: str) -> None:
    if adapter.state.copying:
        return
    counts = mapping(message.get("usage"))
    if usage := _usage(adapter, request, counts, text(message.get("model"))):
        adapter.use(usage)
    # An advisor is another model with a context of its own. The message's counts leave its tokens out.
    for index, step in enumerate(mappings(counts.get("iterations"))):
        is_advice = step.get("type") == "advisor_message"
        if is_advice and (usage := _usage(adapter, f"{request} advisor {index}", step, text(step.get("model")))):
            adapter.draft.changes.usage[usage.request] = usage._replace(position=AVERAGED)


def note_cost(adapter: Adapter[State], record: Json) -> None:
    """With `hasUnknownModelCost`, Claude Code has guessed a price, so its figure is not used."""
    costs: dict[str, LoggedCost] = {}
    for name, totals in list(mapping(record.get("modelUsage")).items())[:_MAX_MODELS]:
        dollars = amount(mapping(totals).get("costUSD"))
        weight = Tokens(*(count(mapping(totals).get(key)) for key in _TOTALS)).weight
        if dollars and weight:
            # Replies name the model without a suffix such as "[1m]".
            earlier = costs.get(model := name.partition("[")[0], LoggedCost(0, 0))
            costs[model] = LoggedCost(earlier.dollars + dollars, earlier.weight + weight)
    if record.get("hasUnknownModelCost") is not True:
        adapter.main.session.logged_costs = costs or adapter.main.session.logged_costs


def _usage(adapter: Adapter[State], request: str, counts: Json, model: str) -> Usage | None:
    tokens = Tokens(*[count(counts.get(key)) for key in _COUNTS])
    if not (tokens.context or tokens.output):
        return None
    hour = count(mapping(counts.get("cache_creation")).get("ephemeral_1h_input_tokens"))
    named, tier = model if model not in ("", "<synthetic>") else None, "fast" if counts.get("speed") == "fast" else ""
    return Usage(request, adapter.state.position, adapter.time, named, tokens, hour, tier)
