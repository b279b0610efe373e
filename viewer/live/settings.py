"""What a running viewer was told to do."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from viewer import limits
from viewer.agents.registry import ADAPTERS
from viewer.errors import InputError
from viewer.follow.files import printable


@dataclass(frozen=True)
class Settings:
    roots: list[str]
    state_dir: Path
    rules: Path | None = None
    replay_events: int = limits.REPLAY_EVENTS
    history: int = limits.HISTORY_CALLS
    budget: int = limits.SCRATCHPAD_BUDGET
    notifications: bool = True
    host: str = "127.0.0.1"
    token: str | None = None


def roots_for(paths: Sequence[str]) -> list[str]:
    """The given paths, which must exist, or else the agents' usual folders, which may appear later."""
    for path in paths:
        if not os.path.exists(os.path.expanduser(path)):
            raise InputError(f"{printable(path)}: no such file or folder")
    given = [os.path.expanduser(path) for path in paths]
    usual = [str(root) for adapter in ADAPTERS.values() for root in adapter.default_roots()]
    return list(dict.fromkeys(os.path.realpath(path) for path in given or usual))
