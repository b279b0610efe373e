"""The HTML export: one self-contained file, which runs no script and fetches nothing."""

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
    return _render("opening", selection, masked, Markup(stylesheet(_SHEETS)))


def heading(selection: Selection, part: Part) -> str:
    return _render("heading", selection, part.session, selection.problems(part))


def left_out(count: int) -> str:
    return _render("left_out", count)


def entry(selection: Selection, part: Part, entry: Entry) -> str:
    block, session = entry.block, part.session
    hits, children = selection.hits_on(session, block), selection.sub_agents_started_by(session, block)
    return _render("entry", session, block, entry.trouble, list(_images(entry)), hits, children, WHOLE_CHARS)


def closing() -> str:
    return "</main></body></html>\n"


def _images(entry: Entry) -> Iterator[Markup]:
    """A block's images as data URLs. The template says how many could not be included."""
    try:
        images = entry.raw_records.result(entry.block).images if entry.block.images else []
    except Unavailable:
        return
    for media_type, data in images:
        if media_type in IMAGE_TYPES and _BASE64.fullmatch(data):
            yield Markup(f"data:{media_type};base64,{data}")


def _render(macro: str, *arguments: object) -> str:
    return without_placeholders(str(getattr(template("export.html").module, macro)(*arguments)))
