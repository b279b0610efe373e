"""Telling what a person typed from all else that Claude Code logs as a `user` record."""

import re
from typing import Literal, NamedTuple

from viewer.agents.records import Json, mapping, text
from viewer.model.blocks import Level

_CONTEXT_TAGS = "system-reminder|ide_opened_file|ide_selection|ide_diagnostics|user-prompt-submit-hook"
_CONTEXT = re.compile(rf"\s*<({_CONTEXT_TAGS})>(.*?)</\1>\s*", re.DOTALL)
_OPENING_TAG = re.compile(r"\s*<([\w-]+)[ >]")
_REMINDER, _REMINDER_END = "\n<system-reminder>", "</system-reminder>"
_CAVEATS = ("<local-command-caveat>", "Caveat: The messages below were generated")


class Said(NamedTuple):
    role: Literal["prompt", "command", "output", "notification", "interruption", "context"]
    text: str
    label: str = ""
    level: Level = "info"
    # The id of the call whose background task was killed or failed.
    stopped: str = ""


def said_in(texts: list[str], record: Json) -> list[Said]:
    """The texts of one record, classified. Whatever was typed comes last, as one prompt."""
    others: list[Said] = []
    typed: list[str] = []
    for part in texts:
        start = 0
        while context := _CONTEXT.match(part, start):
            label = "Editor context" if context[1].startswith("ide") else "Injected text"
            others.append(Said("context", context[2].strip(), label))
            start = context.end()
        rest = part[start:]
        if _REMINDER in rest and not _tagged(rest):
            rest, reminders = _without_reminders(rest)
            others += [Said("context", reminder, "Injected text") for reminder in reminders]
        if not rest.strip() or rest.startswith(_CAVEATS):
            continue
        if said := _tagged(rest) or _injected(rest, record):
            others.append(said)
        else:
            typed.append(rest)
    return [*others, Said("prompt", "\n\n".join(typed))] if typed else others


def _without_reminders(body: str) -> tuple[str, list[str]]:
    """The text before the reminders that end it, and those, the last first."""
    pieces, reminders = body.split(_REMINDER), []
    while len(pieces) > 1 and pieces[-1].rstrip().endswith(_REMINDER_END):
        reminders.append(pieces.pop().rstrip().removesuffix(_REMINDER_END).strip())
    return _REMINDER.join(pieces).rstrip() if reminders else body, reminders


def _tagged(body: str) -> Said | None:
    if body.startswith("[Request interrupted by user"):
        return Said("interruption", "", "Interrupted by the user", "warning")
    opening = _OPENING_TAG.match(body)
    match opening and opening[1]:
        case "command-name" | "command-message" | "command-args" if name := _inside("command-name", body):
            return Said("command", f"{name} {_inside('command-args', body)}".strip(), "Command")
        case "bash-input":
            return Said("command", f"! {_inside('bash-input', body)}", "Command")
        case "user-memory-input":
            return Said("command", f"# {_inside('user-memory-input', body)}", "Command")
        case "local-command-stdout" | "local-command-stderr" | "bash-stdout" | "bash-stderr":
            tags = ("local-command-stdout", "bash-stdout", "local-command-stderr", "bash-stderr")
            return Said("output", "\n".join(filter(None, (_inside(tag, body) for tag in tags))), "Command output")
        case "task-notification":
            return _notification(body)
        case "teammate-message" | "bash-notification" | "agent-notification":
            return Said("notification", body, "Notification")
    return None


def _injected(body: str, record: Json) -> Said | None:
    if record.get("isMeta") is True:
        return Said("context", body, "Injected text")
    origin = text(mapping(record.get("origin")).get("kind"))
    if origin not in ("", "human") or record.get("promptSource") == "system":
        return Said("notification", body, "Notification")
    return None


def _notification(body: str) -> Said:
    status = _inside("status", body)
    level: Level = "error" if status == "failed" else "warning" if status in ("killed", "stopped") else "info"
    stopped = _inside("tool-use-id", body) if level != "info" else ""
    told = "\n\n".join(filter(None, (_inside("summary", body), _inside("result", body))))
    return Said("notification", told or body, f"Background task {status}".strip(), level, stopped)


def _inside(tag: str, body: str) -> str:
    """The tags are not XML: what lies between them is not escaped."""
    _, found, rest = body.partition(f"<{tag}>")
    return (rest.rpartition(f"</{tag}>")[0] if f"</{tag}>" in rest else rest).strip() if found else ""
