"""Gemini CLI's folders and file names, and which session a file holds."""

import os
import re
from pathlib import Path

from viewer.agents.adapter import Claim
from viewer.agents.files import Files
from viewer.agents.records import Json, mappings, text
from viewer.model.ids import session_id
from viewer.model.sessions import Hints

AGENT = "gemini"
FILES = Files(
    "session-*.jsonl",
    "session-*.json",
    "chats/*/*.jsonl",
    "chats/*/*.json",
    home=".gemini",
    log_folders=("tmp",),
    renamed="*.json*",
    private=("oauth_creds.json", "google_accounts.json", "mcp-oauth-tokens.json"),
)

_NAME = re.compile(r"[\w.-]{1,200}", re.ASCII)


def default_roots() -> list[Path]:
    return [Path(os.path.expanduser(os.environ.get("GEMINI_CLI_HOME") or "~")) / ".gemini" / "tmp"]


def ignores(path: Path) -> bool:
    # `logs.json` is a project's list of typed prompts.
    is_prompt_list = path.name == "logs.json" and path.parent.parent.name == "tmp"
    return is_prompt_list or "tool-outputs" in (path.parent.name, path.parent.parent.name)


def recognise(path: Path, record: Json | None) -> Claim | None:
    if not record or not (native := text(record.get("sessionId"))) or "type" in record:
        return None
    if "projectHash" not in record and not {"startTime", "messages"} <= record.keys():
        return None
    if any(message.get("type") == "qwen" for message in mappings(record.get("messages"))):
        # The first versions of Qwen Code wrote the same document.
        return None
    # A sub-agent's log is in a folder named after its parent.
    folder = path.parent.name if record.get("kind") == "subagent" and path.parent.parent.name == "chats" else ""
    whole = "messages" in record and path.suffix.lower() != ".jsonl"
    side = str(_project(path) / ".project_root")
    return Claim(session_id(AGENT, native), native, side=side, whole=whole, folder=folder)


def hints(side: bytes) -> dict[str, Hints]:
    return {"": Hints(cwd=side[:4096].decode("utf-8-sig", errors="replace").strip() or None)}


def output_path(log: Path, native_id: str, name: str) -> Path | None:
    folder = side_folder(log, native_id)
    return folder and folder / name


def side_folder(log: Path, native_id: str) -> Path | None:
    # The id comes from the log's text, so it is checked before it becomes part of a path.
    return _project(log) / "tool-outputs" / f"session-{native_id}" if _NAME.fullmatch(native_id) else None


def _project(log: Path) -> Path:
    return next((parent.parent for parent in log.parents[:2] if parent.name == "chats"), log.parent)
