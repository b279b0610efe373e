"""The roots: the files and folders in which logs are looked for."""

import os
from collections.abc import Callable, Sequence

from viewer.agents.registry import ADAPTERS
from viewer.errors import InputError
from viewer.follow.files import printable
from viewer.sources.kept_folder import KeptFolder


def roots_for(paths: Sequence[str], kept_folder: KeptFolder | None = None, *, families: bool = False) -> list[str]:
    """The given paths, resolved, or else the agents' usual folders. Each given path must exist or have a kept copy.

    With `families`, a log file also adds the folder of the same name, which holds its sub-agents and saved output.
    """

    def found(test: Callable[[str], bool], path: str) -> bool:
        return any(map(test, kept_folder.with_copies([path]) if kept_folder else [path]))

    roots = [os.path.realpath(os.path.expanduser(path)) for path in paths]
    for path, root in zip(paths, roots, strict=True):
        if not found(os.path.exists, root):
            raise InputError(f"{printable(path)}: no such file or folder")
    beside = [os.path.splitext(root)[0] for root in roots if families and found(os.path.isfile, root)]
    roots += [folder for folder in beside if found(os.path.isdir, folder) and not os.path.islink(folder)]
    return list(dict.fromkeys(roots or usual_roots()))


def usual_roots() -> list[str]:
    return [os.path.realpath(root) for adapter in ADAPTERS.values() for root in adapter.default_roots()]
