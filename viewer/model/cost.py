"""Tokens, and what they cost."""

from msgspec import Struct

from viewer.model.sessions import Tokens


class Cost(Struct, gc=False):
    requests: int = 0
    tokens: Tokens = Tokens()
    # None if nothing had a price.
    dollars: float | None = None
    # The tokens that `dollars` leaves out, and the part of it that is the agent's own figure.
    unpriced_tokens: int = 0
    logged_dollars: float = 0.0

    def add(self, other: "Cost") -> None:
        self.requests += other.requests
        self.tokens = self.tokens.plus(other.tokens)
        if other.dollars is not None:
            self.dollars = (self.dollars or 0) + other.dollars
        self.unpriced_tokens += other.unpriced_tokens
        self.logged_dollars += other.logged_dollars
