"""The rules in force, reloaded when their files change."""

import logging
import os
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from viewer.follow.files import Stamp, printable
from viewer.hits.evaluate import Evaluator
from viewer.rules.document import RuleError
from viewer.rules.loader import Loader, rule_files
from viewer.rules.own_files import OwnFiles
from viewer.rules.rules import RuleSet

POLL_S, SETTLE_S = 0.5, 0.1

log = logging.getLogger(__name__)


class LoadedRules:
    """Those of `path` or, with none, the built-in rules and the files in `user_folder`."""

    def __init__(
        self, path: Path | None, user_folder: Path | None, history_size: int, own: OwnFiles | None = None
    ) -> None:
        """Raises `RuleError` if `path` is broken, because there are no earlier rules to fall back on."""
        self.path, self.user_folder, self._history_size, self._own = path, user_folder, history_size, own
        # Why the files cannot be loaded now. The last good rules then stay in force.
        self.error: str | None = None
        self._closed, self._lock = threading.Event(), threading.Lock()
        self._on_change: Callable[[], None] = lambda: None
        self._loaded: dict[str, Stamp | None] = {}
        try:
            self.loader, self.rules = self._load()
        except RuleError as error:
            if path:
                raise
            self._report(error)
            self.loader = Loader(own)
            self.rules = self.loader.load_with_built_in(_loadable(rule_files(user_folder)))

    @property
    def evaluator(self) -> Evaluator:
        return Evaluator(self.rules, self._history_size)

    @property
    def shown_path(self) -> str | None:
        return printable(str(self.path)) if self.path else None

    @property
    def left_out(self) -> list[str]:
        """Says which rules are off because `path` has taken their place."""
        notes = []
        if not self.loader.has_built_in:
            notes.append(
                f"The built-in rules are off, because --rules gives {self.shown_path} in their place. "
                "To keep them, add `include: [builtin]` there."
            )
        if self.path and any(os.path.realpath(file) not in self.loader.paths for file in rule_files(self.user_folder)):
            notes.append(f"The rules in {printable(str(self.user_folder))} are off, because --rules is given.")
        return notes

    def watch(self, on_change: Callable[[], None]) -> None:
        """Poll the files on a thread until `close`, and call `on_change` after each attempt to reload them."""
        self._on_change = on_change
        threading.Thread(target=self._poll, name="rules", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def reload(self) -> None:
        with self._lock:
            had_built_in = self.loader.has_built_in
            try:
                self.loader, self.rules = self._load()
                self.error = None
            except RuleError as error:
                self._report(error)
            if had_built_in and not self.loader.has_built_in:
                log.warning("%s", self.left_out[0])
            self._on_change()

    def _load(self) -> tuple[Loader, RuleSet]:
        loader, root = Loader(self._own), self.path or self.user_folder
        roots = [str(root)] if root else []
        before = _stamps([*roots, *self._loaded])
        try:
            rules = loader.load(self.path) if self.path else loader.load_with_built_in(rule_files(self.user_folder))
            return loader, rules
        finally:
            # Stamps from before the load win, so that an edit made during it is noticed.
            self._loaded = {file: before.get(file, stamp) for file, stamp in _stamps([*roots, *loader.paths]).items()}

    def _report(self, error: RuleError) -> None:
        if str(error) != self.error:
            log.warning("%s", error)
        self.error = str(error)

    def _poll(self) -> None:
        while not self._closed.wait(POLL_S):
            current = _stamps(loaded := self._loaded)
            # An editor may empty a file before it writes it, so reload only when two looks agree.
            if current != loaded and not self._closed.wait(SETTLE_S) and current == _stamps(loaded):
                self.reload()


def _loadable(files: list[Path]) -> list[Path]:
    """Leaves out each file that cannot be loaded together with those before it."""
    good: list[Path] = []
    for file in files:
        with suppress(RuleError):
            Loader().load_with_built_in([*good, file])
            good.append(file)
    return good


def _stamps(paths: Iterable[str]) -> dict[str, Stamp | None]:
    stamps: dict[str, Stamp | None] = dict.fromkeys(paths)
    for path in stamps:
        with suppress(OSError):
            stamps[path] = Stamp.of(os.stat(path))
    return stamps
