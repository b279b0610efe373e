"""The layout of `kept/` in the state folder: each copy is at `kept/logs/` followed by its original's whole path.

A session is kept if its copy exists. There is no list of kept sessions that could be lost or go out of date.
Other versions of a rewritten file are laid out the same way under `kept/other-1/`, `kept/other-2/` and so on.
"""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path, PurePath
from urllib.parse import quote, unquote

_MAIN, _OTHER = "logs", "other-"


class KeptFolder:
    def __init__(self, state_dir: Path) -> None:
        self.folder = Path(os.path.realpath(state_dir), "kept")
        # A new copy is written here, and moved into place once it is complete.
        self.partial = self.folder / "partial"
        self.partial_records = self.folder / "partial-records"
        self._prefix = f"{self.folder}{os.sep}"

    def create(self) -> None:
        """Make the folder and the state folder, which may be deleted at any time. Only the user can read them."""
        for folder in (self.folder.parent, self.folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def holds(self, path: str) -> bool:
        return path.startswith(self._prefix)

    def copy_of(self, path: str, version: int = 0) -> str:
        drive, rest = os.path.splitdrive(path)
        name = f"{_OTHER}{version}" if version else _MAIN
        return os.path.join(self.folder, name, quote(drive, safe=""), rest.lstrip(os.sep)).rstrip(os.sep)

    def original_of(self, path: str) -> str:
        """The inverse of `copy_of`. A path outside this folder is returned unchanged."""
        if not self.holds(path) or not (parts := PurePath(path.removeprefix(self._prefix)).parts[1:]):
            return path
        drive = unquote(parts[0]) if self.folder.drive else ""
        return os.path.join(drive + os.sep, *parts[bool(drive) :])

    def versions_of(self, path: str) -> list[str]:
        """The existing copies of a file, the main one first."""
        return list(filter(os.path.lexists, self._places_of(path)))

    def new_version_of(self, path: str) -> str:
        """The first unused path for a copy of a file."""
        return next(copy for number in count() if not os.path.lexists(copy := self.copy_of(path, number)))

    def with_copies(self, roots: Iterable[str]) -> list[str]:
        """Each root, followed by the paths under which its files' copies are stored."""
        return [place for root in roots for place in [root, *([] if self.holds(root) else self._places_of(root))]]

    def _places_of(self, path: str) -> list[str]:
        endings = (folder.name.removeprefix(_OTHER) for folder in self.folder.glob(f"{_OTHER}*"))
        numbers = sorted(int(ending) for ending in endings if ending.isdecimal())
        return [self.copy_of(path, number) for number in [0, *numbers]]


@dataclass(frozen=True)
class Places:
    """The roots with their copies, looked up at each iteration, since a folder of other versions may appear."""

    roots: list[str]
    kept_folder: KeptFolder

    def __iter__(self) -> Iterator[str]:
        return iter(self.kept_folder.with_copies(self.roots))
