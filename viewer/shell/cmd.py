"""A line for cmd.exe as its simple commands, and cmd's own commands as their POSIX equivalents."""

import re

from viewer.shell.options import windows_program
from viewer.shell.parse import Command

_TOKEN = re.compile(r"""(&&?|\|\|?|\n|[()])|\d?(>&\d|>>?|<)|((?:"[^"\n]*"?|\^.|[^\s"&|()<>^])+)""")
_UNQUOTE = re.compile(r'"([^"]*)"?|\^(.)')
_VARIABLE = re.compile(r"%(\w+)%|%%?~?([a-zA-Z])\b")
_SWITCHES = re.compile(r"(//?[a-zA-Z?](:[^/]*+|-\w)?)++")
_MAX_VALUE_CHARS = 500
_MAX_VALUES = 20
# Each command's POSIX program, and the options that its switches stand for.
_COMMANDS = {
    **dict.fromkeys(("rd", "rmdir"), ("rm", {"s": "-r"})),
    **dict.fromkeys(("del", "erase"), ("rm", {"s": "-r"})),
    **dict.fromkeys(("copy", "xcopy"), ("cp", {})),
    **dict.fromkeys(("move", "ren", "rename"), ("mv", {})),
    **dict.fromkeys(("cd", "chdir"), ("cd", {})),
    **dict.fromkeys(("md", "mkdir"), ("mkdir", {})),
    **dict.fromkeys(("type", "more"), ("cat", {})),
    **dict.fromkeys(("find", "findstr"), ("grep", {})),
    "dir": ("ls", {}),
}


def commands_in(line: str) -> list[Command]:
    commands, redirect, variables = [Command()], "", dict[str, list[str]]()
    for token in _TOKEN.finditer(line):
        (separator, operator, word), command = token.groups(), commands[-1]
        if separator:
            _bind(commands, variables)
            piped = [*command.piped[-_MAX_VALUES:], command] if separator == "|" else []
            commands.append(Command(piped=piped, start=token.end()))
        elif operator:
            redirect = "" if "&" in operator else operator
        else:
            words = _expanded(_UNQUOTE.sub(r"\1\2", word), variables)
            place = command.inputs if redirect == "<" else command.outputs if redirect else command.words
            place += [] if redirect and word.lower() == "nul" else words
            redirect = ""
    for command in commands:
        command.spelled = _without_keywords(command.words)
        command.words = equivalent(command.spelled)
    return [command for command in commands if command.words or command.outputs]


def equivalent(words: list[str]) -> list[str]:
    """`rd /s /q x` as `rm -r -- x`. Another program only gets its plain name."""
    if not words:
        return []
    name, slash, joined = words[0].partition("/")
    if name.lower() not in _COMMANDS:
        return [windows_program(words[0]), *words[1:]]
    program, options = _COMMANDS[name.lower()]
    arguments = [slash + joined, *words[1:]] if slash else words[1:]
    switches = "".join(filter(_SWITCHES.fullmatch, arguments)).lower().split("/")
    operands = [word for word in arguments if not _SWITCHES.fullmatch(word)]
    return [program, *(options[switch] for switch in switches if switch in options), "--", *operands]


def has_switches(words: list[str]) -> bool:
    return words[0].lower() in _COMMANDS and any(map(_SWITCHES.fullmatch, words[1:]))


def _bind(commands: list[Command], variables: dict[str, list[str]]) -> None:
    """Note the variable that the last command sets, by `set a=b` or as the list of `for %a in (b c)`."""
    words, before = commands[-1].words, commands[-2].words if len(commands) > 1 else []
    if words[1:] and words[0].lower() == "set":
        name, _, value = " ".join(words[1:]).partition("=")
        variables[name.lower()] = [value[:_MAX_VALUE_CHARS]]
    elif len(before) > 2 and (before[0].lower(), before[-1].lower()) == ("for", "in"):
        variables[before[-2].lstrip("%").lower()] = [word[:_MAX_VALUE_CHARS] for word in words[:_MAX_VALUES]]
        before.clear()
        words.clear()


def _expanded(word: str, variables: dict[str, list[str]]) -> list[str]:
    found = _VARIABLE.search(word) if variables else None
    values = found and variables.get((found[1] or found[2]).lower())
    return [word[: found.start()] + value + word[found.end() :] for value in values] if found and values else [word]


def _without_keywords(words: list[str]) -> list[str]:
    """`if not exist x md x` as `md x`."""
    at = 0
    while at < len(words):
        word = words[at].lower().lstrip("@")
        if word in ("do", "else", "call", "if", "not", "/i") or "==" in word:
            at += 1
        elif word in ("exist", "defined", "errorlevel"):
            at += 2
        else:
            return [] if word in ("rem", "::") else [words[at].lstrip("@"), *words[at + 1 :]]
    return []
