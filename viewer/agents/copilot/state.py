"""What the Copilot CLI adapter remembers between batches."""

from msgspec import Struct

from viewer.agents.adapter import BaseState
from viewer.model.sessions import Tokens


class Turn(Struct):
    """The turn in progress of the main agent or of a sub-agent."""

    # The ids of its calls that have no result.
    calls: list[str] = []
    # The permission prompts that are open. By request id, the id of the call that each is about.
    prompts: dict[str, str] = {}
    # The latest reply made no call, so the turn is over when its request ends.
    is_ending: bool = False


class State(BaseState):
    # By sub-agent id. The main agent's is empty.
    turns: dict[str, Turn] = {}
    # Whether this version logs each request's tokens. If not: by model, the requests and tokens that were counted.
    has_usage_records: bool = False
    counted_requests: dict[str, int] = {}
    counted_tokens: dict[str, Tokens] = {}
