"""Claude Code's folders and file names, and which session a file holds."""

import os
from pathlib import Path

from viewer.agents.adapter import Claim
from viewer.agents.files import UUID_NAME, Files
from viewer.agents.records import Json, embedded, mapping, text
from viewer.follow.files import printable
from viewer.model.ids import UUID, child_id, session_id
from viewer.model.sessions import Hints

AGENT = "claude"
FILES = Files(
    "projects/*/*.jsonl",
    f"{UUID_NAME}.jsonl",
    "agent-*.jsonl",
    home=".claude",
    log_folders=("projects",),
    renamed="*.jsonl*",
    private=(".credentials.json", "settings.json"),
)


def default_roots() -> list[Path]:
    home = Path(os.path.expanduser(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude"))
    return [home / "projects", home / "sessions"]


def ignores(path: Path) -> bool:
    # A saved output may be another log, printed by a tool.
    if path.name == "journal.jsonl" and path.parent.parent.name == "workflows":
        return True
    return path.parent.name in ("tool-results", "model-calls") or path.name.endswith(".meta.json")


def recognise(path: Path, record: Json | None) -> Claim | None:
    named = path.stem if UUID.fullmatch(path.stem) and path.suffix.lower() == ".jsonl" else None
    if record is None:
        # An empty file in a session's own folder may be any agent's.
        return _main(named) if named and not UUID.fullmatch(path.parent.name) else None
    if "systemPayload" in record or "parts" in mapping(record.get("message")):
        # Qwen Code uses the same envelope around other content.
        return None
    kind, session, agent = text(record.get("type")), text(record.get("sessionId")), text(record.get("agentId"))
    turn = kind in ("user", "assistant") and "message" in record and bool(session or "uuid" in record)
    if record.get("isSidechain") is True and agent and session:
        side = (
            str(path.with_name(f"agent-{agent}.meta.json"))
            if agent.replace("-", "").replace("_", "").isalnum()
            else None
        )
        run = printable(path.parent.name) if path.parent.parent.name == "workflows" else ""
        return Claim(child_id(session_id(AGENT, session), agent), agent, side=side, folder=run)
    if named and (turn or (kind and session) or kind in ("summary", "file-history-snapshot")):
        return _main(named)
    # A log may start with a prompt from the session that made its plan, so only a reply's session id is certain.
    return _main(session or printable(path.name))._replace(tentative=kind == "user") if turn else None


def hints(side: bytes) -> dict[str, Hints]:
    meta = embedded(side.decode("utf-8-sig", errors="replace"))
    call = text(meta.get("toolUseId"))
    return {"": Hints(title=text(meta.get("description")) or None, link=f"call {call}" if call else None)}


def output_path(log: Path, native_id: str, name: str) -> Path:
    folder = next((parent.parent for parent in log.parents if parent.name == "subagents"), log.with_suffix(""))
    return folder / "tool-results" / name


def side_folder(log: Path, native_id: str) -> Path:
    return log.with_suffix("")


def _main(native: str) -> Claim:
    return Claim(session_id(AGENT, native), native)
