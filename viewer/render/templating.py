"""The templates and static files. Jinja and the renderers are imported at first use, to let the server start sooner."""

import zlib
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from viewer.render import secrets

if TYPE_CHECKING:
    from jinja2 import Template

_PACKAGE = Path(__file__).parent.parent
# A wheel has the templates inside the package, and a checkout has them beside it.
HOME = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent
STATIC = HOME / "static"
MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript"}
SHEETS = ("tokens", "frame", "transcript", "code", "panes", "notes", "controls", "digging", "timeline", "home", "rules")


@cache
def static_files() -> dict[str, bytes]:
    """They are few and small, and a page waits for some twenty."""
    paths = sorted(path for path in STATIC.rglob("*") if path.suffix in MEDIA_TYPES)
    return {path.relative_to(STATIC).as_posix(): path.read_bytes() for path in paths} | {
        "style.css": stylesheet().encode()
    }


@cache
def static_prefix() -> str:
    """Changes with the files, so that browsers may keep them for ever. Modules import each other under it."""
    return f"/static/{zlib.crc32(b''.join(static_files().values())):08x}"


@cache
def stylesheet(names: tuple[str, ...] = SHEETS) -> str:
    """Several sheets as one, which spares a page their requests."""
    return "\n".join((STATIC / "css" / f"{name}.css").read_text(encoding="utf-8") for name in names)


def template(name: str) -> "Template":
    from viewer.render.environment import environment

    return environment.get_template(name)


def render(name: str, /, **context: object) -> str:
    return secrets.with_masks(template(name).render(context))


def warm_up() -> None:
    """Do now what the first session's page would have to wait for."""
    from viewer.render.environment import rehearse

    rehearse()
