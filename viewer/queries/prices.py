"""What requests cost: at the user's prices, else at the list prices that come with genai-prices, else as logged.

Nothing is fetched.
"""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from viewer.model.cost import Cost
from viewer.model.spending import Rates
from viewer.store.usage import DAY_S, RequestGroup

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

# By a model's name in lower case. For a tier such as `fast`, the name is followed by a space and the tier.
Prices = Mapping[str, Rates]

_MODEL_CHARS = 200
# The providers that the form of a model's id reveals: Bedrock, Vertex and OpenRouter. A Bedrock id may be in an ARN.
_BEDROCK = re.compile(r"(?:^|/)((?:[a-z-]+\.)?(?:anthropic|amazon|meta|mistral|openai|qwen|deepseek)\.[^/]+)$")
_VERTEX = re.compile(r"(?:^|/)([^/]+@[^/]+)$")


def price(group: RequestGroup, prices: Prices, size: float | None = None) -> Cost:
    """At the rates for a context of this size, which by default is the requests' average."""
    tokens, size = group.tokens, size or group.tokens.context / group.requests
    if (rates := rates_at(group.model, group.tier, int(group.at // DAY_S), size, prices)) is None:
        unpriced = tokens.context + tokens.output if group.logged is None else 0
        return Cost(group.requests, tokens, group.logged, unpriced, group.logged or 0)
    hour = min(group.cache_write_1h, tokens.cache_write)
    dollars, unpriced = 0.0, 0
    counts = (tokens.input, tokens.output, tokens.cache_read, tokens.cache_write - hour, hour)
    for number, rate in zip(counts, rates, strict=True):
        if rate is None:
            unpriced += number
        else:
            dollars += number * rate
    return Cost(group.requests, tokens, dollars / 1e6, unpriced)


def rates_at(model: str, tier: str, day: int, size: float, prices: Prices) -> Rates | None:
    if prices and (given := prices.get(f"{model} {tier}".strip().lower())):
        return given
    for above, rates in _listed_rates(model, tier, day):
        if size > above:
            return rates
    return None


def load_price_table() -> None:
    _listing("claude", "")


@lru_cache(maxsize=20_000)
def _listed_rates(model: str, tier: str, day: int) -> list[tuple[int, Rates]]:
    """The rates on a day, each for requests whose context is above a size. The largest size comes first.

    The library's own calculation takes 0.4 ms, which is too slow for each row of a year's usage.
    """
    if (listing := _listing(model, tier)) is None:
        return []
    noon = datetime.fromtimestamp((day + 0.5) * DAY_S, UTC) if day else datetime.now(UTC)
    listed = listing.get_prices(noon, _context_of(tier))
    # A model that is listed without rates has no price. A cache with no rate of its own costs as much as other input.
    if not (listed.input_mtok and listed.output_mtok):
        return []
    written = listed.cache_write_mtok or listed.input_mtok
    read = listed.input_mtok if listed.cache_read_mtok is None else listed.cache_read_mtok
    kinds = (listed.input_mtok, listed.output_mtok, read, written, listed.cache_write_1h_mtok or written)
    sizes = {-1, *(step.start for kind in kinds for step in getattr(kind, "tiers", ()))}
    return [(size, Rates(*(_rate_above(kind, size) for kind in kinds))) for size in sorted(sizes, reverse=True)]


def _rate_above(rate: Any, size: int) -> float:
    steps = [step.price for step in getattr(rate, "tiers", ()) if step.start <= size]
    return float(steps[-1] if steps else getattr(rate, "base", rate))


@lru_cache(maxsize=1_000)
def _listing(model: str, tier: str) -> "ModelInfo | None":
    """None also if the tier has no price of its own, since the standard one could be several times too low."""
    # Imported here, because importing it takes longer than the rest of the viewer's start.
    from genai_prices.data_snapshot import get_snapshot

    if not model or len(model) > _MODEL_CHARS:
        return None
    provider = "openrouter" if "/" in model else None
    if found := _BEDROCK.search(model.lower()):
        provider, model = "aws", found[1]
    elif found := _VERTEX.search(model):
        provider, model = "google", found[1]
    try:
        listing = get_snapshot().find_provider_model(model, None, provider, None)[1]
    except LookupError:
        return None
    has_tier = any(variant.when.items() <= _context_of(tier).items() for variant in listing.price_variants or ())
    return listing if has_tier or not tier else None


def _context_of(tier: str) -> dict[str, str]:
    """Anthropic calls it the speed, and OpenAI the service tier."""
    return {"speed": tier, "service_tier": tier} if tier else {}
