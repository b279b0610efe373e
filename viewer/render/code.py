"""Highlighted code, line by line."""

import posixpath
import re
from functools import lru_cache
from typing import NamedTuple

from markupsafe import Markup, escape
from pygments import lexers, token
from pygments.lexer import Lexer
from pygments.util import ClassNotFound

from viewer.render.ansi import plain

# Highlighting is the slowest step of a page. Longer code is shown plain.
HIGHLIGHT_CHARS = 20_000

_CLASSES = (
    (token.Comment, "comment"),
    (token.Keyword, "keyword"),
    (token.Operator.Word, "keyword"),
    (token.String, "string"),
    (token.Number, "number"),
    (token.Name.Function, "name"),
    (token.Name.Class, "name"),
    (token.Name.Tag, "name"),
    (token.Name.Builtin, "number"),
    (token.Name.Decorator, "number"),
    (token.Generic.Inserted, "inserted"),
    (token.Generic.Deleted, "deleted"),
    (token.Generic.Heading, "name"),
    (token.Generic.Subheading, "name"),
)
# Some lexers take quadratic time over a long line or a long run of blank ones.
_SLOW = re.compile(r"^.{2000}|(?<!\s)\s{300}", re.MULTILINE)
_NUMBERED = re.compile(r" *(\d{1,9})(?:→|\t)(.*)")

Spans = tuple[tuple[str, str], ...]


class Row(NamedTuple):
    number: str
    html: Markup


def highlighted(code: str, language: str = "", path: str = "") -> Markup:
    return Markup("\n").join(html_of(line) for line in spans_by_line(plain(code), language, path))


def listing(output: str, path: str) -> list[Row] | None:
    """A file as a read tool prints it, each line after its number. None for any other text."""
    lines = plain(output).split("\n")
    matches = [_NUMBERED.fullmatch(line) for line in lines]
    if not matches[0]:
        return None
    code = spans_by_line("\n".join(match[2] if match else "" for match in matches), "", path)
    return [
        Row(match[1], html_of(spans)) if match else Row("", escape(line))
        for match, line, spans in zip(matches, lines, code, strict=True)
    ]


def spans_by_line(code: str, language: str, path: str) -> list[Spans]:
    name = posixpath.basename(path)
    lexer = _lexer(language.lower()[:30], f"x.{name.rpartition('.')[2]}"[:30] if "." in name else name[:30])
    lexed = _lexed(code, lexer) if lexer and len(code) <= HIGHLIGHT_CHARS else None
    return lexed or [(("", line),) for line in code.split("\n")]


def html_of(spans: Spans, marked: range = range(0)) -> Markup:
    """`marked` is a range of characters to wrap in `<mark>`."""
    parts, at = [], 0
    for kind, text in spans:
        start, stop = max(marked.start - at, 0), min(marked.stop - at, len(text))
        if start < stop:
            html = f"{escape(text[:start])}<mark>{escape(text[start:stop])}</mark>{escape(text[stop:])}"
        else:
            html = escape(text)
        parts.append(f'<span class="tok-{kind}">{html}</span>' if kind else html)
        at += len(text)
    return Markup("".join(parts))


@lru_cache(maxsize=128)
def _lexed(code: str, lexer: Lexer) -> list[Spans] | None:
    if _SLOW.search(code):
        return None
    lines: list[list[tuple[str, str]]] = [[]]
    for token_type, text in lexer.get_tokens(code + "\n"):
        kind = _class_of(token_type)
        for index, part in enumerate(text.split("\n")):
            if index:
                lines.append([])
            if lines[-1] and lines[-1][-1][0] == kind:
                part = lines[-1].pop()[1] + part
            if part:
                lines[-1].append((kind, part))
    # A lexer that drops or adds anything must not change what the reader sees.
    intact = "\n".join("".join(text for _, text in line) for line in lines[:-1]) == code
    return [tuple(line) for line in lines[:-1]] if intact else None


@lru_cache(maxsize=256)
def _class_of(token_type: token._TokenType) -> str:
    return next((name for family, name in _CLASSES if token_type[: len(family)] == family), "")


@lru_cache(maxsize=256)
def _lexer(language: str, file_name: str) -> Lexer | None:
    try:
        if language:
            return lexers.get_lexer_by_name(language, stripnl=False)
        return lexers.get_lexer_for_filename(file_name, stripnl=False) if file_name else None
    except ClassNotFound:
        return None
