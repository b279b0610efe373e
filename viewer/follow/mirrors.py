"""The layout of `mirrors/` in the state folder, which holds copies of other machines' logs.

A file is at `mirrors/GROUP/@MACHINE/files/` followed by its whole path on that machine. The group names the transport.
The path alone therefore says whose a file is, even in a kept copy.
"""

import os
import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from viewer.model.machines import MACHINE_NAME

_SEPARATOR = re.escape(os.sep)
_MIRROR = _SEPARATOR.join(["", "mirrors", f"[^{_SEPARATOR}]+", f"@{MACHINE_NAME.pattern}"])
# The first match counts, since a machine chooses the rest of the path.
_IN_MIRROR = re.compile(rf"{_MIRROR}(?={_SEPARATOR}files({_SEPARATOR}|\Z))")
_BOOKKEEPING = re.compile(rf"{_MIRROR}{_SEPARATOR}(lock|clock|ledger|staging)\b")
_REMOTE_GROUP = "remote"
_DRIVE = re.compile(r"[A-Za-z]:[\\/]")


class MirrorFolder(NamedTuple):
    """The folder of one machine."""

    path: str

    @classmethod
    def named(cls, state_dir: Path, group: str, machine: str) -> "MirrorFolder":
        return cls(os.path.join(group_folder(state_dir, group), f"@{machine}"))

    @classmethod
    def of_remote(cls, state_dir: Path, machine: str) -> "MirrorFolder":
        """For a machine that is followed with `--remote`."""
        return cls.named(state_dir, _REMOTE_GROUP, machine)

    @classmethod
    def holding(cls, path: str) -> "MirrorFolder | None":
        found = _IN_MIRROR.search(path)
        return cls(path[: found.end()]) if found else None

    @property
    def machine(self) -> str:
        return os.path.basename(self.path).removeprefix("@")

    @property
    def is_from_database(self) -> bool:
        return Path(self.path).parent.name != _REMOTE_GROUP

    @property
    def files(self) -> str:
        return os.path.join(self.path, "files")

    @property
    def ledger(self) -> Path:
        return Path(self.path, "ledger.sqlite")

    def copy_of(self, path: str) -> str | None:
        """Where the copy of one of the machine's paths is. None if it is relative, or cannot be a path here."""
        names = portable(path).split("/")
        if names[0] or not all(map(is_safe_name, filter(None, names))):
            return None
        return os.path.join(self.files, *filter(None, names))

    def original_of(self, copy: str) -> str:
        """The path on the machine, with forward slashes."""
        return copy.split(self.files, 1)[-1].replace(os.sep, "/") or "/"

    def clock_ahead(self) -> int:
        """By how many seconds the machine's clock was last found to be ahead of ours."""
        with suppress(OSError, ValueError):
            return int(Path(self.path, "clock").read_bytes())
        return 0

    def set_clock_ahead(self, seconds: int) -> None:
        new = Path(self.path, "clock.new")
        new.write_text(str(seconds))
        new.replace(new.with_suffix(""))


def is_bookkeeping(path: str) -> bool:
    """Whether a mirror keeps the file for itself, beside the copies. A group's root includes these."""
    return bool(_BOOKKEEPING.search(path)) and not MirrorFolder.holding(path)


def for_display(path: str) -> str:
    """A path in a mirror as `MACHINE:PATH`, and any other unchanged."""
    mirror = MirrorFolder.holding(path)
    return f"{mirror.machine}:{mirror.original_of(path)}" if mirror else path


def group_folder(state_dir: Path, group: str) -> str:
    """As a root, it covers all the machines of a transport."""
    return os.path.join(os.path.realpath(state_dir), "mirrors", group)


def without_mirrors(roots: Iterable[str], state_dir: Path) -> list[str]:
    return [root for root in roots if not root.startswith(group_folder(state_dir, ""))]


def portable(path: str) -> str:
    """A path of any system with forward slashes and no `..`. A drive becomes the first folder."""
    rooted = f"/{path[0].upper()}{path[2:]}".replace("\\", "/") if _DRIVE.match(path) else path
    return posixpath.normpath(rooted).replace("//", "/")


def is_safe_name(name: str) -> bool:
    """Whether joining it to a folder gives a path directly in that folder."""
    forbidden = "/\\:\0" if os.name == "nt" else "/\0"
    return name not in ("", ".", "..") and not any(character in name for character in forbidden)
