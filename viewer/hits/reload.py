"""The rules in force, kept up to date with their files."""

import os
from pathlib import Path

from viewer.follow.files import Stamp, printable
from viewer.hits.evaluate import Evaluator
from viewer.rules.document import RuleError
from viewer.rules.loader import BUILT_IN, Loader


class LoadedRules:
    def __init__(self, path: Path | None, history_size: int) -> None:
        """Raises `RuleError`: at the start there are no good rules to fall back on."""
        self.path, self._history_size = path, history_size
        self.error: str | None = None
        self.rules = Loader().load(path or BUILT_IN)
        self._stamps = self._seen = self._look(self.rules.paths)

    @property
    def evaluator(self) -> Evaluator:
        return Evaluator(self.rules, self._history_size)

    @property
    def shown_path(self) -> str | None:
        return printable(str(self.path)) if self.path else None

    def refresh(self) -> bool:
        """Load the files again if they changed. A broken edit leaves the last good rules in force."""
        seen, self._seen = self._seen, self._look(list(self._stamps))
        # An editor may empty a file before it writes it, so wait until two looks agree.
        if self.path is None or self._seen == self._stamps or self._seen != seen:
            return False
        loader = Loader()
        try:
            self.rules, self.error = loader.load(self.path), None
        except RuleError as error:
            self.error = str(error)
        self._stamps = self._look(loader.paths) | {path: seen[path] for path in loader.paths if path in seen}
        return True

    def _look(self, paths: list[str]) -> dict[str, Stamp | None]:
        stamps: dict[str, Stamp | None] = {}
        for path in [*paths, *([str(self.path)] if self.path else [])]:
            try:
                stamps[path] = Stamp.of(os.stat(path))
            except OSError:
                stamps[path] = None
        return stamps
