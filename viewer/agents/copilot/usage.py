"""Copilot CLI's token counts. Older versions log only each reply's output, and totals when they exit."""

from msgspec.structs import astuple

from viewer.agents.adapter import Adapter
from viewer.agents.copilot.state import State
from viewer.agents.records import Json, count, mapping, text
from viewer.model.sessions import AVERAGED, Tokens, Usage

_INPUT_UNKNOWN = "This version of Copilot CLI logs input tokens only when it exits, so the totals are too low so far."
_MAX_REQUESTS = 10_000


def tokens_of(usage: Json) -> Tokens:
    """Copilot counts what was read from the cache and written to it within the input."""
    read, written = count(usage.get("cacheReadTokens")), count(usage.get("cacheWriteTokens"))
    fresh = max(0, count(usage.get("inputTokens")) - read - written)
    return Tokens(input=fresh, output=count(usage.get("outputTokens")), cache_read=read, cache_write=written)


def count_request(adapter: Adapter[State], native: str, usage: Json) -> None:
    adapter.state.has_usage_records, session = True, adapter.draft.session
    session.context_window = count(usage.get("maxPromptTokens")) or session.context_window
    model = text(usage.get("model")) or None
    adapter.use(Usage(native, adapter.state.position, adapter.time, model, tokens_of(usage)))


def count_reply(adapter: Adapter[State], native: str, message: Json) -> None:
    state, model, tokens = adapter.state, text(message.get("model")), Tokens(output=count(message.get("outputTokens")))
    if state.has_usage_records or not tokens.output:
        return
    model = model or adapter.draft.session.model or ""
    adapter.use(Usage(native, state.position, adapter.time, model or None, tokens))
    state.counted_tokens[model] = state.counted_tokens.get(model, Tokens()).plus(tokens)
    adapter.main.session.log_notes = sorted({*adapter.main.session.log_notes, _INPUT_UNKNOWN})


def count_totals(adapter: Adapter[State], native: str, shutdown: Json) -> None:
    """Add what the totals hold beyond what was counted. They include sub-agents, and earlier runs of the session."""
    state, session = adapter.state, adapter.main.session
    if state.has_usage_records or not (models := mapping(shutdown.get("modelMetrics"))):
        return
    for model, metrics in models.items():
        counted, total = state.counted_tokens.get(model, Tokens()), tokens_of(mapping(mapping(metrics).get("usage")))
        rest = Tokens(*(max(0, number) for number in astuple(total.plus(counted, -1))))
        requests = count(mapping(mapping(metrics).get("requests")).get("count"))
        shares = min(max(1, requests - state.counted_requests.get(model, 0)), _MAX_REQUESTS)
        state.counted_tokens[model], state.counted_requests[model] = counted.plus(rest), requests
        # A request's price depends on its size, so the rest is stored as that many equal requests.
        for index in range(shares if rest != Tokens() else 0):
            share = Tokens(*((number + index) // shares for number in astuple(rest)))
            request = f"{native} {model} {index}"
            adapter.main.changes.usage[request] = Usage(request, AVERAGED, adapter.time, model, share)
    session.context_tokens = count(shutdown.get("currentTokens")) or session.context_tokens
    session.log_notes = [note for note in session.log_notes if note != _INPUT_UNKNOWN]
