"""The roots: the files and folders in which logs are looked for."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from viewer.agents.recognition import recognise
from viewer.agents.registry import ADAPTERS
from viewer.errors import InputError
from viewer.follow.files import printable
from viewer.sources.kept_folder import KeptFolder


def roots_for(paths: Sequence[str], kept_folder: KeptFolder | None = None, *, families: bool = False) -> list[str]:
    """The given paths, resolved, or else the agents' usual folders. Each given path must exist or have a kept copy.

    With `families`, a log file also adds the folder that holds its sub-agents and saved output.
    """

    def found(test: Callable[[str], bool], path: str) -> str | None:
        return next(filter(test, kept_folder.with_copies([path]) if kept_folder else [path]), None)

    roots = [os.path.realpath(os.path.expanduser(path)) for path in paths]
    for path, root in zip(paths, roots, strict=True):
        if not found(os.path.exists, root):
            raise InputError(f"{printable(path)}: no such file or folder")
    beside = [_side_folder(file, root) for root in roots if families and (file := found(os.path.isfile, root))]
    roots += [folder for folder in beside if folder and found(os.path.isdir, folder) and not os.path.islink(folder)]
    return list(dict.fromkeys(roots or usual_roots()))


def _side_folder(file: str, original: str) -> str | None:
    agent, claim, *_ = recognise(file, original, given=True)
    folder = ADAPTERS[agent].side_folder(Path(original), claim.native_id) if agent and claim else None
    return str(folder) if folder else None


def usual_roots() -> list[str]:
    return [os.path.realpath(root) for adapter in ADAPTERS.values() for root in adapter.default_roots()]
