"""The agents that we can read."""

from typing import Any

from viewer.agents.adapter import Adapter
from viewer.agents.claude.adapter import ClaudeCode

ADAPTERS: dict[str, type[Adapter[Any]]] = {
    ClaudeCode.name: ClaudeCode,
}
