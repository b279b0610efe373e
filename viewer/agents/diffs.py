"""Converting the ways in which logs describe an edit to one kind of diff."""

import difflib
import re

from viewer.model.blocks import Diff

# Comparing line by line is quadratic at worst.
_COMPARED_LINES = 2_000
_FILE_HEADER = re.compile(r"\A.*?^(?=@@)", re.DOTALL | re.MULTILINE)


def from_unified(path: str, text: str) -> Diff:
    return _counted(path, _lines(_FILE_HEADER.sub("", text)))


def from_new_file(path: str, content: str) -> Diff:
    lines = _lines(content)
    return _counted(path, [f"@@ -0,0 +1,{len(lines)} @@", *(f"+{line}" for line in lines)])


def from_deleted_file(path: str, content: str) -> Diff:
    lines = _lines(content)
    return _counted(path, [f"@@ -1,{len(lines)} +0,0 @@", *(f"-{line}" for line in lines)])


def from_replacements(path: str, pairs: list[tuple[str, str]]) -> Diff:
    """The diff of a requested edit. Its position in the file is unknown, so the hunks have no line numbers."""
    lines: list[str] = []
    for old_text, new_text in pairs:
        old, new = _lines(old_text), _lines(new_text)
        if len(old) + len(new) > _COMPARED_LINES:
            lines += ["@@", *(f"-{line}" for line in old), *(f"+{line}" for line in new)]
        else:
            lines += ["@@", *list(difflib.unified_diff(old, new, n=_COMPARED_LINES, lineterm=""))[3:]]
    return _counted(path, lines)


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _counted(path: str, lines: list[str]) -> Diff:
    signs = [line[:1] for line in lines]
    return Diff(path=path, text="\n".join(lines), added=signs.count("+"), removed=signs.count("-"))
