"""What the text of a path says about its project. The file system is never asked, as the folder may not be here."""

import posixpath
import re
from typing import NamedTuple

from viewer.model.sessions import PATH_CHARS

_HOME = r"(?://wsl[^/]*/[^/]+)?(?:/root|(?:/var|/usr)?/home/[^/]+|(?:[a-z]:|(?:/mnt)?/[a-z])?/users/[^/]+)"
_IN_HOME = re.compile(rf"{_HOME}(?=/|$)", re.IGNORECASE)
_USUAL_PARENTS = "code|desktop|dev|developer|documents|downloads|git|github|projects|repos|source|src|work|workspace"
_GENERAL = re.compile(
    rf"{_HOME}(?:/(?:onedrive|{_USUAL_PARENTS}))*|{_HOME}/appdata/local/temp"
    r"|(?:[a-z]:|/mnt/[a-z])?(?:/|/home|/users|/temp|/mnt|/opt|/srv|/volumes|(?:/private)?(?:/var)?(?:/tmp)?)",
    re.IGNORECASE,
)
# Worktrees in or beside the main checkout: shop/.claude/worktrees/NAME, shop/.worktrees/NAME, shop-worktrees/NAME.
_NEAR_MAIN = re.compile(
    r"(?:/\.(?:claude|gemini|qwen|git)/worktrees|/\.worktrees?|/\.trees|/\.conductor"
    r"|(?<=[^/])(?<!/git)(?<!/agent)(?<!/claude)(?<!/codex)(?:(?:[-.]|__?)worktrees|\.wt))/",
    re.IGNORECASE,
)
# Folders in which a tool keeps the worktrees of all repositories. The last part of a match is the repository's name.
_CENTRAL = [
    re.compile(r"(?P<home>.*?)/\.codex/worktrees/[^/]+/[^/]+", re.IGNORECASE),
    re.compile(r"(?P<home>.*?)/(?:\.cursor/worktrees|\.claude-worktrees|conductor/workspaces)/[^/]+", re.IGNORECASE),
    re.compile(rf"(?P<home>{_HOME})/(?:\.[^/]+/|\.|git-)?worktrees/[^/]+", re.IGNORECASE),
]
# A URL, or Git's short form for SSH, `user@host:path`. A single letter before the colon is a drive.
_REMOTE = re.compile(r"(?:[\w+]+://(?:[^/]*@)?([^/:@]+)(?::\d+)?/|(?:[^/@]*@)?([^/:@]{2,}):(?!//))([^?#]+)")


class Checkout(NamedTuple):
    """The folder that stands for a working directory: itself, unless it is in a worktree."""

    folder: str
    in_worktree: bool = False
    # Set for a worktree in a tool's central folder, whose path gives only the name of its repository.
    central_home: str | None = None


def normalised(path: str) -> str:
    """With forward slashes, none at the end, and without Windows' prefix for long paths."""
    return posixpath.normpath(path.replace("\\", "/").removeprefix("//?/")) if path else ""


def comparable(path: str) -> str:
    """The form in which paths and names are compared. Windows and macOS ignore letter case, and so does the filter."""
    return normalised(path.strip()).strip().casefold()


def checkout_of(path: str) -> Checkout:
    path = normalised(path)
    if central := next(filter(None, (pattern.match(path) for pattern in _CENTRAL)), None):
        return Checkout(central[0], True, central["home"].casefold())
    if (near := _NEAR_MAIN.search(path)) and near.start():
        return Checkout(path[: near.start()], True)
    return Checkout(path)


def remote_path(url: str) -> str | None:
    """A remote as `host/owner/name`, whatever its protocol, and without credentials. None for a local one."""
    found = _REMOTE.match(url[:PATH_CHARS])
    return normalised(f"{found[1] or found[2]}/{found[3]}").removesuffix(".git").rstrip("/") if found else None


def is_general(folder: str) -> bool:
    """Whether it is a folder such as `/`, `/tmp`, a home or `~/code`, which holds unrelated projects."""
    return bool(_GENERAL.fullmatch(folder))


def home_of(folder: str) -> str | None:
    return found[0] if (found := _IN_HOME.match(folder)) else None


def parents_of(folder: str) -> list[str]:
    """Nearest first, without the root."""
    return [folder[:end] for end in range(len(folder) - 1, 0, -1) if folder[end] == "/"]
