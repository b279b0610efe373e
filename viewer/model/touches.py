"""The files that a call read or changed, under names that are the same in every session."""

import posixpath
import re
from typing import NamedTuple

from viewer.model.blocks import FROM_INPUT, Block

ACCESS_KINDS = ("read", "write", "delete")
_ROOTED = re.compile(r"[/~$%]|[A-Za-z]:/")
_DRIVE = re.compile(r"[A-Za-z]:[\\/]")


class Touch(NamedTuple):
    path: str
    how: str
    # Worked out from a command line, and not reported by a tool.
    inferred: bool
    pattern: bool
    # Whether the access may have happened. A failed command may have run in part; a failed edit changed nothing.
    done: bool
    added: int | None
    removed: int | None


class Move(NamedTuple):
    source: str
    target: str

    def before(self, path: str) -> str | None:
        """The path that a file had before this move, if the move gave it `path`."""
        if not (inner := _relative(path, self.target)):
            return None
        # A target that is an existing folder receives the source under its own name.
        into_folder = _relative(path, posixpath.join(self.target, posixpath.basename(self.source)))
        return posixpath.normpath(posixpath.join(self.source, into_folder or inner))

    def after(self, path: str) -> str | None:
        inner = _relative(path, self.source)
        return inner and posixpath.normpath(posixpath.join(self.target, inner))


def touches_of(block: Block, cwd: str | None) -> list[Touch]:
    inferred, folder = block.kind == "shell", folder_of(block, cwd)
    done = block.outcome != "denied" if inferred else block.outcome == "ok"
    found: dict[tuple[str, str], Touch] = {}
    lines: dict[str, tuple[int, int]] = {}
    for diff in block.diffs or ():
        added, removed = lines.get(path := full_path(diff.path, folder), (0, 0))
        lines[path] = (added + diff.added, removed + diff.removed)
    for effect in block.effects or ():
        if effect.kind not in ACCESS_KINDS or not effect.target or effect.target.endswith(FROM_INPUT):
            continue
        path = full_path(effect.target, folder)
        pattern = block.kind in ("shell", "search") and ("*" in path or "?" in path)
        found[path, effect.kind] = Touch(path, effect.kind, inferred, pattern, done, *lines.get(path, (None, None)))
    return list(found.values())


def moves_of(block: Block, cwd: str | None) -> list[Move]:
    """The files and folders that a call renamed. A command does so if it reads and deletes one, and writes another."""
    folder, effects = folder_of(block, cwd), block.effects or []
    pairs = [(effect.moved_from, effect.target) for effect in effects if effect.moved_from]
    read = {effect.target for effect in effects if effect.kind == "read" and block.kind == "shell"}
    sources: dict[int, list[str]] = {}
    for effect in effects:
        if effect.kind == "delete" and effect.target in read:
            sources.setdefault(effect.start, []).append(effect.target)
        elif effect.kind == "write" and (moved := sources.get(effect.start)):
            # Several sources go into a folder, and keep their names.
            names = [one for one in moved if posixpath.basename(one) == posixpath.basename(effect.target)]
            pairs += [(source, effect.target) for source in (names if moved[1:] else [moved.pop()])]
    return [Move(full_path(source, folder), full_path(target, folder)) for source, target in pairs]


def folder_of(call: Block, cwd: str | None) -> str | None:
    """Where the call ran, given its session's folder."""
    return full_path(call.cwd, cwd) if call.cwd else cwd


def full_path(path: str, folder: str | None) -> str:
    """Resolve `path` against `folder` without using the file system, as the log may come from another machine."""
    if _DRIVE.match(path) or _DRIVE.match(folder or ""):
        path, folder = path.replace("\\", "/"), folder and folder.replace("\\", "/")
    return posixpath.normpath(f"{folder.rstrip('/')}/{path}" if folder and not _ROOTED.match(path) else path)


def is_absolute(path: str) -> bool:
    """Whether a result of `full_path` names the same file in every session. One with a shell variable need not."""
    return bool(_ROOTED.match(path)) and not re.search(r"\$[{(A-Z_]|^\$", path)


def is_beneath(path: str, folder: str) -> bool:
    return path != folder and path.startswith(f"{folder.rstrip('/')}/")


def _relative(path: str, top: str) -> str | None:
    """`path` from `top` on, "." for `top` itself, and None for a path elsewhere."""
    return "." if path == top else path[len(top) + 1 :] if path.startswith(f"{top}/") else None
