"""Deciding from a file's path alone whether it may be opened to see if it is a log."""

import os
import re
from functools import lru_cache
from pathlib import Path

from viewer.agents.registry import ADAPTERS

# What a log is called when it has been copied out of its agent's folder, rotated, or attached to a message.
_LOOSE_LOG = re.compile(r"\.(jsonl|ndjson)\b|\.(log|txt)(\.zst)?\Z", re.IGNORECASE)
_PRIVATE = {name.lower() for adapter in ADAPTERS.values() for name in adapter.files.private}


def refusal(file: Path, *, given: bool) -> str | None:
    """Why the file is not opened, or None if it may be. It is `given` if the user named it, and not its folder."""
    if is_private(file):
        return "agents keep credentials under this name, so it is never opened"
    if any(adapter.files.match(file) for adapter in ADAPTERS.values()) or (given and is_named_as_log(file)):
        return None
    if not (given or _LOOSE_LOG.search(file.name)):
        return "its name is not that of a log"
    if any(map(_is_agents_folder, file.parents)):
        return "it is in an agent's own folder, where only that agent's logs are opened"
    return None


def is_private(file: Path) -> bool:
    return not _PRIVATE.isdisjoint(map(str.lower, file.parts))


def is_named_as_log(file: Path) -> bool:
    return file.name.lower().removesuffix(".zst").endswith((".jsonl", ".ndjson"))


def _is_agents_folder(folder: Path) -> bool:
    try:
        return _is_home(folder, os.stat(folder).st_mtime_ns)
    except OSError:
        return False


@lru_cache(maxsize=256)
def _is_home(folder: Path, modified_ns: int) -> bool:
    """The time is only part of the cache's key: it changes whenever a name in the folder does."""
    return any(adapter.files.is_home(folder) for adapter in ADAPTERS.values())
