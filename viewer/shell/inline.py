"""The obvious effects of Python, JavaScript or similar code that is given on a command line."""

import re

from viewer.shell.destruction import loss_in_code
from viewer.shell.files import Found
from viewer.shell.network import connection_effects

_OPENS = re.compile(
    r"""\b(open|Path|read[fF]ile(?:Sync)?|File\.read|file_get_contents|dotenv_values|writeFile(?:Sync)?)\(\s*"""
    r"""(?:[\w.]+\()?['"]([^'"\n]{1,300})['"]\)?(\s*,\s*['"][wa]|\)?\.write_)?"""
)
# As in `path = Path("a.py")`, after which the code writes through the variable.
_BOUND = re.compile(r"""\b(\w{1,40}) ?= ?(?:(?:pathlib\.)?Path\()?['"]([^'"\n]{1,300})['"]\)? *(?=[;\n]|$)""")
_WRITES_VARIABLE = re.compile(
    r"""\b(\w{1,40})\)?\.write_(?:text|bytes)\(|\bopen\((\w{1,40}), ?['"][wa]|writeFile(?:Sync)?\((\w{1,40}),"""
)
_CLIENT = re.compile(
    r"\b(requests\.\w+\(|httpx\.\w+\(|urlopen\(|urlretrieve\(|fetch\(|axios\b|https?['\")]*\.(get|request)\(|Net::HTTP)"
)
_URL = re.compile(r"""https?://[^\s'"`)]+""")
_SOCKET = re.compile(
    r"""(?:connect|create_connection|HTTPS?Connection|SMTP|TCPSocket\.new)\(+\s*['"]([\w.-]+)['"]\s*[,)]"""
)
_SOCKET_LIBRARY = re.compile(r"\b(socket|http\.client|smtplib|TCPSocket)\b")
_REMOVES_TREE = re.compile(
    r"""\b(?:rmtree|rm_rf|rimraf|rm(?:dir)?Sync(?=\([^)]{0,300}recursive))\(\s*(?:[\w.]+\()?['"]([^'"\n]{1,300})['"]"""
)
_EDITS_TEXT = re.compile(r"\.(write_text|write|replace|sub)\(|writeFile")
_EVALUATES = re.compile(r"\b(exec|eval)\(")


def inline_effects(code: str) -> Found:
    for function, path, writing in _OPENS.findall(code):
        if "://" not in path:
            yield "write" if writing or function.startswith("write") else "read", path
    yield from (("write", path) for path in _written_by_variable(code) if path)
    if _CLIENT.search(code):
        found = list(connection_effects(_URL.findall(code)[:5], "fetch"))
        yield from found
        if _EVALUATES.search(code):
            yield from (("execute_download", url) for kind, url in found if kind == "fetch")
    if _SOCKET_LIBRARY.search(code):
        yield from connection_effects(_SOCKET.findall(code)[:5])
    yield from (("destroy", path) for path in _REMOVES_TREE.findall(code))
    # A script that rewrites source files only mentions such calls.
    if not _EDITS_TEXT.search(code) and (loss := loss_in_code(code)):
        yield "destroy", loss


def writes_unnamed_files(code: str) -> bool:
    """Whether it writes to a path that it computes, as in a loop over files."""
    return not all(_written_by_variable(code))


def _written_by_variable(code: str) -> list[str | None]:
    """For each write through a variable, the path last assigned to it, or None."""
    writes = list(_WRITES_VARIABLE.finditer(code))
    paths: dict[str, str] = {}
    found = []
    for match in sorted([*writes, *_BOUND.finditer(code)] if writes else [], key=lambda match: match.start()):
        if match.re is _BOUND:
            paths[match[1]] = match[2]
        else:
            found.append(paths.get(match[match.lastindex or 0]))
    return found
