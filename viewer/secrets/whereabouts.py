"""Which files, commits and variables hold which secrets, as far as the calls so far tell."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from viewer.model.secrets import Hop, Trail
from viewer.secrets.files import base_name, is_secret_file

# A file's full path, and a secret in it.
Key = tuple[str, int | str]


@dataclass
class Whereabouts:
    files: dict[Key, Trail] = field(default_factory=dict)
    staged: dict[Key, Trail] = field(default_factory=dict)
    committed: dict[Key, Trail] = field(default_factory=dict)
    pushed: set[Key] = field(default_factory=set)
    # The lines that were added to a .gitignore.
    ignored: set[str] = field(default_factory=set)
    # By name. The empty name stands for all variables of a file that was sourced.
    variables: dict[str, Trail] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.files or self.staged or self.committed or self.variables)

    def copy(self) -> "Whereabouts":
        return Whereabouts(*(part.copy() for part in vars(self).values()))

    def within(self, path: str) -> dict[Key, Trail]:
        """What a file, a folder or a glob holds."""
        return {key: trail for key, trail in self.files.items() if _covers(path, key[0])}

    def remove(self, path: str) -> None:
        for key in self.within(path):
            del self.files[key]

    def stage(self, path: str, hop: Hop) -> list[Trail]:
        """A secret file in a folder that is staged is taken to be ignored, as most are."""
        self.staged = {key: one for key, one in self.staged.items() if key in self.files or not _covers(path, key[0])}
        new = {
            key: trail.then(hop._replace(place=key[0]))
            for key, trail in self.within(path).items()
            if key not in self.staged and key not in self.committed
            if key[0] == path or not (is_secret_file(key[0]) or self._is_ignored(key[0]))
        }
        self.staged |= new
        return list(new.values())

    def unstage(self, path: str) -> None:
        self.staged = {key: trail for key, trail in self.staged.items() if not _covers(path, key[0])}
        self.files = {key: trail for key, trail in self.files.items() if key != (path, path)}

    def commit(self, hop: Hop) -> list[Trail]:
        new = {key: trail.then(hop._replace(place=key[0])) for key, trail in self.staged.items()}
        self.committed, self.staged = self.committed | new, {}
        return list(new.values())

    def rewrite_history(self, *, amend: bool) -> None:
        """Drop the commits that were not pushed. An amended one keeps what its files still hold."""
        kept = self.pushed | (self.files.keys() if amend else set())
        self.committed = {key: trail for key, trail in self.committed.items() if key in kept}

    def push(self, hop: Hop, *, succeeds: bool) -> list[Trail]:
        new = [trail.then(hop) for key, trail in self.committed.items() if key not in self.pushed]
        if succeeds:
            self.pushed.update(self.committed)
        return new

    def _is_ignored(self, path: str) -> bool:
        return any(fnmatchcase(name, base_name(line)) for line in self.ignored for name in path.split("/"))


def _covers(path: str, file: str) -> bool:
    if "*" in path:
        return fnmatchcase(file, path)
    return file == path or file.startswith(path.rstrip("/") + "/") or (path == "." and not file.startswith("/"))
