"""Claude Code's `system` and `attachment` records: which are shown, and which are bookkeeping."""

from typing import NamedTuple

from viewer.agents.records import Json, count, mapping, sequence, text
from viewer.model.blocks import Level

BOOKKEEPING = {
    *("api-request", "api-request-blob", "api-request-route", "api-request-shape", "atis-latch", "bridge-session"),
    *("declined-call", "file-history-delta", "file-history-snapshot", "last-prompt"),
    *("mode", "permission-mode", "pr-link", "queue-operation", "tools-used", "system/bridge_status"),
} | {
    f"attachment/{kind}"
    for kind in (
        *("agent_listing_delta", "auto_mode", "command_permissions", "compact_file_reference", "companion_intro"),
        *("date", "date_change", "deferred_tools_delta", "deferred_tools_record", "diagnostics", "edited_text_file"),
        *("environment", "file", "hook_additional_context", "hook_success", "hook_system_message", "model"),
        *("mcp_instructions_delta", "opened_file_in_ide", "plan_mode", "plan_mode_exit", "prompt_snapshot"),
        *("remote_session_change", "selected_lines_in_ide", "session_context", "silent_turn_reminder"),
        *("skill_listing", "task_reminder", "task_status", "todo_reminder", "total_tokens_reminder"),
        *("ultra_effort_enter", "ultra_effort_exit", "ultrathink_effort", "auto_mode_exit", "plan_mode_reentry"),
        *("plan_file_reference", "nested_memory", "relevant_memories", "invoked_skills", "dynamic_skill"),
        *("output_style", "token_usage", "output_token_usage", "budget_usd", "critical_system_reminder"),
    )
}


class Notice(NamedTuple):
    label: str
    text: str
    level: Level = "info"


def kind_of(record: Json) -> str:
    kind = text(record.get("type"))
    if kind == "attachment":
        return f"attachment/{text(mapping(record.get('attachment')).get('type'))}"
    return f"system/{text(record.get('subtype'))}" if kind == "system" else kind


def notice_of(kind: str, record: Json) -> Notice | None:
    """None for an unknown kind. A notice with no text is not shown."""
    content = text(record.get("content"))
    match kind:
        case "system/api_error":
            return Notice("API error", _retry(record), "warning")
        case "system/away_summary":
            return Notice("Recap", content)
        case "system/microcompact_boundary":
            metadata = mapping(record.get("microcompactMetadata"))
            cleared = f"{len(sequence(metadata.get('compactedToolIds')))} old tool results"
            return Notice(
                "Context trimmed", f"{cleared} ({count(metadata.get('tokensSaved')):,} tokens) left the context"
            )
        case "system/stop_hook_summary":
            return Notice("Stop hook failed", "\n".join(map(str, sequence(record.get("hookErrors")))), "warning")
        case "system/":
            # Early versions announce each hook as it starts and ends.
            routine = record.get("level", "info") == "info" and "toolUseID" in record
            return Notice("Notice", "" if routine else content, "info" if record.get("level") == "info" else "warning")
        case "system/informational":
            return Notice("Notice", content)
        case "attachment/hook_non_blocking_error" | "attachment/hook_blocking_error":
            hook = mapping(record.get("attachment"))
            told = text(hook.get("stderr")) or text(mapping(hook.get("blockingError")).get("blockingError"))
            return Notice("Hook failed", f"{text(hook.get('hookName'))}: {told}", "warning")
    return None


def _retry(record: Json) -> str:
    error = mapping(record.get("error"))
    cause = text(error.get("formatted")) or str(count(error.get("status")) or "No response")
    return f"{cause}; retry {count(record.get('retryAttempt'))} of {count(record.get('maxRetries'))}"
