"""Converting the ways in which logs describe an edit to one kind of diff."""

import difflib
import re

from viewer.model.blocks import Diff, EditSource, Replacement

# Comparing line by line is quadratic at worst.
_COMPARED_LINES = 2_000
_FILE_HEADER = re.compile(r"\A.*?^(?=@@)", re.DOTALL | re.MULTILINE)


def from_unified(path: str, text: str, before: object = None, after: object = None) -> Diff:
    """`before` and `after` are the whole file, where the log has it."""
    source = EditSource(before if isinstance(before, str) else None, after if isinstance(after, str) else None)
    return _counted(path, _lines(_FILE_HEADER.sub("", text, count=1)), source)


def from_new_file(path: str, content: str) -> Diff:
    lines = _lines(content)
    return _counted(path, [f"@@ -0,0 +1,{len(lines)} @@", *(f"+{line}" for line in lines)], EditSource(after=content))


def from_deleted_file(path: str, content: str) -> Diff:
    lines = _lines(content)
    return _counted(path, [f"@@ -1,{len(lines)} +0,0 @@", *(f"-{line}" for line in lines)], EditSource(content, ""))


def from_replacements(path: str, pairs: list[tuple[str, str]], *, everywhere: bool = False) -> Diff:
    """The diff of a requested edit. Its position in the file is unknown, so the hunks have no line numbers."""
    lines: list[str] = []
    for old_text, new_text in pairs:
        old, new = _lines(old_text), _lines(new_text)
        if len(old) + len(new) > _COMPARED_LINES:
            lines += ["@@", *(f"-{line}" for line in old), *(f"+{line}" for line in new)]
        else:
            lines += ["@@", *list(difflib.unified_diff(old, new, n=_COMPARED_LINES, lineterm=""))[3:]]
    return _counted(path, lines, EditSource(replacements=[Replacement(*pair) for pair in pairs], everywhere=everywhere))


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _counted(path: str, lines: list[str], source: EditSource) -> Diff:
    signs = [line[:1] for line in lines]
    return Diff(path=path, text="\n".join(lines), added=signs.count("+"), removed=signs.count("-"), source=source)
