"""Deciding from a file's path alone whether it may be opened to see if it is a log."""

import os
import re
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from viewer.agents.files import Files
from viewer.agents.registry import ADAPTERS
from viewer.secrets.files import is_secret_file

# What a log is called when it has been copied out of its agent's folder, rotated, or attached to a message.
_LOOSE_LOG = re.compile(r"\.(jsonl?|ndjson)\b|\.(log|txt)(\.zst)?\Z", re.IGNORECASE)
_LINE_LOG = re.compile(r"\.(jsonl|ndjson)\b", re.IGNORECASE)
_DOCUMENT = re.compile(r"\.json\b", re.IGNORECASE)
# Other programs keep their credentials in JSON files, which are hidden or have names like these.
_SETTINGS = re.compile(r"\A\.|auth|cred|secret|token|key|passw|account|cookie|config|settings|mcp", re.IGNORECASE)
# Names that do not say what is in the file.
_UNTYPED = re.compile(r"[^.]+|[^.].*(\.(bak|old|orig|out|dat|zst|\d+)|~)", re.IGNORECASE)
_PRIVATE = {name.lower() for adapter in ADAPTERS.values() for name in adapter.files.private}
_GIVE_IT = "; give it as a PATH if it is a log"


class Refusal(NamedTuple):
    reason: str
    # Whether the file could well be a log, so that the user must be told.
    surprising: bool


def refusal(file: Path, *, given: bool) -> Refusal | None:
    """Why the file is not opened, or None if it may be. It is `given` if the user named it, and not its folder."""
    is_line_log = bool(_LINE_LOG.search(file.name))
    if is_private(file):
        return Refusal("agents keep credentials under this name, so it is never opened", is_named_as_log(file))
    if any(adapter.files.match(file) for adapter in ADAPTERS.values()) or (given and is_named_as_log(file)):
        return None
    if not given and is_secret_file(file.as_posix()):
        return Refusal("its name is that of a file of secrets", is_line_log)
    is_loose_log = given or _LOOSE_LOG.search(file.name)
    if not (is_loose_log or (_UNTYPED.fullmatch(file.name) and ".git" not in file.parts)):
        return Refusal("its name is not that of a log", False)
    homes = [(files, folder) for folder in file.parents for files in _owners_of(folder)]
    if homes and not any(files.may_be_renamed_log(file, folder) for files, folder in homes):
        return Refusal("it is in an agent's own folder, where only that agent's logs are opened", is_line_log)
    if not is_loose_log:
        return Refusal(f"its name does not say what it holds{_GIVE_IT}", True)
    if not (given or is_line_log) and _DOCUMENT.search(file.name):
        is_hidden = not homes and any(folder.name.startswith(".") for folder in file.parents)
        if is_hidden or _SETTINGS.search(file.name):
            return Refusal(f"it may hold a program's credentials{_GIVE_IT}", True)
    return None


def is_private(file: Path) -> bool:
    return not _PRIVATE.isdisjoint(map(str.lower, file.parts))


def is_named_as_log(file: Path) -> bool:
    return file.name.lower().removesuffix(".zst").endswith((".jsonl", ".ndjson"))


def _owners_of(folder: Path) -> list[Files]:
    """The lists of the agents whose own folder this is."""
    try:
        return _owners_at(folder, os.stat(folder).st_mtime_ns)
    except OSError:
        return []


@lru_cache(maxsize=256)
def _owners_at(folder: Path, modified_ns: int) -> list[Files]:
    """The time is only part of the cache's key: it changes whenever a name in the folder does."""
    return [adapter.files for adapter in ADAPTERS.values() if adapter.files.is_home(folder)]
