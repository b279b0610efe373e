"""Where kept copies lie: `kept/logs/` in the state folder, each under its original's whole path.

That a copy exists is all that makes a session kept, so nothing else can be lost. Other versions of a log that was
rewritten lie in the same way under `kept/other-1/` and so on.
"""

import os
from collections.abc import Iterable
from itertools import count
from pathlib import Path, PurePath
from urllib.parse import quote, unquote

_MAIN = "logs"


class KeptFolder:
    def __init__(self, state_dir: Path) -> None:
        self.folder = Path(os.path.realpath(state_dir), "kept")
        # A copy is written here, and moved into place once it is whole.
        self.partial = self.folder / "partial"
        self._prefix = f"{self.folder}{os.sep}"

    def holds(self, path: str) -> bool:
        return path.startswith(self._prefix)

    def copy_of(self, path: str, version: int = 0) -> str:
        drive, rest = os.path.splitdrive(path)
        name = f"other-{version}" if version else _MAIN
        return os.path.join(self.folder, name, quote(drive, safe=""), rest.lstrip(os.sep)).rstrip(os.sep)

    def original_of(self, path: str) -> str:
        """A path that is no copy is its own original."""
        if not self.holds(path) or not (parts := PurePath(path.removeprefix(self._prefix)).parts[1:]):
            return path
        drive = unquote(parts[0]) if self.folder.drive else ""
        return os.path.join(drive + os.sep, *parts[bool(drive) :])

    def versions_of(self, path: str) -> list[str]:
        """The copies that there are, the main one first."""
        numbers = sorted(int(one.name[6:]) for one in self.folder.glob("other-*") if one.name[6:].isdecimal())
        return list(filter(os.path.lexists, (self.copy_of(path, number) for number in [0, *numbers])))

    def unused_for(self, path: str) -> str:
        return next(copy for number in count() if not os.path.lexists(copy := self.copy_of(path, number)))

    def beside(self, roots: Iterable[str]) -> list[str]:
        """The roots, and the places of their copies."""
        return [place for root in roots for place in ([root] if self.holds(root) else [root, self.copy_of(root)])]
