"""A bash command line as the simple commands that it runs, read with a real shell grammar."""

import re
from dataclasses import dataclass, field

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from viewer.limits import SHELL_CHARS
from viewer.shell.parse_budget import within_budget

_BASH = Language(tree_sitter_bash.language())
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_QUOTED_ESCAPE = re.compile(r'\\([$`"\\])')
_SUBSHELLS = ("subshell", "command_substitution", "process_substitution")
_SEQUENCES = ("program", "subshell", "compound_statement", "do_group")
# The exit status of a command inside one of these is not known to be the line's.
_OPAQUE = ("if_statement", "while_statement", "negated_command", "command_substitution")
_MASKING = {"pipeline", "list", *_SEQUENCES, *_OPAQUE}
_STOPS_AT_ERROR = re.compile(r"\bset -[a-z]*e")
# A line of plain words needs no grammar.
_BARE = re.compile(r"[\w./][\w./-]*+( [\w./:,+@-][\w./:,+@=-]*+)*+", re.ASCII)
_KEYWORDS = {
    *("if", "then", "elif", "else", "fi", "for", "select", "while", "until", "do", "done", "case", "esac", "in"),
    *("function", "export", "declare", "typeset", "readonly", "local", "unset", "unsetenv"),
}
_MAX_DEPTH = 100
_MAX_VALUE_CHARS = 4096


@dataclass
class Command:
    words: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    # A here-document or here-string.
    stdin: str | None = None
    # The commands whose output reaches this one, by a pipe or as a substitution in its words.
    piped: list["Command"] = field(default_factory=list)
    substituted: list["Command"] = field(default_factory=list)
    # The subshells that it runs in, outermost first.
    scope: tuple[int, ...] = ()
    # The line can succeed although this command fails.
    masked: bool = False
    # The variables that are set for this command alone, as `NAME=value`.
    environment: list[str] = field(default_factory=list)
    # Its words as they were written, if `words` holds the POSIX equivalent of a Windows command.
    spelled: list[str] = field(default_factory=list)
    # The byte of the line at which it starts, or the command that it is substituted into.
    start: int = 0
    # It stands for code that is nested too deeply to be read.
    unread: bool = False


def parseable_prefix(line: str) -> str:
    """As much of the line as can be parsed in reasonable time."""
    return within_budget(_BASH, line[:SHELL_CHARS])


def commands_in(line: str) -> list[Command]:
    """In the order in which they run. Where the line is not valid, the parts that the grammar recovers."""
    if _BARE.fullmatch(line) and (words := line.split())[0] not in _KEYWORDS:
        return [Command(words)]
    walk = _Walk(line)
    walk.visit(Parser(_BASH).parse(line.encode()).root_node, 0)
    return walk.commands


class _Walk:
    def __init__(self, line: str) -> None:
        self.commands: list[Command] = []
        self._variables: dict[str, list[str]] = {}
        self._pipefail, self._stops_at_error = "pipefail" in line, bool(_STOPS_AT_ERROR.search(line))
        self._masked_until = 0
        self._expansion_left = SHELL_CHARS

    def visit(self, node: Node, depth: int) -> None:
        if depth >= _MAX_DEPTH:
            self.commands.append(Command(unread=True))
            return
        # A long `a && b && …` nests to the left, so it is unrolled here and not by recursion.
        pending = [node]
        while pending:
            node = pending.pop()
            if (type := node.type) in _MASKING:
                self._mask(node)
            match type:
                case kind if kind in _SUBSHELLS:
                    for child in node.named_children:
                        for command in self._within(child, depth + 1):
                            command.scope = (node.start_byte, *command.scope)
                case "command":
                    self._command(node, depth + 1)
                case "pipeline":
                    self._pipeline(node.named_children, [], depth + 1)
                case "redirected_statement":
                    self._redirected(node, depth + 1)
                case "file_redirect":
                    self.commands.append(Command(start=node.start_byte))
                    self._redirect(node, self.commands[-1], depth + 1)
                case "variable_assignment" | "for_statement":
                    self._bind(node)
                    pending += reversed(node.named_children)
                case _:
                    pending += reversed(node.named_children)

    def _mask(self, node: Node) -> None:
        """Only the last part of a pipe, a sequence or an `a || b` gives it its exit status."""
        if node.type in _OPAQUE or (node.type in _SEQUENCES and node.child_count and node.children[-1].type == "&"):
            self._masked_until = max(self._masked_until, node.end_byte)
        if (
            (node.type == "pipeline" and not self._pipefail)
            or (node.type in _SEQUENCES and not self._stops_at_error)
            or (node.type == "list" and any(child.type == "||" for child in node.children))
        ):
            parts = [child.end_byte for child in node.named_children if child.type != "comment"]
            self._masked_until = max([self._masked_until, *parts[:-1]])

    def _within(self, node: Node, depth: int) -> list[Command]:
        before = len(self.commands)
        self.visit(node, depth)
        return self.commands[before:]

    def _command(self, node: Node, depth: int) -> None:
        command = Command(masked=node.start_byte < self._masked_until, start=node.start_byte)
        first = len(self.commands)
        for child in node.named_children:
            if (type := child.type) == "word":
                command.words.append(_unescaped(_source(child)))
            elif type.endswith("_redirect"):
                self._redirect(child, command, depth)
            elif type == "variable_assignment":
                command.environment.append(_source(child))
                self.visit(child, depth)
            elif (source := _source(child)).isalnum():
                command.words.append(source)
            else:
                command.substituted += self._within(child, depth) if child.named_child_count else []
                command.words += self._words(child)
        for inner in self.commands[first:]:
            inner.start = command.start
        self.commands.append(command)

    def _pipeline(self, stages: list[Node], upstream: list[Command], depth: int) -> None:
        for stage in stages:
            commands = self._within(stage, depth)
            for command in commands:
                command.piped = command.piped + upstream
            upstream = (upstream + commands)[-_MAX_DEPTH:]

    def _redirected(self, node: Node, depth: int) -> None:
        body = node.child_by_field_name("body")
        commands = self._within(body, depth) if body else []
        if not commands:
            commands = [Command(start=node.start_byte)]
            self.commands += commands
        for child in node.named_children:
            if child.type.endswith("_redirect"):
                self._redirect(child, commands[-1], depth)

    def _redirect(self, node: Node, command: Command, depth: int) -> None:
        if node.type == "heredoc_redirect":
            self._heredoc(node, command, depth)
            return
        targets = [child for child in node.named_children if child.type != "file_descriptor"]
        for target in targets:
            command.substituted += self._within(target, depth)
        words = [self._text(target) for target in targets]
        operator = next((child.type for child in node.children if not child.is_named), "")
        if node.type == "herestring_redirect":
            command.stdin = " ".join(words)
        elif words and not (operator.endswith("&") and (words[0].isdigit() or words[0] == "-")):
            (command.inputs if operator.startswith("<") else command.outputs).append(words[0])
            # The grammar makes any later arguments children of the redirection.
            command.words += words[1:]

    def _heredoc(self, node: Node, command: Command, depth: int) -> None:
        """The rest of the line on which a here-document opens is a child of the redirection."""
        for child in node.named_children:
            if child.type == "heredoc_body":
                command.stdin = _source(child)
                command.substituted += self._within(child, depth)
            elif child.type.endswith("_redirect"):
                self._redirect(child, command, depth)
            elif child.type == "pipeline":
                self._pipeline(child.named_children, [*command.piped, command], depth)
            else:
                self.visit(child, depth)

    def _bind(self, node: Node) -> None:
        name = node.child_by_field_name("name") or node.child_by_field_name("variable")
        if name:
            values = node.children_by_field_name("value")[:_MAX_DEPTH]
            self._variables[_source(name)] = [self._text(value)[:_MAX_VALUE_CHARS] for value in values]

    def _words(self, node: Node) -> list[str]:
        """The words of an argument. A loop variable expands to all of its values."""
        name = _source(node).strip('"')
        return (name.startswith("$") and self._values(name)) or [self._text(node)]

    def _values(self, expansion: str) -> list[str]:
        """A variable's values. After a budget all count as unknown, or a short line could expand to gigabytes."""
        values = self._variables.get(expansion.strip("${}"), []) if self._expansion_left > 0 else []
        self._expansion_left -= len(values) + sum(map(len, values))
        return values

    def _text(self, node: Node) -> str:
        source = _source(node)
        match node.type:
            case "word":
                return _unescaped(source)
            case "raw_string" | "ansi_c_string":
                return source.removeprefix("$")[1:-1]
            case "simple_expansion" | "expansion":
                return (self._values(source) or [source])[0]
            case "command_name" | "concatenation":
                return "".join(self._text(child) for child in node.children)
            case "string":
                inside = source[1:-1]
                for child in node.named_children[:_MAX_DEPTH]:
                    if child.type in ("simple_expansion", "expansion"):
                        inside = inside.replace(_source(child), self._text(child), 1)
                return _QUOTED_ESCAPE.sub(r"\1", inside) if "\\" in inside else inside
        return source


def _unescaped(word: str) -> str:
    return _ESCAPE.sub(r"\1", word) if "\\" in word else word


def _source(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
