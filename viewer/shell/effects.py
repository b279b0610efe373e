"""The effects of a shell command line. docs/rules.md lists their kinds."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, takewhile
from typing import NamedTuple

from viewer.limits import SHELL_CHARS
from viewer.model.blocks import FROM_INPUT, INLINE, PATH_EFFECTS, Effect
from viewer.shell import cmd, parse, powershell, remote
from viewer.shell.dialects import Dialect
from viewer.shell.files import Found, file_effects, joined, written
from viewer.shell.interpreters import Code, code_run_by
from viewer.shell.network import connection_effects, network_effects
from viewer.shell.options import split, unwrapped
from viewer.shell.parse import Command
from viewer.shell.projects import project_effects
from viewer.shell.runners import STATUS_HIDDEN

_PLAIN_VARIABLE = re.compile(
    r"\^?(\w*(PATH|HOME)|LANG|LC_\w*|SHELL|TERM|USER|PWD|TZ|EDITOR|DISPLAY|XDG\w*|(VIRTUAL|NODE)_ENV|PYTHON|CONDA)=?",
    re.IGNORECASE,
)
_ROOTED = re.compile(r"[/\\~$%]|[A-Za-z]:")
# Of a command that runs elsewhere, only these are kept: its paths name no file of this machine.
_REMOTE_EFFECTS = ("run", "test", "destroy", "discard", "execute_download", "push", "force_push", "unread")
# These are listed for each pipeline that has them, which tells what data goes where. Others are listed once.
_DATA_EFFECTS = ("read", "credentials", "network", "stage")
_UNREAD = ("unread", "the rest of the command")
_NESTED_SHELLS = 5
_MAX_EFFECTS = 1_000
_MAX_PUSHED = 100
_MAX_WORDS = 100_000
_TARGET_CHARS = 500
_CACHED_CHARS = 10_000


class _Folders(NamedTuple):
    """A shell's working folder, its previous one and its `pushd` stack. An empty path is the starting folder."""

    current: str = ""
    previous: str = ""
    pushed: tuple[str, ...] = ()

    def after(self, program: str, words: list[str]) -> "_Folders":
        operands = split(words).operands
        if program == "popd" or (program == "pushd" and not operands):
            if not self.pushed:
                return self
            swapped = (self.current,) if program == "pushd" else ()
            return _Folders(self.pushed[-1], self.current, self.pushed[:-1] + swapped)
        named = operands[0] if operands else "~"
        folder = self.previous if named in ("-", "$OLDPWD") else _inside(self.current, named)[:_TARGET_CHARS]
        pushed = (*self.pushed[-_MAX_PUSHED:], self.current) if program == "pushd" else self.pushed
        return _Folders(folder, self.current, pushed)


def effects_of(line: str, dialect: Dialect = "bash") -> list[Effect]:
    """What the line would do if every part of it ran. An `unread` effect marks a line too long to analyse."""
    return list(_cached_effects_of(line, dialect) if len(line) <= _CACHED_CHARS else _effects_of(line, dialect))


def _effects_of(line: str, dialect: Dialect) -> list[Effect]:
    found = list(islice(_line(line, dialect, 0), _MAX_EFFECTS))
    if len(found) == _MAX_EFFECTS:
        found.append((*_UNREAD, 0))
    starts: dict[tuple[str, str, int], int] = {}
    for kind, target, start in found:
        if target not in ("", "-"):
            starts.setdefault((kind, target[:_TARGET_CHARS], start if kind in _DATA_EFFECTS else 0), start)
    return [Effect(kind, target, start) for (kind, target, _), start in starts.items()]


# Agents run the same few commands again and again, and Codex logs each more than once.
_cached_effects_of = lru_cache(maxsize=128)(_effects_of)


def _parsed(line: str, dialect: Dialect) -> tuple[list[Command], bool]:
    """The line's commands, and whether all of it was read."""
    if dialect == "cmd":
        return cmd.commands_in(line[:SHELL_CHARS]), len(line) <= SHELL_CHARS
    grammar = parse if dialect == "bash" else powershell
    prefix = grammar.parseable_prefix(line)
    return grammar.commands_in(prefix), len(prefix) == len(line)


def _line(line: str, dialect: Dialect, depth: int) -> Iterator[tuple[str, str, int]]:
    """Each effect's kind and target, and the byte at which its pipeline starts."""
    shells: dict[tuple[int, ...], _Folders] = {(): _Folders()}
    fetched: dict[int, list[str]] = {}
    saved: dict[str, str] = {}
    commands, whole = _parsed(line, dialect) if depth < _NESTED_SHELLS else ([], False)
    narrowed = {id(command.piped[-1]) for command in commands if command.piped and _picks_plain_variables(command)}
    for command in commands:
        words, scope = unwrapped(command.words), command.scope
        while scope not in shells:
            scope = scope[:-1]
        if words[:1] in (["cd"], ["pushd"], ["popd"]):
            shells[command.scope] = shells[scope].after(words[0], words[1:])
            continue
        folder, from_find = shells[scope].current, False
        start = min(command.start, command.piped[0].start) if command.piped else command.start
        if command.spelled and command.piped:
            from_find = command.piped[0].words[:2] == ["ls", "-R"]
        elif command.piped and "xargs" in command.words[: len(command.words) - len(words)]:
            words = [word for word in words if word != "{}"] + _listed_by(command.piped[0])
            lister = unwrapped(command.piped[0].words)
            from_find = lister[:1] == ["find"] or (lister[:2] == ["git", "ls-files"] and len(command.piped) == 1)
        effects = _command(command, words, depth)
        found = list(islice(_as_recursive(effects) if from_find else effects, _MAX_EFFECTS))
        fetched[id(command)] = [target for kind, target in found if kind == "fetch"]
        for kind, target in found:
            on_path = (
                kind in PATH_EFFECTS
                or kind in ("create", "stage")
                or (kind == "destroy" and ("delete", target) in found)
            )
            target = _inside(folder, target) if on_path and target not in ("", "-", INLINE) else target
            if kind == "destroy" and target.startswith("/"):
                target = posixpath.normpath(target)
            if kind == "credentials" and id(command) in narrowed:
                continue
            if kind == "test" and command.masked:
                target = target.removesuffix(STATUS_HIDDEN)[: _TARGET_CHARS - len(STATUS_HIDDEN)] + STATUS_HIDDEN
            if kind == "interpret":
                sources = command.piped if target == "input" else command.substituted
                yield from (("execute_download", url, start) for one in sources for url in fetched.get(id(one), []))
                continue
            if kind == "write" and fetched[id(command)]:
                saved[_normal(target)] = fetched[id(command)][0]
            if kind == "execute" and (url := saved.get(_normal(target))):
                yield "execute_download", url, start
            yield kind, target, start
    if not whole or any(command.unread for command in commands):
        yield *_UNREAD, 0


def _normal(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


def _picks_plain_variables(command: Command) -> bool:
    """Whether a grep of the environment selects only harmless variables, as `env | grep PATH` does."""
    program, *words = unwrapped(command.words) or [""]
    if program not in ("grep", "egrep", "rg") or command.piped[-1].words not in (["env"], ["printenv"], ["set"]):
        return False
    arguments = split(words)
    names = re.split(r"\\?\|", "|".join(arguments.operands))
    return not arguments.has("-v --invert-match") and all(map(_PLAIN_VARIABLE.fullmatch, names))


def _as_recursive(effects: Found) -> Found:
    """Add `destroy` to each `delete`, as deleting the results of `find` is a recursive delete."""
    for kind, target in effects:
        yield kind, target
        if kind == "delete":
            yield "destroy", target


def _inside(folder: str, path: str) -> str:
    return path if not folder or _ROOTED.match(path) else joined(folder, path)


def _command(command: Command, words: list[str], depth: int) -> Found:
    for index, path in enumerate(command.inputs + command.outputs):
        if path.startswith(("/dev/tcp/", "/dev/udp/")):
            yield from connection_effects([path.split("/")[3]])
        elif index >= len(command.inputs):
            yield from written(path)
        elif not path.startswith(("/dev/", "<(")):
            yield "read", path
    if not words:
        return
    program, arguments = words[0], words[1:]
    yield "run", " ".join(command.spelled or words)
    yield from file_effects(program, arguments)
    on_project = list(project_effects(program, arguments, _input_of(command), command.environment))
    # Fetching a secret from a service uploads nothing, so it gets no network effect.
    if all(kind != "credentials" for kind, _ in on_project):
        yield from network_effects(program, arguments)
    yield from on_project
    for one in code_run_by(program, arguments, command, _input_of(command)):
        yield from _nested(one, depth) if isinstance(one, Code) else [one]
    if program in remote.PROGRAMS:
        # A launcher of tests is already one test run.
        counted = {kind for kind, _ in on_project} & {"test"}
        yield from (one for one in _remote(program, arguments, command, depth) if one[0] not in counted)
    if program == "find":
        yield from _find(arguments, depth)


def _nested(code: Code, depth: int) -> Found:
    return ((kind, target) for kind, target, _ in _line(code.line, code.dialect, depth + 1))


def _remote(program: str, words: list[str], command: Command, depth: int) -> Found:
    if not (inner := remote.remote_command(program, words)):
        return
    # The command gets this one's input. With no command, that input is run by a shell.
    given = _input_of(command)
    line = f"{inner.line} <<< {shlex.quote(given)}" if inner.line and given else inner.line or given
    found = list(islice(_nested(Code(line, "bash"), depth), _MAX_EFFECTS))
    for kind, target in found:
        if kind in _REMOTE_EFFECTS and not (inner.disposable and ("delete", target) in found):
            yield kind, target


def _input_of(command: Command) -> str:
    """The command's standard input, if the line contains it literally."""
    source = command.piped[-1] if command.piped else command
    if source is not command and source.words[:1] in (["echo"], ["printf"]):
        return " ".join(split(source.words[1:], stop_at_operand=True).operands)
    return command.stdin or source.stdin or ""


def _listed_by(command: Command) -> list[str]:
    """The names that a command hands to xargs, as far as its arguments show."""
    program, *words = unwrapped(command.words) or [""]
    if program == "git" and words[:1] == ["ls-files"]:
        return split(words[1:], "-x --exclude").operands or [FROM_INPUT]
    named = _found_paths(words) if program == "find" else split(words).operands if program in ("ls", "echo") else []
    return named or [FROM_INPUT]


def _found_paths(words: list[str]) -> list[str]:
    roots = list(takewhile(lambda word: word[:1] not in "-(!", words)) or ["."]
    names = [words[index + 1] for index, word in enumerate(words[:-1]) if word in ("-name", "-iname")]
    return [f"{root}/{name}" for root in roots[:20] for name in names[:20]] or roots


def _only_empty(words: list[str]) -> bool:
    return (
        "-empty" in words
        and {"-o", "-or", "!", "-not"}.isdisjoint(words)
        and "-delete" in words[words.index("-empty") :]
    )


def _find(words: list[str], depth: int) -> Found:
    paths = _found_paths(words)
    if "-delete" in words and not _only_empty(words):
        yield from ((kind, path) for path in paths for kind in ("delete", "destroy"))
    start = next((index for index, word in enumerate(words, 1) if word in ("-exec", "-execdir")), 0)
    if start and depth < _NESTED_SHELLS:
        inner = list(takewhile(lambda word: word not in (";", "+"), words[start:]))
        filled = list(islice((path for word in inner for path in (paths if word == "{}" else [word])), _MAX_WORDS))
        yield from _as_recursive(_command(Command(), unwrapped(filled), depth + 1))
