"""An adapter's list of the files that may be opened. Agents keep credentials beside their logs."""

import os
import re
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

UUID_NAME = "????????-????-????-????-????????????"

_WILDCARDS = {r"\*": "[^/]*", r"\?": "[^/]"}


class Files:
    def __init__(
        self,
        *logs: str,
        home: str = "",
        log_folders: tuple[str, ...] = (),
        renamed: str = "",
        private: tuple[str, ...] = (),
    ) -> None:
        """`logs` are patterns for the end of a log's path, with `*` and `?` inside a name. `.zst` may follow.

        `renamed` is a pattern for the names under which a log is still opened anywhere inside `log_folders`.

        `private` names the files and folders that can hold credentials. A folder is the agent's own if it has one of
        `log_folders`, and is either named `home` or has something private.
        """
        self.logs, self.home, self.log_folders, self.private = logs, home, log_folders, private
        self.renamed = renamed

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        escaped = "|".join(map(re.escape, self.logs))
        endings = re.sub(r"\\[*?]", lambda wildcard: _WILDCARDS[wildcard[0]], escaped)
        return re.compile(rf"/(?:{endings})(?:\.zst)?\Z", re.IGNORECASE)

    def match(self, path: Path) -> int:
        """How many of the path's last names a pattern covers. It is 0 if the file is not listed."""
        found = self._pattern.search(path.as_posix())
        return found[0].count("/") if found else 0

    def may_be_renamed_log(self, path: Path, home: Path) -> bool:
        named = fnmatchcase(path.name.lower(), self.renamed)
        return named and path.relative_to(home).parts[0] in self.log_folders

    def is_home(self, folder: Path) -> bool:
        def has(names: tuple[str, ...]) -> bool:
            return any(os.path.lexists(folder / name) for name in names)

        return has(self.log_folders) and (folder.name == self.home or has(self.private))
