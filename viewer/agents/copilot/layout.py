"""Copilot CLI's folders and file names, and which session a file holds."""

import os
from pathlib import Path

from viewer.agents.adapter import Claim
from viewer.agents.draft import TITLE_CHARS
from viewer.agents.files import Files
from viewer.agents.records import Json, mapping, text
from viewer.follow.files import printable
from viewer.model.calls import one_line
from viewer.model.ids import UUID, session_id
from viewer.model.sessions import Hints

AGENT = "copilot"
_SESSIONS = "session-state"
FILES = Files(
    f"{_SESSIONS}/*/events.jsonl",
    f"{_SESSIONS}/*.jsonl",
    home=".copilot",
    log_folders=(_SESSIONS,),
    private=("config.json", "providers.json", "mcp-config.json", "mcp-oauth-config", "mcp-secrets"),
)

_CONVERSATION = ("session.start", "user.message", "assistant.message", "tool.execution_start")
_WORKSPACE_BYTES = 64 * 1024


def default_roots() -> list[Path]:
    return [Path(os.path.expanduser(os.environ.get("COPILOT_HOME") or "~/.copilot"), _SESSIONS)]


def recognise(path: Path, record: Json | None) -> Claim | None:
    has_folder = path.name.startswith("events.")
    place = path.parent if has_folder else path.with_suffix("")
    named = place.name if place.parent.name == _SESSIONS and UUID.fullmatch(place.name) else ""
    if record is None:
        native = named
    elif record.get("type") in _CONVERSATION and isinstance(record.get("data"), dict) and "id" in record:
        native = named or text(record["data"].get("sessionId")) or printable(place.name)
    else:
        return None
    side = str(path.with_name("workspace.yaml")) if has_folder else None
    return Claim(session_id(AGENT, native), native, side=side) if native else None


def hints(side: bytes) -> dict[str, Hints]:
    # Imported here, since `send` has no other use for it.
    import yaml

    try:
        # This loader builds nothing but strings, lists and mappings.
        workspace = mapping(yaml.load(side[:_WORKSPACE_BYTES].decode("utf-8-sig", errors="replace"), yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        return {}
    title = text(workspace.get("name") or workspace.get("summary")).encode(errors="replace").decode()
    return {"": Hints(title=one_line(title, TITLE_CHARS) or None)}
