"""The HTML export: one self-contained file, which runs no script and fetches nothing."""

import re
from collections.abc import Iterator

from markupsafe import Markup

from viewer.agents.results import Image
from viewer.export.selection import Entry, Part, Selection
from viewer.limits import IMAGE_TYPES, WHOLE_CHARS
from viewer.render.assets import stylesheet
from viewer.render.secrets import without_placeholders
from viewer.render.templating import template
from viewer.sources.raw_records import Unavailable

ENDINGS, MEDIA_TYPE = ("html", "htm"), "text/html"
_SHEETS = ("tokens", "frame", "transcript", "code", "panes", "export")
_BASE64 = re.compile(r"[A-Za-z0-9+/=\s]+")
# Marks where an image's address goes. Log text cannot imitate it, because its `<` is always escaped.
_IMAGE_URL = Markup("<image-url>")
_PIECE_CHARS = 1024 * 1024


def opening(selection: Selection, masked: bool) -> str:
    return _render("opening", selection, masked, Markup(stylesheet(_SHEETS)))


def heading(selection: Selection, part: Part) -> str:
    return _render("heading", selection, part.session, selection.problems(part))


def left_out(count: int) -> str:
    return _render("left_out", count)


def entry(selection: Selection, part: Part, entry: Entry) -> Iterator[str]:
    """The block in pieces. Images bypass the template, which would copy all of them several times."""
    block, session, images = entry.block, part.session, _images(entry)
    hits, children = selection.hits_on(session, block), selection.sub_agents_started_by(session, block)
    html = _render("entry", session, block, entry.trouble, [_IMAGE_URL] * len(images), hits, children, WHOLE_CHARS)
    return _with_images(html, images)


def _with_images(html: str, images: list[Image]) -> Iterator[str]:
    *before_images, rest = html.split(_IMAGE_URL)
    for before, (media_type, data) in zip(before_images, images, strict=True):
        yield f"{before}data:{media_type};base64,"
        yield from (data[start : start + _PIECE_CHARS] for start in range(0, len(data), _PIECE_CHARS))
    yield rest


def closing() -> str:
    return "</main></body></html>\n"


def _images(entry: Entry) -> list[Image]:
    """The block's images that are safe in a data URL. The template says how many could not be included."""
    try:
        images = entry.raw_records.result(entry.block).images if entry.block.images else []
    except Unavailable:
        return []
    return [image for image in images if image.media_type in IMAGE_TYPES and _BASE64.fullmatch(image.base64)]


def _render(macro: str, *arguments: object) -> str:
    return without_placeholders(str(getattr(template("export.html").module, macro)(*arguments)))
