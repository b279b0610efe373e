"""Where the templates and static files are, and the static files' contents."""

import zlib
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
# A wheel has the templates inside the package, and a checkout has them beside it.
HOME = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent
STATIC = HOME / "static"
MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript"}
SHEETS = (
    *("tokens", "frame", "transcript", "code", "panes", "notes", "controls", "digging", "timeline", "home", "rules"),
    *("requests", "review", "usage", "approvals"),
)


@cache
def static_files() -> dict[str, bytes]:
    """All of them, by name. They are kept in memory, since they are small and each page requests about twenty."""
    paths = sorted(path for path in STATIC.rglob("*") if path.suffix in MEDIA_TYPES)
    return {path.relative_to(STATIC).as_posix(): path.read_bytes() for path in paths} | {
        "style.css": stylesheet().encode()
    }


@cache
def static_prefix() -> str:
    """A URL prefix that changes with the files' contents, so that browsers may cache them for ever."""
    return f"/static/{zlib.crc32(b''.join(static_files().values())):08x}"


@cache
def stylesheet(names: tuple[str, ...] = SHEETS) -> str:
    """Several style sheets joined into one, to save requests."""
    return "\n".join((STATIC / "css" / f"{name}.css").read_text(encoding="utf-8") for name in names)
