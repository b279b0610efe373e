"""Telling which shell a command line was written for."""

import re
from typing import Literal

Dialect = Literal["bash", "powershell", "cmd"]

_PROGRAMS: dict[str, Dialect] = {
    **dict.fromkeys(("sh", "bash", "zsh", "dash", "ksh", "fish"), "bash"),
    **{"pwsh": "powershell", "powershell": "powershell", "cmd": "cmd"},
}
_WINDOWS_FOLDER = re.compile(r"[A-Za-z]:[\\/]|\\\\")
_QUOTED = re.compile(r"""'[^']*+'|"(?:[^"\\]|\\.)*+"|<<.*""", re.DOTALL)
_VERBS = "Get|Set|Add|New|Remove|Clear|Copy|Move|Rename|Out|Invoke|Start|Stop|Select|Where|ForEach|Test|Write|Format"
# What bash would refuse or garble: a cmdlet, an assignment, a parameter, a switch of cmd, or a path with backslashes.
_WINDOWS_SYNTAX = re.compile(
    rf"(?:^|[;|({{=&]) {{0,4}}(?:(?:{_VERBS})-[A-Z]\w|(?:iex|irm|iwr) |\$\w+ =|\[[\w.]+\]::|(?:rd|rmdir|del) /\w )"
    r"|\$env:\w| -(?:Recurse|Force)\b|(?:^| )(?:[A-Za-z]:|\.\.?|~|\$HOME)\\[\w.]|^(?:type|cat|del|rm|cd) [\w.-]+\\\w",
    re.MULTILINE,
)
_QUOTED_WINDOWS_PATH = re.compile(r"""^[\w.-]+( [-/]\w+)* "[A-Za-z]:\\""")
_EXAMINED_CHARS = 2_000


def dialect_of(line: str, shell: str = "", folder: str = "") -> Dialect:
    """Goes by the shell's program if the log names it, else by the folder that it ran in, else by the line's syntax.

    On Windows, an agent that names no shell uses PowerShell.
    """
    if shell and (named := _PROGRAMS.get(re.split(r"[/\\]", shell.lower())[-1].removesuffix(".exe"))):
        return named
    if _WINDOWS_FOLDER.match(folder):
        return "powershell"
    start = line[:_EXAMINED_CHARS]
    return (
        "powershell"
        if _WINDOWS_SYNTAX.search(_QUOTED.sub("''", start)) or _QUOTED_WINDOWS_PATH.match(start)
        else "bash"
    )
