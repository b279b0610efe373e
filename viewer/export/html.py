"""One HTML file that needs nothing else: no script, and nothing fetched."""

import re
from collections.abc import Iterator

from markupsafe import Markup

from viewer.export.selection import Entry, Part, Selection
from viewer.limits import IMAGE_TYPES, WHOLE_CHARS
from viewer.render.assets import stylesheet
from viewer.render.secrets import without_placeholders
from viewer.render.templating import template
from viewer.sources.raw_records import Unavailable

ENDINGS, MEDIA_TYPE = ("html", "htm"), "text/html"
_SHEETS = ("tokens", "frame", "transcript", "code", "panes", "export")
_BASE64 = re.compile(r"[A-Za-z0-9+/=\s]+")


def opening(selection: Selection, masked: bool) -> str:
    return _drawn("opening", selection, masked, Markup(stylesheet(_SHEETS)))


def heading(selection: Selection, part: Part) -> str:
    return _drawn("heading", selection, part.session, selection.problems(part))


def left_out(count: int) -> str:
    return _drawn("left_out", count)


def entry(selection: Selection, part: Part, entry: Entry) -> str:
    block, session = entry.block, part.session
    hits = [hit for hit in selection.hits if (hit.session, hit.block) == (session.id, block.id)]
    children = [one for one, _ in selection.parts if (one.parent, one.parent_block) == (session.id, block.id)]
    return _drawn("entry", session, block, entry.trouble, list(_images(entry)), hits, children, WHOLE_CHARS)


def closing() -> str:
    return "</main></body></html>\n"


def _images(entry: Entry) -> Iterator[Markup]:
    """Their addresses. The page counts any that are missing."""
    try:
        images = entry.originals.result(entry.block).images if entry.block.images else []
    except Unavailable:
        return
    for media_type, data in images:
        if media_type in IMAGE_TYPES and _BASE64.fullmatch(data):
            yield Markup(f"data:{media_type};base64,{data}")


def _drawn(macro: str, *arguments: object) -> str:
    return without_placeholders(str(getattr(template("export.html").module, macro)(*arguments)))
