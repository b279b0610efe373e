"""Markdown as HTML that is safe to show: raw HTML stays text, and nothing is fetched."""

from functools import lru_cache

import mistune
from markupsafe import Markup, escape

from viewer.render.ansi import plain
from viewer.render.code import highlighted

MARKDOWN_CHARS = 50_000
PLUGINS = ["table", "strikethrough", "task_lists"]
LINK_SCHEMES = ("http://", "https://", "mailto:")


class _Renderer(mistune.HTMLRenderer):
    def link(self, text: str, url: str, title: str | None = None) -> str:
        # A relative link is a path on the agent's machine, and would lead nowhere from here.
        if not url.lower().startswith(LINK_SCHEMES):
            return f'<span class="dead-link" title="{escape(url)}">{text}</span>'
        return f'<a href="{escape(url)}" target="_blank" rel="noopener noreferrer">{text}</a>'

    def image(self, text: str, url: str, title: str | None = None) -> str:
        return self.link(f"[image, not loaded: {text}]" if text else "[image, not loaded]", url)

    def heading(self, text: str, level: int, **attrs: object) -> str:
        # An agent's headings are no part of the page's outline.
        return f'<p class="heading">{text}</p>\n'

    def block_code(self, code: str, info: str | None = None) -> str:
        language = next(iter((info or "").split()), "")
        return f"<pre><code>{highlighted(code.removesuffix(chr(10)), language)}</code></pre>\n"

    def task_list_item(self, text: str, checked: bool = False) -> str:
        return f'<li class="task" data-done="{str(checked).lower()}">{text}</li>\n'

    def table_cell(self, text: str, align: str | None = None, head: bool = False) -> str:
        # The plug-in's own cells have a style attribute, which the content security policy forbids.
        tag = "th" if head else "td"
        return f'<{tag} class="align-{align or "left"}">{text}</{tag}>'


_convert = mistune.create_markdown(renderer=_Renderer(escape=True), hard_wrap=True, plugins=PLUGINS)


def markdown(text: str) -> Markup:
    return _converted(plain(text)) if len(text) <= MARKDOWN_CHARS else _verbatim(text)


@lru_cache(maxsize=256)
def _converted(text: str) -> Markup:
    try:
        return Markup(_convert(text))
    except RecursionError:
        return _verbatim(text)


def _verbatim(text: str) -> Markup:
    return Markup('<div class="verbatim">{}</div>').format(plain(text))
