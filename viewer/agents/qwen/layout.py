"""Qwen Code's folders and file names, and which session a file holds."""

import os
from pathlib import Path

from viewer.agents.adapter import Claim
from viewer.agents.files import UUID_NAME, Files
from viewer.agents.records import Json, mapping, text
from viewer.model.ids import UUID, child_id, session_id

AGENT = "qwen"
FILES = Files(
    f"projects/*/chats/{UUID_NAME}.jsonl",
    "chats/*.jsonl",
    "subagents/*/agent-*.jsonl",
    home=".qwen",
    log_folders=("projects",),
    private=(
        *("oauth_creds.json", "mcp-oauth-tokens.json", "mcp-oauth-tokens-v2.json"),
        *("extension-secrets-v1.json", "settings.json", ".env"),
    ),
)


def default_roots() -> list[Path]:
    home = os.environ.get("QWEN_RUNTIME_DIR") or os.environ.get("QWEN_HOME") or "~/.qwen"
    return [Path(os.path.expanduser(home), "projects")]


def recognise(path: Path, record: Json | None) -> Claim | None:
    if record is None:
        ours = path.parent.name == "chats" and UUID.fullmatch(path.stem) and path.suffix.lower() == ".jsonl"
        return Claim(session_id(AGENT, path.stem), path.stem) if ours else None
    session, agent = text(record.get("sessionId")), text(record.get("agentId"))
    if not (session and "uuid" in record and ("systemPayload" in record or "parts" in mapping(record.get("message")))):
        return None
    if record.get("isSidechain") is True and agent:
        return Claim(child_id(session_id(AGENT, session), agent), agent, side=str(path.with_suffix(".meta.json")))
    return Claim(session_id(AGENT, session), session)


def side_folder(log: Path, native_id: str) -> Path | None:
    # The id comes from the log's text, so it is checked before it becomes part of a path.
    is_main = log.parent.name == "chats" and UUID.fullmatch(native_id)
    return log.parent.parent / "subagents" / native_id if is_main else None
