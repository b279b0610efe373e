"""What a session and its sub-agents cost."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from viewer.model.cost import Cost
from viewer.model.sessions import Session
from viewer.model.spending import LoggedCost
from viewer.queries.prices import Prices, price
from viewer.store.store import Store
from viewer.store.usage import RequestGroup


def cost_of(store: Store, session: Session, prices: Prices) -> Cost:
    return total_of(cost_by_model(store, session, prices).values())


def cost_by_model(store: Store, session: Session, prices: Prices) -> dict[tuple[str, str], Cost]:
    """By model and tier. It reads running totals, so its cost does not grow with the number of requests."""
    rates, costs = logged_rates(store, session), defaultdict[tuple[str, str], Cost](Cost)
    for group in store.usage.totals(store.sessions.with_descendants(session.id)):
        costs[group.model, group.tier].add(price(with_logged(group, rates), prices))
    return costs


def total_of(costs: Iterable[Cost]) -> Cost:
    total = Cost()
    for cost in costs:
        total.add(cost)
    return total


def logged_rates(store: Store, session: Session) -> dict[str, float]:
    """By model: the dollars per `Tokens.weight` that follow from the running total that the session's agent logged.

    That total is shared among the family's requests. If they outweigh it, the session has gone on since, and all cost
    the same rate. A fork's total may include its origin's requests, so it too only gives a rate.
    """
    top = (session.parent and store.sessions.get(store.sessions.top(session.id))) or session
    if not top.logged_costs:
        return {}
    weights = Counter[str]()
    for group in [] if top.forked_from else store.usage.totals(store.sessions.with_descendants(top.id)):
        weights[group.model] += group.tokens.weight
    return {model: shared_rate(logged, weights[model]) for model, logged in top.logged_costs.items()}


def shared_rate(logged: LoggedCost, weight: int) -> float:
    return logged.dollars / min(weight or logged.weight, logged.weight)


def with_logged(group: RequestGroup, rates: Mapping[str, float]) -> RequestGroup:
    if group.logged is None and group.model in rates:
        return group._replace(logged=rates[group.model] * group.tokens.weight)
    return group
