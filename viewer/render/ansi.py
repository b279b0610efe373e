"""Terminal output as HTML: the 16 colours and text styles become classes, and other escapes are dropped."""

import colorsys
import re
from dataclasses import dataclass, replace

from markupsafe import Markup, escape

from viewer.limits import SUMMARY_CHARS
from viewer.model.calls import one_line
from viewer.render.secrets import has_placeholder, with_placeholders

_ESCAPE = re.compile(
    r"\x1b\[([0-?]*)[ -/]*([@-~])"
    r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)"
    r"|\x1b[ -/]*[0-~]"
)
# Left in, these would be invisible or would reorder the text around them.
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_ON = {1: "bold", 2: "dim", 3: "italic", 4: "underline", 9: "strike"}
_OFF = {22: {"bold", "dim"}, 23: {"italic"}, 24: {"underline"}, 29: {"strike"}}
_BY_HUE = (1, 3, 2, 6, 4, 5)


@dataclass(frozen=True)
class _Style:
    colour: int | None = None
    background: int | None = None
    attributes: frozenset[str] = frozenset()

    @property
    def classes(self) -> str:
        colours = [f"{side}{n}" for side, n in (("fg", self.colour), ("bg", self.background)) if n is not None]
        return " ".join(f"ansi-{name}" for name in (*colours, *sorted(self.attributes)))


def plain(text: str) -> str:
    """Removes escapes, makes control characters visible, and replaces secrets with placeholders."""
    return _visible(with_placeholders(_ESCAPE.sub("", text.replace("\r\n", "\n"))))


def masked_start(text: str, most: int | None = None) -> str:
    """The first `most` characters, with placeholders for secrets. Cutting first could leave a part of one in view."""
    if "\x1b" not in text:
        return with_placeholders(text, most)
    # A colour may start in the middle of a secret, which would hide it from masking. Then drop the colours.
    bare = with_placeholders(_ESCAPE.sub("", text), most)
    return bare if has_placeholder(bare) else text[:most]


def masked_line(text: str, most: int = SUMMARY_CHARS) -> str:
    return one_line(masked_start(text, most * 8) + "…" * (len(text) > most * 8), most)


def masked_part(part: str, line: str, most: int = SUMMARY_CHARS) -> str:
    """A command that was parsed out of a line. Parsing can split a secret, so a line that holds one is shown whole."""
    return masked_line(line if has_placeholder(masked_start(line)) else part, most)


def coloured(text: str) -> Markup:
    parts, style, start = [], _Style(), 0
    text = "\n".join(map(_last_redraw, text.split("\n"))) if "\r" in text else text
    text = masked_start(text)
    for match in _ESCAPE.finditer(text):
        parts.append(_span(text[start : match.start()], style))
        start = match.end()
        if match[2] == "m":
            style = _restyled(style, match[1])
    return Markup("".join([*parts, _span(text[start:], style)]))


def _last_redraw(line: str) -> str:
    """A progress bar redraws its line after each carriage return. Keeps the last text, and all the escapes."""
    redraws = line.split("\r")
    last = len(redraws) - 1
    while last and not _ESCAPE.sub("", redraws[last]):
        last -= 1
    return "".join([*(match[0] for match in _ESCAPE.finditer("".join(redraws[:last]))), *redraws[last:]])


def _visible(text: str) -> str:
    return _INVISIBLE.sub(lambda m: chr(0x2400 + ord(m[0])) if m[0] < " " else f"‹U+{ord(m[0]):04X}›", text)


def _span(text: str, style: _Style) -> str:
    safe, classes = escape(_visible(text)), style.classes
    return f'<span class="{classes}">{safe}</span>' if text and classes else safe


def _restyled(style: _Style, parameters: str) -> _Style:
    codes = (int(code[:4]) if code.isdigit() else 0 for code in re.split("[;:]", parameters.replace("::", ":")))
    for code in codes:
        colour: int | None
        if code in (38, 48):
            mode = next(codes, 0)
            colour = _nearest(*(next(codes, 0) for _ in range(3))) if mode == 2 else _from_256(next(codes, 0))
        elif code // 10 in (3, 4, 9, 10):
            colour = None if code % 10 > 7 else code % 10 + (8 if code >= 90 else 0)
        else:
            attributes = (style.attributes - _OFF.get(code, set())) | ({_ON[code]} if code in _ON else set())
            style = replace(style, attributes=attributes) if code else _Style()
            continue
        style = replace(style, colour=colour) if code // 10 in (3, 9) else replace(style, background=colour)
    return style


def _from_256(number: int) -> int:
    if number < 16:
        return number
    cube = number - 16
    return 8 if number > 231 else _nearest(cube // 36 * 51, cube // 6 % 6 * 51, cube % 6 * 51)


def _nearest(red: int, green: int, blue: int) -> int:
    hue, saturation, value = colorsys.rgb_to_hsv(red, green, blue)
    return _BY_HUE[round(hue * 6) % 6] if saturation > 0.25 else 7 if value > 170 else 8
