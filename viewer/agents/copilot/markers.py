"""Copilot CLI's events that only leave a marker in the transcript: notices, and losses of context."""

from viewer.agents.adapter import Adapter
from viewer.agents.copilot import background, usage
from viewer.agents.copilot.state import State
from viewer.agents.records import Json, count, mapping, text
from viewer.model.blocks import Gap, Level

# By event: a label, the field with the text, and a level.
_NOTICES: dict[str, tuple[str, str, Level]] = {
    "session.info": ("Notice", "message", "info"),
    "session.warning": ("Warning", "message", "warning"),
    "session.handoff": ("Handed over", "summary", "info"),
    "system.notification": ("Notification", "content", "info"),
    "skill.invoked": ("Skill", "name", "info"),
}


def read(adapter: Adapter[State], kind: str, native: str, data: Json) -> bool:
    """Returns whether the event is one of these."""
    if kind == "session.compaction_complete":
        _compaction(adapter, native, data)
    elif kind == "session.context_cleared":
        adapter.compacted(native, "Context cleared", Gap())
    elif kind == "session.truncation":
        # The log does not say which messages were dropped.
        adapter.add(
            adapter.new(native, "gap", label="Context truncated", gap=_sizes(data, "TruncationTokensInMessages"))
        )
    elif kind in _NOTICES:
        label, field, level = _NOTICES[kind]
        adapter.note(native, label, text(data.get(field)), level)
        background.note_notification(adapter, mapping(data.get("kind")))
    else:
        return False
    return True


def _compaction(adapter: Adapter[State], native: str, data: Json) -> None:
    adapter.use_aside(usage.tokens_of(mapping(data.get("compactionTokensUsed"))))
    if data.get("success") is False:
        adapter.note(native, "Compaction failed", text(data.get("error")), "warning")
    else:
        summary = text(data.get("summaryContent"))
        adapter.compacted(native, "Context compacted", _sizes(data, "CompactionTokens"), summary=summary)


def _sizes(data: Json, name: str) -> Gap:
    return Gap(tokens_before=count(data.get(f"pre{name}")) or None, tokens_after=count(data.get(f"post{name}")) or None)
