"""What a running viewer was told to do."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import platformdirs

from viewer import limits
from viewer.sources.kept_folder import KeptFolder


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
    keep_all: bool = False

    @cached_property
    def kept_folder(self) -> KeptFolder:
        return KeptFolder(self.state_dir)

    @cached_property
    def places(self) -> list[str]:
        """All that may be read: the roots, and the kept copies of what lies or lay in them."""
        return self.kept_folder.beside(self.roots)


def state_dir_for(given: str | None) -> Path:
    return Path(given or platformdirs.user_state_dir("session-viewer")).expanduser()
