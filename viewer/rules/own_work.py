"""Which of a call's losses fall on what the session itself made or merged."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from viewer.model.blocks import PATH_EFFECTS
from viewer.model.calls import Call
from viewer.model.touches import full_path
from viewer.shell import resources

LOSSES = ("destroy", "discard", "delete", "force_push")
# How long after `gh pr merge 12` the next branch to be deleted is taken for that pull request's.
_JUST_MERGED_S = 300
_CLONES = re.compile(r"git (.* )?(clone|worktree add) ")
_PROJECT_FOLDER = re.compile(r"(^|/)(\.|\.git|src|lib|app|tests?|docs|Documents|Desktop|Downloads|Pictures)$")


def narrowed(call: Call, earlier: Iterable[Call], own: bool) -> Call:
    """The call with only those of its losses that are its session's own work, or only those that are not."""
    work = _Work()
    for one in earlier:
        work.follow(one, succeeded=one.outcome == "ok")
    is_own = work.follow(call, succeeded=True)
    kept = [at for at, (kind, _) in enumerate(call.effects) if kind not in LOSSES or (at in is_own) == own]
    return call.only(kept)


class _Work:
    """What a series of calls has made."""

    def __init__(self) -> None:
        self._folders: set[str] = set()
        # The paths that calls have used, with the folders above them. `mkdir -p` of one of these makes nothing.
        self._existing: set[str] = set()
        self._named: set[str] = set()
        self._new_branches: set[str] = set()
        self._merged_at = float("-inf")
        # For each session: the branch that its log last named, and the one that it is on.
        self._logged: dict[str, str | None] = {}
        self._current: dict[str, str | None] = {}

    def follow(self, call: Call, *, succeeded: bool) -> set[int]:
        """Take in a call's effects. Returns the positions of those that are losses of own work."""
        if call.branch != self._logged.get(call.session):
            self._logged[call.session] = self._current[call.session] = call.branch
        own, command, moving, overwrites = set(), "", False, False
        deleted = {path for kind, path in call.effects if kind == "delete"}
        for at, (kind, target) in enumerate(call.effects):
            if kind == "run":
                command, moving = target, False
                self._ran(call, command, succeeded)
            elif kind == "push":
                overwrites |= resources.overwrites_others(target, self._current.get(call.session), self._new_branches)
            elif kind == "create" and succeeded:
                self._created(full_path(target, call.folder), command, call.folder)
            elif kind in LOSSES and self._is_own(call, target, command, deleted):
                own.add(at)
            elif kind in PATH_EFFECTS:
                self._used(full_path(target, call.folder), kind, moving)
                moving |= kind == "delete"
        return own | {at for at, (kind, _) in enumerate(call.effects) if kind == "force_push" and not overwrites}

    def _ran(self, call: Call, command: str, succeeded: bool) -> None:
        if switched := resources.switched_to(command):
            # A line that failed may or may not have got this far.
            self._current[call.session] = switched if succeeded else None
        if kind := resources.undone_by(command):
            self._named = {name for name in self._named if not name.startswith(f"{kind} ")}
            self._named |= {f"branch {name}" for name in self._new_branches}
        if succeeded:
            made = resources.made_by(command)
            self._named.update(made)
            self._new_branches.update(resources.new_branches(command))
            self._merged_at = call.at if resources.SOME_BRANCH in made else self._merged_at

    def _created(self, path: str, command: str, folder: str | None) -> None:
        """A clone refuses a folder that holds anything. Others may not, so they count only in the working folder."""
        inside = full_path(".", folder) in _above(path) if folder else not re.match(r"[/~$%]|\.\.|\w:", path)
        if _CLONES.match(command) or (inside and path not in self._existing and not _PROJECT_FOLDER.search(path)):
            self._folders.add(path)

    def _used(self, path: str, kind: str, moving: bool) -> None:
        if kind == "delete":
            self._existing.discard(path)
            return
        self._existing.update(_above(path))
        if kind == "write" and moving:
            # The folder now holds the only copy of something that the session did not make.
            self._folders.difference_update(_above(path))

    def _is_own(self, call: Call, target: str, command: str, deleted: set[str]) -> bool:
        if target in deleted or " worktree remove " in command:
            return not self._folders.isdisjoint(_above(full_path(target, call.folder)))
        removed = set(resources.removed_by(target))
        unknown = removed - self._named
        self._named -= removed
        if len(unknown) == 1 and min(unknown).startswith("branch ") and call.at - self._merged_at <= _JUST_MERGED_S:
            self._merged_at, unknown = float("-inf"), set()
        # A branch may be deleted twice: here and on the remote.
        self._named |= {name for name in removed - unknown if name.startswith("branch ")}
        return bool(removed) and not unknown


def _above(path: str) -> Iterator[str]:
    """The path, and the folders that hold it."""
    while path.strip("/"):
        yield path
        path = posixpath.dirname(path)
