"""Text exactly as a program will get it, for a person who must judge it. Nothing is masked, dropped or invisible."""

import regex
from markupsafe import Markup, escape

# Controls, format characters, unassigned and private code points, and whatever draws nothing or looks like a space.
_UNSEEN = regex.compile(r"(?V1)[[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]--[ \t\n]]")
# A long run of blanks could push the rest of a command out of view.
_BLANKS = regex.compile(r"[ \t\n]{100,}|(?:[ \t]*\n){5,}")
_LINE_KINDS = {"+": "added", "-": "removed"}


def exact(text: str) -> Markup:
    html = _UNSEEN.sub(lambda found: _marked(f"U+{ord(found[0]):04X}"), str(escape(text)))
    return Markup(_BLANKS.sub(lambda found: _marked("more follows the blank space") + found[0], html))


def exact_diff(text: str) -> Markup:
    line = Markup('<span class="{}">{}\n</span>')
    return Markup().join(line.format(_LINE_KINDS.get(one[:1], "kept"), exact(one)) for one in text.split("\n"))


def _marked(words: str) -> str:
    return f'<span class="unseen">{words}</span>'
