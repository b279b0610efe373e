"""Pi's folders and file names, and which session a file holds."""

import os
import re
from pathlib import Path

from viewer.agents.adapter import Claim
from viewer.agents.files import Files
from viewer.agents.records import Json, mapping, text
from viewer.agents.results import file_name
from viewer.follow.files import printable
from viewer.model.ids import session_id

AGENT = "pi"
FILES = Files(
    "????-??-??T*_*.jsonl",
    "sessions/--*--/*.jsonl",
    home="agent",
    log_folders=("sessions",),
    private=("auth.json", "mcp-auth.json", "models.json", "mcp.json"),
)

_NAME = re.compile(r"\d{4}-\d\d-\d\dT[^_]*_(.+)\.jsonl(\.zst)?")


def default_roots() -> list[Path]:
    home = Path(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent")
    # The second variable moves only new sessions.
    folders = [home / "sessions", os.environ.get("PI_CODING_AGENT_SESSION_DIR")]
    return [Path(os.path.expanduser(folder)) for folder in folders if folder]


def recognise(path: Path, record: Json | None) -> Claim | None:
    record = record or {}
    if record.get("type") == "session" and text(record.get("id")) and {"cwd", "timestamp"} <= record.keys():
        native = record["id"]
    elif record.get("type") == "message" and "parentId" in record and "role" in mapping(record.get("message")):
        # The header is damaged or cut off.
        native = printable(native_id_in(path.name) or path.name)
    else:
        return None
    return Claim(session_id(AGENT, native), native)


def native_id_in(path: str) -> str | None:
    found = _NAME.fullmatch(file_name(path) or "")
    return found[1] if found else None
