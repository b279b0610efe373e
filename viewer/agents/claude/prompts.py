"""Separating typed prompts from the other text that Claude Code logs in `user` records."""

import re
from typing import Literal, NamedTuple

from viewer.agents.records import Json, mapping, text
from viewer.model.blocks import INTERRUPTED, Level

_CONTEXT_TAGS = "system-reminder|ide_opened_file|ide_selection|ide_diagnostics|user-prompt-submit-hook"
_CONTEXT = re.compile(rf"\s*<({_CONTEXT_TAGS})>(.*?)</\1>\s*", re.DOTALL)
_OPENING_TAG = re.compile(r"\s*<([\w-]+)[ >]")
_REMINDER, _REMINDER_END = "\n<system-reminder>", "</system-reminder>"
_CAVEATS = ("<local-command-caveat>", "Caveat: The messages below were generated")


class TaskEnd(NamedTuple):
    """What a notification says of a background task. Older versions do not give the id of its call."""

    task: str
    call: str
    status: str


class UserText(NamedTuple):
    role: Literal["prompt", "command", "output", "notification", "interruption", "context"]
    text: str
    label: str = ""
    level: Level = "info"
    end: TaskEnd | None = None


def classify(texts: list[str], record: Json) -> list[UserText]:
    """The texts of one record, classified. Whatever was typed comes last, as one prompt."""
    others: list[UserText] = []
    typed: list[str] = []
    for part in texts:
        start = 0
        while context := _CONTEXT.match(part, start):
            label = "Editor context" if context[1].startswith("ide") else "Injected text"
            others.append(UserText("context", context[2].strip(), label))
            start = context.end()
        rest = part[start:]
        if _REMINDER in rest and not _tagged(rest):
            rest, reminders = _without_reminders(rest)
            others += [UserText("context", reminder, "Injected text") for reminder in reminders]
        if not rest.strip() or rest.startswith(_CAVEATS):
            continue
        if entry := _tagged(rest) or _injected(rest, record):
            others.append(entry)
        else:
            typed.append(rest)
    return [*others, UserText("prompt", "\n\n".join(typed))] if typed else others


def _without_reminders(body: str) -> tuple[str, list[str]]:
    """Split trailing system reminders off a text. They are returned in reverse order."""
    pieces, reminders = body.split(_REMINDER), []
    while len(pieces) > 1 and pieces[-1].rstrip().endswith(_REMINDER_END):
        reminders.append(pieces.pop().rstrip().removesuffix(_REMINDER_END).strip())
    return _REMINDER.join(pieces).rstrip() if reminders else body, reminders


def _tagged(body: str) -> UserText | None:
    if body.startswith("[Request interrupted by user"):
        return UserText("interruption", "", INTERRUPTED, "warning")
    opening = _OPENING_TAG.match(body)
    match opening and opening[1]:
        case "command-name" | "command-message" | "command-args" if name := inside("command-name", body):
            return UserText("command", f"{name} {inside('command-args', body)}".strip(), "Command")
        case "bash-input":
            return UserText("command", f"! {inside('bash-input', body)}", "Command")
        case "user-memory-input":
            return UserText("command", f"# {inside('user-memory-input', body)}", "Command")
        case "local-command-stdout" | "local-command-stderr" | "bash-stdout" | "bash-stderr":
            tags = ("local-command-stdout", "bash-stdout", "local-command-stderr", "bash-stderr")
            return UserText("output", "\n".join(filter(None, (inside(tag, body) for tag in tags))), "Command output")
        case "task-notification":
            return _notification(body)
        case "teammate-message" | "bash-notification" | "agent-notification":
            return UserText("notification", body, "Notification")
    return None


def _injected(body: str, record: Json) -> UserText | None:
    if record.get("isMeta") is True:
        return UserText("context", body, "Injected text")
    origin = text(mapping(record.get("origin")).get("kind"))
    if origin not in ("", "human") or record.get("promptSource") == "system":
        return UserText("notification", body, "Notification")
    return None


def _notification(body: str) -> UserText:
    head = body.partition("<summary>")[0]
    status = inside("status", head) or inside("status", body)
    level: Level = "error" if status == "failed" else "warning" if status in ("killed", "stopped") else "info"
    end = TaskEnd(inside("task-id", head), inside("tool-use-id", head), status)
    summary = "\n\n".join(filter(None, (inside("summary", body), inside("result", body))))
    return UserText("notification", summary or body, f"Background task {status}".strip(), level, end)


def inside(tag: str, body: str) -> str:
    """The tags are not XML: what lies between them is not escaped."""
    _, found, rest = body.partition(f"<{tag}>")
    return (rest.rpartition(f"</{tag}>")[0] if f"</{tag}>" in rest else rest).strip() if found else ""
