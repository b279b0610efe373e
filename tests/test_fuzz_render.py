"""Terminal output, Markdown and diffs become harmless HTML, whatever their text."""

import re
from html.parser import HTMLParser

from hypothesis import given

from tests.support.fuzz import examples, lines_of
from viewer.model.blocks import Diff
from viewer.render.ansi import coloured
from viewer.render.code import highlighted
from viewer.render.diff import rows_of
from viewer.render.markdown import markdown
from viewer.render.secrets import masked


class Inert(HTMLParser):
    TAGS = (
        *("span", "mark", "p", "a", "em", "strong", "del", "code", "pre", "div", "blockquote", "ul", "ol", "li"),
        *("table", "thead", "tbody", "tr", "th", "td", "br", "hr"),
    )

    def __init__(self, html):
        super().__init__()
        self.open = []
        self.feed(html)
        self.close()
        assert not self.open
        assert not re.search("[\0-\x08\x0b-\x1f\u202e]", html)

    def handle_starttag(self, tag, attrs):
        assert tag in self.TAGS
        assert dict(attrs).keys() <= {"class", "href", "target", "rel", "title", "start"}
        assert dict(attrs).get("href", "http:").lower().startswith(("http:", "https:", "mailto:"))
        self.open.append(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag


TEXT_PIECES = [
    *("\x1b", "\x1b[", "\x1b]", "\x1b[1m", "\x1b[38;5;", "\x1b[48;2;", "999", ";", ":", "m", "\x07", "\r", "\n", "\0"),
    *("<script>", "<", ">", "&", '"', "\u202e", "²", "*", "**", "_", "~~", "`", "```py\n", "[", "](", ")", "![", "|"),
    *("\n|-|-|\n", "\n> ", "\n- ", "\n1. ", "# ", "javascript:a", "https://a", "\\", "TOKEN=abcdefgh1", "\n@@", "\n+"),
]


@examples(30)
@given(lines_of(TEXT_PIECES, 25))
def test_any_text_becomes_inert_html(text):
    for html in (coloured(text), markdown(text), *(row.html for row in rows_of(Diff("a.py", text, 0, 0)))):
        Inert(str(html))


# At this size, quadratic work would not end.
LONG = 200_000


def test_long_hostile_output_is_shown():
    assert coloured("a" + "\r\x1b[m" * (LONG // 10)) == "a"
    assert masked(".sk-" * (LONG // 4)) == ".sk-" * (LONG // 4)
    assert highlighted("\n" * 19_000, "md") == "\n" * 19_000
