"""Terminal output, Markdown and diffs become harmless HTML, whatever their text."""

import re
from html.parser import HTMLParser

import mistune
from hypothesis import given

from tests.support.fuzz import examples, lines_of
from viewer.export.prose import prose, quoted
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
        assert dict(attrs).keys() <= {"class", "href", "target", "rel", "title", "start", "data-done"}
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


PROSE_PIECES = [
    *(
        "<img src=a>",
        "<!--",
        "<div>",
        "![a](https://a)",
        "![a]",
        "\n[a]: https://a\n",
        "[a](javascript:a)",
        "!",
        "a",
        " ",
    ),
    *("[a](https://a)", "[", "](", ")", "`", "``", "\n```", "\n~~~", "\\", "|", "\n|-|\n", "*", "&lt;", "\n", "\n\n"),
    *("\n> ", "\n- ", "\n  - ", "\n2. ", "\n- [x] ", "\n    ", "\t", "\n# ", "\n===", "\n---"),
]
# It lets raw HTML through, as many programs that show Markdown do.
trusting = mistune.create_markdown(escape=False, plugins=["table", "strikethrough"])


@examples(40)
@given(lines_of(PROSE_PIECES, 20))
def test_exported_prose_is_inert_and_ends_where_it_should(text):
    for written in (prose(text), quoted(text)):
        html, end, _ = trusting(f"{written}\n\n# The next block\n").rpartition("<h1>The next block</h1>")
        assert end
        assert "<!--" not in html
        Inert(html)


def test_prose_stays_prose():
    reply = (
        "**Done**, see `a<b>` and [the docs](https://a.example/b?c=d).\n\n- [x] one\n  - snake_case\n- [ ] two\n\n"
        "| a | b |\n| --- | --: |\n| 1 | 2 |\n\n> 3. quoted\n\n```python\nx = '<b>'\n```"
    )
    assert prose(reply) == reply
    assert markdown(reply).count('<li class="task"') == 2
    assert prose("## Plan\nList<T> ![a](b)\n```\nopen") == (
        "**Plan**\n\nList&lt;T> \\[image, not loaded: a\\] (b)\n\n```text\nopen\n```"
    )
    assert quoted("Fix __init__\n# now") == "> Fix \\_\\_init\\_\\_  \n> \\# now"


# At this size, quadratic work would not end.
LONG = 200_000


def test_long_hostile_output_is_shown():
    assert coloured("a" + "\r\x1b[m" * (LONG // 10)) == "a"
    assert masked(".sk-" * (LONG // 4)) == ".sk-" * (LONG // 4)
    assert highlighted("\n" * 19_000, "md") == "\n" * 19_000
