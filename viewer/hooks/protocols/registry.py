"""The agents whose hooks we speak."""

from viewer.hooks.protocols.base import HookProtocol
from viewer.hooks.protocols.claude import ClaudeHooks
from viewer.hooks.protocols.codex import CodexHooks
from viewer.hooks.protocols.gemini import GeminiHooks

PROTOCOLS: dict[str, HookProtocol] = {one.agent: one for one in (ClaudeHooks(), CodexHooks(), GeminiHooks())}
