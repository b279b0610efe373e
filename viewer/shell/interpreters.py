"""Programs that run code: shells and interpreters."""

import base64
from collections.abc import Iterator
from typing import NamedTuple

from viewer.model.blocks import INLINE
from viewer.shell.dialects import Dialect
from viewer.shell.inline import inline_effects
from viewer.shell.options import split
from viewer.shell.parse import Command

_SHELLS = ("sh", "bash", "zsh", "dash", "ksh", "fish", "su", "source", ".")
_INTERPRETERS = ("python", "py", "node", "ruby", "perl", "php", "deno", "bun", "tsx", "ts-node", "Rscript")
_POWERSHELL_VALUED = ("-executionpolicy", "-ep", "-windowstyle", "-workingdirectory", "-inputformat", "-outputformat")


class Code(NamedTuple):
    """A command line that another shell runs."""

    line: str
    dialect: Dialect


# Effects, and code whose own effects are to be added. The effect `interpret` is internal: it marks code that comes from
# the command's "input" or from a substitution in its "words".
Ran = Iterator[Code | tuple[str, str]]


def code_run_by(program: str, words: list[str], command: Command, stdin: str) -> Ran:
    if program in ("eval", "iex"):
        yield from [("interpret", "words" if words else "input"), ("execute", INLINE)]
        yield Code(" ".join(words) or stdin, "bash" if program == "eval" else "powershell")
    elif program in ("pwsh", "powershell"):
        yield from _powershell(words, stdin)
    elif program == "cmd":
        at = next((at for at, word in enumerate(words, 1) if word.lower().lstrip("/") in ("c", "k")), len(words))
        given = words[at:]
        # The first word may be a whole line in quotes. Later ones keep their quotes.
        yield Code(" ".join(given[:1] + [f'"{word}"' if " " in word else word for word in given[1:]]), "cmd")
    elif program in _SHELLS or program in _INTERPRETERS:
        yield from _script(program, words, command, stdin)
    elif ("/" in program or "\\" in program) and not program.startswith("$("):
        yield "execute", program


def _script(program: str, words: list[str], command: Command, stdin: str) -> Ran:
    shell = program in _SHELLS
    inline = "-c" if shell else "-c -e -E -r --eval"
    arguments = split(words, f"{inline} -o -W -X", stop_at_operand=program != "su")
    script = next((word for word in arguments.operands if word != "run"), "-")
    codes = arguments.values(inline)
    if codes or script.startswith("<("):
        yield from [("interpret", "words")] if "".join(codes or [script]).startswith(("$(", "`", "<(")) else []
    elif script in ("-", "/dev/stdin") or arguments.has("-s"):
        yield "interpret", "input"
        yield from [("interpret", "words")] if command.stdin or command.inputs else []
        yield from (("execute", path) for path in command.inputs)
        codes = [stdin]
    else:
        yield from [("read", script)] if program in ("source", ".") else []
        yield "execute", script
    yield from [("execute", INLINE)] if any(codes) or (codes and command.piped) else []
    for code in filter(None, codes):
        yield from [Code(code, "bash")] if shell else inline_effects(code)


def _powershell(words: list[str], stdin: str) -> Ran:
    """Its options have any letter case, and may be shortened."""
    rest, code = iter(words), ""
    for word in rest:
        option = word.lower()
        if not option.startswith("-") or "-command".startswith(option):
            code = " ".join(rest if option.startswith("-") else [word, *rest])
        elif "-file".startswith(option):
            yield "execute", next(rest, "")
            return
        elif "-encodedcommand".startswith(option) or option == "-ec":
            code = _decoded(next(rest, ""))
        elif any(name.startswith(option) for name in _POWERSHELL_VALUED):
            next(rest, "")
    if code in ("", "-"):
        yield "interpret", "input"
        code = stdin
    if code:
        yield from [("execute", INLINE), Code(code, "powershell")]


def _decoded(encoded: str) -> str:
    try:
        return base64.b64decode(encoded).decode("utf-16-le", errors="replace")
    except ValueError:
        return ""
