"""Which changed files are a project's, and which are temporary."""

import re
from pathlib import PurePosixPath

from viewer.projects.paths import is_general, normalised

_TEMPORARY = re.compile(
    r"((/private)?(/var)?/tmp|(/private)?/var/folders|/dev/shm|.*/(AppData/Local|Windows)/Temp)/"
    r"|(\$\{?(env:)?|%)te?mp(dir|file|_\w+)?\d*\b|\$\(mktemp"
    # An agent's own plans and notes.
    r"|.*/\.(claude/(plans|projects)|gemini/tmp)/",
    re.IGNORECASE,
)


def is_temporary(path: str, cwd: str | None) -> bool:
    """A project that is itself in a temporary folder keeps its files."""
    return bool(_TEMPORARY.match(path)) and not (cwd and not is_general(normalised(cwd)) and is_within(path, cwd))


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(f"{folder.rstrip('/')}/")


def is_named_by(path: str, operand: str) -> bool:
    """Whether a command's operand is the file, a folder above it, or a pattern for either."""
    if "*" not in operand and "?" not in operand:
        return is_within(path, operand)
    parts, depth = PurePosixPath(path).parts, len(PurePosixPath(operand).parts)
    return len(parts) >= depth and PurePosixPath(*parts[:depth]).match(operand)


def relative(path: str, cwd: str | None) -> str:
    return path.removeprefix(f"{cwd.rstrip('/')}/") if cwd else path
