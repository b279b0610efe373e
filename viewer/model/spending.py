"""Prices that the user gives, and what agents log about their own cost and quota."""

from datetime import datetime
from typing import NamedTuple

from msgspec import Struct


class Rates(NamedTuple):
    """Dollars per million tokens. None stands for a rate that is not known."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None
    cache_write_1h: float | None = None


class LoggedCost(Struct, frozen=True, gc=False, array_like=True):
    """An agent's running total for one model, with its sub-agents: the dollars, and the `Tokens.weight` they bought."""

    dollars: float
    weight: int


class Quota(Struct, frozen=True, gc=False):
    """How much of one window of a subscription was used when the agent last logged it."""

    name: str
    percent: float
    minutes: int
    resets: datetime | None
    seen: datetime
