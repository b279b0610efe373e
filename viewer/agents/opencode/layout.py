"""OpenCode's data folder, and which of its files are opened."""

import re
from pathlib import Path

from viewer.agents.adapter import Claim
from viewer.agents.container import is_member, session_of
from viewer.agents.files import Files
from viewer.agents.opencode import database, storage
from viewer.agents.records import Json
from viewer.model.ids import session_id

AGENT = "opencode"
# Its logs are in containers, which say themselves which files are theirs.
FILES = Files(
    "opencode*.db",
    home="opencode",
    log_folders=(storage.NAME, "opencode.db"),
    private=("auth.json", "mcp-auth.json", "session_share"),
)
CONTAINERS = (database.SessionDatabase, storage.StorageFolder)

_OUTPUTS = "tool-output"
_OUTPUT_NAME = re.compile(r"tool_[0-9A-Za-z]{1,64}")
_OUTPUT_PATH = re.compile(rb'"outputPath": ?"[^"]{0,4096}?(tool_[0-9A-Za-z]{1,64})"')


def default_roots() -> list[Path]:
    """Not the whole data folder, which also has snapshots and worktrees of the user's projects."""
    folder = Path(database.data_folder())
    main = Path(database.configured_path() or folder / "opencode.db")
    return list(dict.fromkeys([main, *sorted(folder.glob(database.NAME)), folder / storage.NAME, folder / _OUTPUTS]))


def recognise(path: Path, record: Json | None) -> Claim | None:
    if record is not None or not is_member(path.name):
        return None
    native = session_of(path.name)
    # Migration leaves the JSON files behind. As `whole` ones, they give way to the database's rows.
    return Claim(session_id(AGENT, native), native, whole=path.parent.name == storage.NAME)


def output_path(log: Path, native_id: str, name: str) -> Path | None:
    return log.parent.parent / _OUTPUTS / name if _OUTPUT_NAME.fullmatch(name) else None


def outputs_named(record: bytes) -> list[str]:
    return [name.decode() for name in _OUTPUT_PATH.findall(record)]
