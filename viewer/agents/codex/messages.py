"""Codex's messages: what a person typed, what was put in their name, and what is only bookkeeping."""

import re

BOOKKEEPING = {
    *("world_state", "inter_agent_communication_metadata", "state", "ghost_snapshot", "additional_tools"),
    *("thread_settings_applied", "context_compacted", "ContextCompaction", "compaction", "item_started"),
    # These repeat a response item or an output.
    *("agent_reasoning", "agent_reasoning_raw_content", "AgentMessage", "Reasoning", "Plan", "ImageView"),
    *("web_search_end", "WebSearch", "view_image_tool_call", "CollabAgentToolCall", "collab_agent_interaction_end"),
    *("collab_close_end", "collab_waiting_end", "collab_resume_end", "dynamic_tool_call_request"),
    "dynamic_tool_call_response",
}

_INJECTED = re.compile(
    r"\s*(# AGENTS\.md|<(environment_context|user_instructions|subagent_notification|turn_aborted|user_action"
    r"|recommended_plugins|skill|user_shell_command|permissions instructions|INSTRUCTIONS|goal_context)\b)"
)
_IMAGE_FRAME = re.compile(r"</?image\b[^>]*>")
_REQUEST = "## My request for Codex:"
_CWD = re.compile(r"<cwd>(.*?)</cwd>|Current working directory: (.*)")


def is_injected(text: str) -> bool:
    return bool(_INJECTED.match(text))


def typed_in(texts: list[str]) -> str:
    """An editor puts what it knows of the open files before the words that were typed."""
    whole = "\n\n".join(text for text in texts if not _IMAGE_FRAME.fullmatch(text))
    _, found, request = whole.partition(_REQUEST)
    return request.strip() if found and whole.lstrip().startswith("#") else whole


def cwd_in(text: str) -> str | None:
    found = _CWD.search(text) if text.startswith("<environment_context>") else None
    return found[1] or found[2] if found else None
