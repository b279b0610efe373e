"""What requests would cost at list prices, from a table that is installed with us. Nothing is fetched."""

from datetime import UTC, datetime

from viewer.store.usage import RequestGroup

_MODEL_CHARS = 200


def dollars_for(alike: RequestGroup) -> float | None:
    """None if the model has no price."""
    # It takes longer to import than the rest of the viewer to start.
    import genai_prices

    model, tokens, count = alike.model, alike.tokens, alike.requests
    if not model or len(model) > _MODEL_CHARS:
        return None
    # The rate can depend on a request's size, so an average request is priced, and not their sum.
    usage = genai_prices.Usage(
        input_tokens=tokens.context / count,
        output_tokens=tokens.output / count,
        cache_read_tokens=tokens.cache_read / count,
        cache_write_tokens=tokens.cache_write / count,
        cache_write_1h_tokens=min(alike.cache_write_1h, tokens.cache_write) / count,
    )
    time = datetime.fromtimestamp(alike.at, UTC) if alike.at else None
    provider = "openrouter" if "/" in model else None
    try:
        price = genai_prices.calc_price(usage, model, provider_id=provider, genai_request_timestamp=time)
    except (LookupError, ValueError):
        return None
    # A model that is listed with no rates comes to nothing, which is no price either.
    return float(price.total_price) * count or None
