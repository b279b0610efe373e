"""Ouroboros's data folder, and which of its files are logs."""

import os
import re
from pathlib import Path

from viewer.agents.adapter import Claim, Database, RowStream
from viewer.agents.files import Files
from viewer.agents.records import Json, text
from viewer.follow.database import WAL_SUFFIX
from viewer.follow.files import printable
from viewer.model.ids import digest

# The newest versions keep the chat in SQLite. Each row holds the JSON that older versions wrote to a file.
DATABASE = Database(
    "dialog.sqlite",
    tuple(RowStream(name, "dialogue", "seq", "body", where=f"stream = '{name}'") for name in ("chat", "progress")),
)
FILES = Files(
    *(f"{name}*.jsonl*" for name in ("logs/tools", "logs/events", "logs/chat", "logs/progress")),
    *(f"{name}_*.jsonl" for name in ("tools", "events", "chat", "progress")),
    f"state/{DATABASE.file_name}",
    f"state/{DATABASE.file_name}{WAL_SUFFIX}",
    log_folders=("memory",),
    private=("settings.json",),
)

_LOG = re.compile(r"(tools|events|chat|progress)(_\d{8}T\d{6}(_\d+)?)?\.jsonl")
_TASK_EVENTS = ("task_received", "task_done", "task_error", "llm_round")


def default_roots() -> list[Path]:
    app = Path(os.environ.get("OUROBOROS_APP_ROOT") or "~/Ouroboros")
    return [Path(os.path.expanduser(os.environ.get("OUROBOROS_DATA_DIR") or app / "data"))]


def ignores(path: Path) -> bool:
    # Its settings hold the user's keys. A sub-agent's tool rows are in the main log too.
    if path.name.lstrip(".").startswith(("settings.json", "scratchpad_journal.", "supervisor.jsonl", "supervisor_2")):
        return True
    return "headless_tasks" in path.parts and not path.name.startswith("events")


def recognise(path: Path, record: Json | None) -> Claim | None:
    if record is None:
        ours = path.parent.name == "state" and path.name.removesuffix(WAL_SUFFIX) == DATABASE.file_name
    else:
        ours = bool(text(record.get("ts"))) and _is_row(record)
    if not ours:
        return None
    source = printable(str(_data_folder(path)))
    return Claim(f"run-{digest(source)}", source, part=printable(str(path)))


def archives_in(folder: str) -> set[str]:
    """Only these sort before the live files. A rotated file that lies elsewhere is read after them every time."""
    try:
        return set(os.listdir(os.path.join(folder, "archive")))
    except OSError:
        return set()


def _is_row(record: Json) -> bool:
    is_call = {"tool", "args"} <= record.keys() or "invocation_id" in record
    is_message = {"direction", "chat_id"} <= record.keys()
    return is_call or is_message or record.get("type") in _TASK_EVENTS


def _data_folder(path: Path) -> Path:
    if "headless_tasks" in path.parts[2:]:
        return Path(*path.parts[: path.parts.index("headless_tasks") - 1])
    if path.parent.name in ("logs", "archive", "state"):
        return path.parent.parent
    return path.parent if _LOG.fullmatch(path.name) else path
