"""What requests cost."""

import random
from datetime import UTC, datetime

import genai_prices
import pytest
from genai_prices.data_snapshot import get_snapshot

from tests.support.codex import CodexLog
from tests.support.logs import ClaudeLog
from tests.support.reading import indexed
from tests.support.spending import SONNET, log_cost, spend
from viewer.cli.arguments import parse
from viewer.cli.configuration import load_config
from viewer.errors import InputError
from viewer.model.sessions import Tokens
from viewer.queries.cost import cost_by_model, cost_of
from viewer.queries.prices import price
from viewer.render.phrases import cost_caveat
from viewer.store.usage import PRICE_STEPS, RequestGroup

NOON = datetime(2026, 9, 14, 12, tzinfo=UTC)


def cost(logs, session, prices=None):
    with indexed(logs) as store:
        return cost_of(store, store.sessions.get(session), prices or {})


@pytest.mark.parametrize(
    ("model", "speed", "dollars"),
    [
        ("claude-opus-4-8", "standard", 0.75),
        ("claude-opus-4-8", "fast", 1.5),
        ("claude-opus-4-5", "fast", None),
        ("anthropic.claude-opus-4-5-20251101-v1:0", None, 0.825),
        ("arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-opus-4-5-20251101-v1:0", None, 0.825),
        ("claude-opus-4-5@20251101", None, 0.75),
        ("publishers/anthropic/models/claude-opus-4-5@20251101", None, 0.75),
    ],
)
def test_tiers_and_providers_have_their_own_prices(logs, log, model, speed, dollars):
    spend(log, model, fresh=100_000, output=10_000, speed=speed)
    spent = cost(logs, log.id)
    assert (spent.dollars, spent.unpriced_tokens) == (pytest.approx(dollars), 0 if dollars else 110_000)


def test_list_prices_equal_the_librarys_own_calculation():
    chance = random.Random(1)
    models = [SONNET, "claude-sonnet-4-5", "claude-opus-4-6", "gpt-5.5", "gpt-5-mini", "gemini-2.5-pro"]
    for model, tier in [*((model, "") for model in models), ("gpt-5.5", "priority"), ("gpt-5.5", "flex")] * 20:
        tokens = Tokens(*(chance.choice([0, 200_000, chance.randrange(150_000)]) for _ in range(4)))
        hour = chance.randint(0, tokens.cache_write)
        usage = genai_prices.Usage(
            input_tokens=tokens.context,
            output_tokens=tokens.output,
            cache_read_tokens=tokens.cache_read,
            cache_write_tokens=tokens.cache_write,
            cache_write_1h_tokens=hour,
        )
        context = {"service_tier": tier} if tier else None
        expected = genai_prices.calc_price(usage, model, genai_request_timestamp=NOON, price_context=context)
        ours = price(RequestGroup(model, tier, NOON.timestamp(), 1, tokens, hour, None), {})
        assert ours.dollars == pytest.approx(float(expected.total_price)), (model, tier, tokens)


def test_totals_are_kept_apart_at_every_size_where_a_price_rises():
    listed = [model.get_prices(NOON) for provider in get_snapshot().providers for model in provider.models]
    steps = {step.start for prices in listed for step in getattr(prices.input_mtok, "tiers", ())}
    assert {200_000} <= steps <= set(PRICE_STEPS)


def test_an_advisor_counts_under_its_own_model_and_not_in_the_context(logs, log):
    advice = {"type": "advisor_message", "model": "claude-opus-4-7", "input_tokens": 100_000}
    for _ in range(2):
        spend(log, fresh=2_000, id="msg_a", iterations=[{"type": "message", "input_tokens": 2_000}, advice])
    with indexed(logs, budget=1) as store:
        session = store.sessions.get(log.id)
        inputs = {model: one.tokens.input for (model, _), one in cost_by_model(store, session, {}).items()}
    assert inputs == {SONNET: 2_000, "claude-opus-4-7": 100_000}
    assert (session.model, session.context_tokens) == (SONNET, 2_000)


@pytest.mark.parametrize("budget", [None, 1])
def test_codex_requests_get_the_first_model_and_the_current_tier(logs, budget):
    log = CodexLog(logs)
    log.count(1, 1)
    log.record("turn_context", {"model": "gpt-5.5"})
    log.event("thread_settings_applied", thread_settings={"service_tier": "priority"})
    log.count(3, 2)
    log.record("turn_context", {"model": "gpt-5-mini"})
    log.event("thread_settings_applied", thread_settings={"service_tier": None})
    log.count(7, 4)
    with indexed(logs, budget=budget) as store:
        outputs = {key: one.tokens.output for key, one in cost_by_model(store, store.sessions.get(log.id), {}).items()}
    assert outputs == {("gpt-5.5", ""): 1, ("gpt-5.5", "priority"): 2, ("gpt-5-mini", ""): 4}


def test_the_agents_own_figure_stands_in_and_is_shared_with_sub_agents(logs, log):
    spend(log, "claude-new", output=300)
    spend(child := log.child("a1"), "claude-new", output=100)
    assert cost_caveat(cost(logs, log.id)) == "for 400 tokens"
    log_cost(log, "claude-new[1m]", 2.0, output=500)
    assert [cost(logs, one.id).dollars for one in (log, child)] == pytest.approx([2.0, 0.5])
    assert cost_caveat(cost(logs, log.id)) == "from the agent's own figure"
    spend(log, "claude-new", output=600)
    spend(log, "claude-newer", output=7)
    spend(log, fresh=100_000)
    spent = cost(logs, log.id)
    assert spent.dollars == pytest.approx(4.3)
    assert cost_caveat(spent) == "without 7 tokens that have no price; $4.00 of it from the agent's own figure"
    guessed = ClaudeLog(logs)
    spend(guessed, "claude-new", output=300)
    log_cost(guessed, "claude-new", 2.0, output=300, hasUnknownModelCost=True)
    assert cost(logs, guessed.id).dollars is None


def prices_in(tmp_path, text):
    (tmp_path / "config.toml").write_text(text)
    return load_config(parse(["serve", "--config", str(tmp_path / "config.toml")])).rates


def test_the_config_file_gives_prices(tmp_path, logs, log):
    prices = prices_in(tmp_path, f'[prices."{SONNET.upper()}"]\ninput = 1\noutput = "$2.50"\ncache_read = 0')
    spend(log, fresh=10**6, output=10**6, read=10**6, written=5)
    spent = cost(logs, log.id, prices)
    assert (spent.dollars, spent.unpriced_tokens) == (3.5, 5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("prices = 3", "prices: expected a table for each model"),
        ("[prices.a]\ninput = 1", "prices: a: output: a price is needed"),
        ("[prices.gpt-5.5]\ninput = 1\noutput = 1", "Quote a name that has a dot"),
        ("[prices.a]\ninput = nan\noutput = 1", "prices: a: input: nan is not an amount"),
    ],
)
def test_a_wrong_price_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        prices_in(tmp_path, text)
