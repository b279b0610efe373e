"""The agents that we can read."""

from typing import Any

from viewer.agents.adapter import Adapter
from viewer.agents.claude.adapter import ClaudeCode
from viewer.agents.codex.adapter import Codex
from viewer.agents.copilot.adapter import Copilot
from viewer.agents.gemini.adapter import Gemini
from viewer.agents.opencode.adapter import OpenCode
from viewer.agents.ouroboros.adapter import Ouroboros
from viewer.agents.pi.adapter import Pi
from viewer.agents.policyshield import PolicyShield
from viewer.agents.qwen.adapter import Qwen

ADAPTERS: dict[str, type[Adapter[Any]]] = {
    ClaudeCode.name: ClaudeCode,
    Codex.name: Codex,
    Gemini.name: Gemini,
    OpenCode.name: OpenCode,
    Copilot.name: Copilot,
    Pi.name: Pi,
    Qwen.name: Qwen,
    PolicyShield.name: PolicyShield,
    Ouroboros.name: Ouroboros,
}
