"""What requests would cost at list prices, from the table that comes with genai-prices. Nothing is fetched."""

from datetime import UTC, datetime

from viewer.store.usage import RequestGroup

_MODEL_CHARS = 200


def dollars_for(group: RequestGroup) -> float | None:
    """None if the model has no price."""
    # Imported here, because importing it takes longer than the rest of the viewer's start.
    import genai_prices

    model, tokens, count = group.model, group.tokens, group.requests
    if not model or len(model) > _MODEL_CHARS:
        return None
    # The rate can depend on a request's size, so an average request is priced, and not their sum.
    usage = genai_prices.Usage(
        input_tokens=tokens.context / count,
        output_tokens=tokens.output / count,
        cache_read_tokens=tokens.cache_read / count,
        cache_write_tokens=tokens.cache_write / count,
        cache_write_1h_tokens=min(group.cache_write_1h, tokens.cache_write) / count,
    )
    time = datetime.fromtimestamp(group.at, UTC) if group.at else None
    provider = "openrouter" if "/" in model else None
    try:
        price = genai_prices.calc_price(usage, model, provider_id=provider, genai_request_timestamp=time)
    except (LookupError, ValueError):
        return None
    # A model that is listed without rates costs 0, which is reported as having no price.
    return float(price.total_price) * count or None
