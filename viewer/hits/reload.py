"""The rules in force, reloaded when their files change."""

import os
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from viewer.follow.files import Stamp, printable
from viewer.hits.evaluate import Evaluator
from viewer.rules.document import RuleError
from viewer.rules.loader import BUILT_IN, Loader

POLL_S = 0.2


class LoadedRules:
    def __init__(self, path: Path | None, history_size: int) -> None:
        """Raises `RuleError`, because at the start there are no earlier rules to fall back on."""
        self.path, self._history_size = path, history_size
        # Why the files cannot be loaded now. The last good rules then stay in force.
        self.error: str | None = None
        self.loader = Loader()
        self.rules = self.loader.load(path or BUILT_IN)
        self._closed = threading.Event()

    @property
    def evaluator(self) -> Evaluator:
        return Evaluator(self.rules, self._history_size)

    @property
    def shown_path(self) -> str | None:
        return printable(str(self.path)) if self.path else None

    def watch(self, on_change: Callable[[], None]) -> None:
        """Poll the files on a thread until `close`, and call `on_change` after each attempt to reload them."""
        if self.path:
            loaded = _stamps([str(self.path), *self.loader.paths])
            threading.Thread(target=self._poll, args=[self.path, loaded, on_change], name="rules", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _poll(self, path: Path, loaded: dict[str, Stamp | None], on_change: Callable[[], None]) -> None:
        current = loaded
        while not self._closed.wait(POLL_S):
            previous, current = current, _stamps(loaded)
            # An editor may empty a file before it writes it, so reload only when two polls agree.
            if current == loaded or current != previous:
                continue
            loader = Loader()
            try:
                self.rules, self.loader, self.error = loader.load(path), loader, None
            except RuleError as error:
                self.error = str(error)
            # Stamps from before the load win, so that an edit made during it is noticed.
            loaded = {file: current.get(file, stamp) for file, stamp in _stamps([str(path), *loader.paths]).items()}
            on_change()


def _stamps(paths: Iterable[str]) -> dict[str, Stamp | None]:
    stamps: dict[str, Stamp | None] = dict.fromkeys(paths)
    for path in stamps:
        with suppress(OSError):
            stamps[path] = Stamp.of(os.stat(path))
    return stamps
