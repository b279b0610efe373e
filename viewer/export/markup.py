"""Log text as Markdown in which it cannot act as markup, with its secrets masked."""

import re

from viewer.render import ansi
from viewer.render.secrets import without_placeholders

_TICKS = re.compile("`+")


def paragraphs(parts: list[str]) -> str:
    return "".join(f"{part}\n\n" for part in parts if part)


def span(text: str) -> str:
    line = " ".join(plain(text).split())
    ticks = _ticks_around(line, 1)
    return f"{ticks} {line} {ticks}" if "`" in line or not line else f"`{line}`"


def fenced(text: str, language: str = "") -> str:
    code = plain(text).rstrip("\n")
    ticks = _ticks_around(code, 3)
    return f"{ticks}{language or 'text'}\n{code}\n{ticks}"


def _ticks_around(text: str, least: int) -> str:
    """A run of backticks longer than any in the text, so that the text cannot close it."""
    return "`" * max([least, *(len(run) + 1 for run in _TICKS.findall(text))])


def plain(text: str) -> str:
    return without_placeholders(ansi.plain(text))
