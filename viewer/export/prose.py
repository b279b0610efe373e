"""Markdown from a log, rewritten so that it is safe inside a Markdown file.

It is parsed and written anew, with all its text escaped. So raw HTML stays text, no image is fetched, every fence is
closed, and no heading can pass for one of the export's own.
"""

import re
from typing import Any
from urllib.parse import quote

import mistune

from viewer.export.markup import fenced, plain, span
from viewer.render.markdown import LINK_SCHEMES, MARKDOWN_CHARS, PLUGINS

_Token = dict[str, Any]
_parse = mistune.create_markdown(renderer=None, hard_wrap=True, plugins=PLUGINS)
# An underscore between letters is not markup. A `!` would make an image of a link that follows it.
_MARKUP = re.compile(r"[\\`*\[\]~]|(?<![^\W_])_|_(?![^\W_])|!$|&(?=#?\w+;)")
_BLOCK_START = re.compile(r"^(\d*)((?<=\d)[.)](?!\S)|(?<!\d)[#>+=:-])")
_ENTITIES = str.maketrans({"<": "&lt;", "|": "&#124;"})
_MARKS = {"emphasis": "*", "strong": "**", "strikethrough": "~~"}
_RULERS = {"left": ":--", "center": ":-:", "right": "--:", None: "---"}
_LINE_BREAK = "  \n"


def prose(text: str) -> str:
    if len(text) > MARKDOWN_CHARS:
        return fenced(text)
    try:
        return _blocks(_parse.parse(plain(text))[0])
    except RecursionError:
        return fenced(text)


def quoted(text: str) -> str:
    """Text that is not Markdown, such as a prompt, as it was typed. Only a fence keeps indentation."""
    if re.search(r"^[ \t]+\S|\t", text, re.MULTILINE):
        return fenced(text)
    return _indented(
        "\n\n".join(_lines(_escaped(part)) for part in re.split(r"\n\s*\n", plain(text).strip())), "> ", "> "
    )


def _blocks(tokens: Any) -> str:
    return "\n\n".join(filter(None, map(_block, tokens)))


def _block(token: _Token) -> str:
    children, attributes = token.get("children", []), token.get("attrs", {})
    match token["type"]:
        case "heading":
            return f"**{' '.join(_inline(children).split())}**" if children else ""
        case "block_code":
            return fenced(token["raw"], re.split(r"[^\w+#-]", attributes.get("info", ""))[0])
        case "block_html":
            return fenced(token["raw"], "html")
        case "block_quote":
            return _indented(_blocks(children), "> ", "> ")
        case "list":
            start = min(attributes.get("start", 1), 99_999_999)
            items = (_item(one, f"{n}. " if attributes["ordered"] else "- ") for n, one in enumerate(children, start))
            return ("\n" if token["tight"] else "\n\n").join(items)
        case "table":
            head, rows = children[0]["children"], [row["children"] for body in children[1:] for row in body["children"]]
            lines = [[_inline(cell["children"], in_table=True) for cell in row] for row in (head, *rows)]
            lines.insert(1, [_RULERS[cell["attrs"]["align"]] for cell in head])
            return "\n".join(f"| {' | '.join(line)} |" for line in lines)
        case "thematic_break":
            return "___"
    return _lines(_inline(children))


def _item(item: _Token, marker: str) -> str:
    checked = item.get("attrs", {}).get("checked")
    first, *rest = list(map(_block, item["children"])) or [""]
    text = first if checked is None else f"[{'x' if checked else ' '}] {first}"
    for block in filter(None, rest):
        # A blank line would spread the list out, and these lists need none.
        text += ("\n" if re.match(r"(-|1\.) \S", block) else "\n\n") * bool(text) + block
    return _indented(text, marker, " " * len(marker))


def _inline(tokens: list[_Token], in_table: bool = False) -> str:
    return "".join(_piece(token, in_table) for token in tokens)


def _piece(token: _Token, in_table: bool) -> str:
    kind, inner, raw = token["type"], _inline(token.get("children", []), in_table), token.get("raw", "")
    if kind in ("link", "image"):
        url, label = token["attrs"]["url"], inner if kind == "link" else rf"\[image, not loaded: {inner}\]"
        if kind == "link" and url.lower().startswith(LINK_SCHEMES):
            return f"[{label}]({quote(url, safe='%/:?#@!$&+,;=')})"
        return label if label == _escaped(url) else f"{label} ({_escaped(url)})"
    if kind in _MARKS:
        return f"{_MARKS[kind]}{inner}{_MARKS[kind]}"
    # In a table, a `|` would end the cell in the middle of the span.
    if kind == "codespan" and not (in_table and "|" in raw):
        return span(raw)
    return "\n" if kind in ("linebreak", "softbreak") else _escaped(raw)


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text).translate(_ENTITIES)


def _lines(text: str) -> str:
    """A paragraph, none of whose lines starts another block."""
    return _LINE_BREAK.join(_BLOCK_START.sub(r"\1\\\2", line.strip()) for line in text.split("\n") if line.strip())


def _indented(text: str, first: str, later: str) -> str:
    head, *rest = text.split("\n")
    return "\n".join([first + head, *(later + line if line else later.rstrip() for line in rest)])
