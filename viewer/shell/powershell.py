"""A PowerShell line as the simple commands that it runs, read with PowerShell's grammar."""

import re
from functools import cache
from itertools import takewhile

from tree_sitter import Language, Node, Parser

from viewer.limits import SHELL_CHARS
from viewer.shell import cmdlets
from viewer.shell.cmdlets import Values
from viewer.shell.parse import Command
from viewer.shell.parse_budget import within_budget

# Arguments of other programs that the grammar rejects: `--`, a last `-`, `@.env`, `stash@{0}`, `--a="b"` and
# `-Da.b=c`. It is given underscores in their place, and words are taken from the real text.
_REJECTED = re.compile(
    rb"""(?<= )(--%?(?=\s)|-(?= *[\r\n;|])|@(?=[-./])|-[\w.-]++=(?=["'])|-\w++\.[\w.-]++=)|(?<=\w)@\{\w*\}"""
)
_ESCAPE = re.compile(r'`(.)|"(")', re.DOTALL)
_LOOSE_TOKEN = re.compile(r"""'[^']*+'|"[^"]*+"|[,;|\n}]|[^\s,;|}]+""")
_ARGUMENT_LISTS = ("bareword_argument_list", "array_literal_expression", "argument_expression_list")
_GROUPS = ("parenthesized_expression", "array_expression", "sub_expression")
_JOINED = ("expandable_bareword", "concatenated_command_argument")
_CURRENT_ITEM = re.compile(r"\$(_|psitem)(\.(fullname|path|pspath))?", re.IGNORECASE)
_BLOCK_RUNNERS = ("&", ".", "invoke-command", "icm")
# Assigning to these fails, and the line goes on with their old value.
_READ_ONLY = ("$home", "$pshome", "$pid", "$host")
_MAX_DEPTH = 60
_MAX_VALUES = 100
_MAX_VALUE_CHARS = 4096


@cache
def _language() -> Language:
    # Imported here, as most logs hold no PowerShell.
    import tree_sitter_pwsh

    return Language(tree_sitter_pwsh.language())


def parseable_prefix(line: str) -> str:
    return within_budget(_language(), line[:SHELL_CHARS])


def commands_in(line: str) -> list[Command]:
    """In the order in which they run. Where the line is not valid, the parts that the grammar recovers."""
    walk = _Walk(f"{line}\n".encode())
    root = Parser(_language()).parse(_REJECTED.sub(lambda found: b"_" * len(found[0]), walk.source)).root_node
    walk.visit(root, 0)
    statements = [one for part in root.named_children if part.type == "statement_list" for one in part.named_children]
    last = max((one.start_byte for one in statements if one.type not in ("comment", "empty_statement")), default=0)
    for command in walk.commands:
        command.masked = command.start < last
    return walk.commands


def _innermost(node: Node) -> Node:
    """The grammar wraps a value in a node for each level of operator precedence."""
    while node.child_count == 1 and node.type not in ("command", "variable", "expandable_string_literal"):
        node = node.children[0]
    return node


def _loose_arguments(text: str) -> list[Values]:
    """Split the first command of a text that the grammar rejects."""
    arguments: list[Values] = []
    listing = False
    for token in takewhile(lambda token: token not in ";|\n}", _LOOSE_TOKEN.findall(text)):
        if token != "," and not (listing and arguments):
            arguments.append([])
        if not (listing := token == ","):
            arguments[-1].append(token.strip("'\""))
    return arguments


class _Walk:
    def __init__(self, source: bytes) -> None:
        self.source = source
        self.commands: list[Command] = []
        self._variables: dict[str, Values] = {}
        # The commands whose output a variable holds.
        self._origins: dict[str, list[Command]] = {}
        # The paths that the enclosing pipeline hands on, which `$_` stands for.
        self._items: Values = []
        self._expansion_left = SHELL_CHARS

    def visit(self, node: Node, depth: int) -> None:
        if depth >= _MAX_DEPTH:
            self.commands.append(Command(unread=True))
            return
        pending = [node]
        while pending:
            match (node := pending.pop()).type:
                case "pipeline_chain":
                    self._pipeline(node, depth + 1)
                case "assignment_expression":
                    self._bind(node.named_children[0], node.named_children[-1], depth + 1)
                case "foreach_statement" if len(node.named_children) > 2:
                    *_, variable, values, body = node.named_children
                    self._bind(variable, values, depth + 1)
                    pending.append(body)
                case "command":
                    self._command(node, [], depth + 1)
                case "invocation_expression":
                    self._method(node, depth + 1)
                case "ERROR":
                    self._recover(node, depth + 1)
                case _:
                    pending += reversed(node.named_children)

    def _within(self, node: Node, depth: int) -> list[Command]:
        before = len(self.commands)
        self.visit(node, depth)
        return self.commands[before:]

    def _pipeline(self, node: Node, depth: int) -> None:
        first, outer_items = len(self.commands), self._items
        upstream: list[Command] = []
        stages: list[Command] = []
        for stage in node.named_children:
            before = len(self.commands)
            if stage.type == "command":
                self._command(stage, self._items if stages else [], depth)
            elif stage.type.startswith("redirection"):
                self._redirect(stage, stages[-1] if stages else Command(), depth)
            elif not self._within(stage, depth) and stage.next_named_sibling:
                # A value at the start of a pipeline is written to it.
                self.commands.append(Command(["echo", *self._values(stage, depth)]))
                upstream += self._origins.get(self._name(stage), [])
            for command in (commands := self.commands[before:]):
                command.piped = command.piped + upstream
            upstream, stages = (upstream + commands)[-_MAX_VALUES:], (stages + commands[-1:])[:_MAX_VALUES]
            if stages and stage.next_named_sibling:
                self._items = cmdlets.listed([(command.spelled, command.words) for command in stages])
        self._items = outer_items
        for command in self.commands[first:]:
            command.start = node.start_byte

    def _command(self, node: Node, piped: Values, depth: int) -> None:
        command, arguments, attached = Command(start=node.start_byte), list[Values](), False
        elements = [
            one for child in node.children for one in (child.children if child.type == "command_elements" else [child])
        ]
        for element in elements:
            text = self._source(element)
            if element.type == "redirection":
                self._redirect(element, command, depth)
            elif element.type == "command_argument_sep":
                attached = text == ":"
            elif text.startswith(">"):
                command.outputs += [] if text.lower().endswith("$null") else [text.lstrip(">")]
            else:
                command.substituted += self._within(element, depth) + self._origins.get(self._name(element), [])
                found = self._arguments(element, depth)
                if attached and arguments:
                    found[0] = [f"{''.join(arguments.pop())}:{''.join(found[0][:1])}", *found[0][1:]]
                arguments += found
        command.spelled = [value for values in arguments for value in values]
        command.words = self._equivalent([values for values in arguments if values], piped)
        self.commands.append(command)

    @staticmethod
    def _equivalent(arguments: list[Values], piped: Values) -> list[str]:
        name = arguments[0][0] if arguments else ""
        if name.lower() in _BLOCK_RUNNERS and any("scriptblock]::create" in one[0].lower() for one in arguments):
            return ["iex", "(script block)"]
        if name == "&" and arguments[1:]:
            return cmdlets.equivalent(arguments[1][0], arguments[2:], piped)
        return cmdlets.equivalent(name, arguments[1:], piped) if name else []

    def _arguments(self, node: Node, depth: int) -> list[Values]:
        """A quoted string ends the argument that it begins. That is why `cmd /c "rd /s \\"x\\""` deletes `\\`."""
        if (node := _innermost(node)).type in _JOINED and self._source(node)[0] in "'\"":
            first, *rest = node.children
            return [self._values(first, depth), [self._joined(rest, depth)]]
        return [self._values(node, depth)]

    def _method(self, node: Node, depth: int) -> None:
        parts = node.named_children
        inner = [command for part in parts for command in self._within(part, depth)]
        if len(parts) == 3:
            given = [one for listed in parts[2].named_children for one in listed.named_children]
            owner, method = self._source(parts[0]).strip("[]"), self._source(parts[1])
            values = [self._values(one, depth) for one in given]
            if method.lower() == "delete" and not self._source(parts[0]).startswith("[") and inner:
                # `(Get-Item x).Delete($true)` is `[IO.Directory]::Delete(x, $true)`.
                owner, values = "directory", [self._values(parts[0], depth), *values]
            if words := cmdlets.method_equivalent(owner, method, values):
                self.commands.append(Command(words, spelled=[self._source(node)], substituted=inner))

    def _recover(self, node: Node, depth: int) -> None:
        """The grammar leaves the words of a command that it could not finish loose in the error."""
        children = node.named_children
        ends = iter([*(child.start_byte for child in children if child.type == "command_name"), node.end_byte][1:])
        for child in children:
            self.visit(child, depth)
            if child.type == "command_name":
                rest = self.source[child.start_byte : next(ends)]
                arguments = _loose_arguments(rest.decode(errors="replace"))
                words, equivalent = [value for values in arguments for value in values], self._equivalent(arguments, [])
                self.commands.append(Command(equivalent, spelled=words, start=child.start_byte))

    def _redirect(self, node: Node, command: Command, depth: int) -> None:
        if node.type == "redirections":
            for child in node.named_children:
                self._redirect(child, command, depth)
        for name in (child for child in node.named_children if child.type == "redirected_file_name"):
            paths = self._values(name.children[-1], depth)
            command.outputs += [path for path in paths if path.lower() not in ("$null", "nul")]

    def _bind(self, variable: Node, value: Node, depth: int) -> None:
        name, commands = self._name(variable), self._within(value, depth)
        if name in _READ_ONLY:
            return
        self._variables[name] = [one[:_MAX_VALUE_CHARS] for one in self._values(value, depth, name)[:_MAX_VALUES]]
        self._origins[name] = commands[-_MAX_VALUES:]

    def _values(self, node: Node, depth: int, otherwise: str = "") -> Values:
        """What an expression stands for, as far as the line shows. If that is not known: its own text."""
        node = _innermost(node)
        source, children, depth = self._source(node), node.named_children, depth + 1
        match node.type if depth < _MAX_DEPTH else "":
            case "variable" | "member_access":
                return self._variable(node, depth) or [otherwise or source]
            case "verbatim_string_characters":
                return [source[1:-1].replace("''", "'")]
            case "verbatim_here_string_characters" | "expandable_here_string_literal":
                return [source[2:-2].strip("\r\n")]
            case "expandable_string_literal":
                return [self._interpolated(node, depth)]
            case kind if kind in _JOINED:
                return [self._joined(node.children, depth)]
            case kind if kind in _ARGUMENT_LISTS:
                return [value for child in children for value in self._values(child, depth)]
            case kind if kind in _GROUPS and len(children) == 1:
                return self._values(children[0], depth, otherwise or source)
            case "command" | "pipeline_chain":
                return self._paths_from(node, depth) or [otherwise or source]
            case "generic_token":
                return _ESCAPE.sub(r"\1\2", source).split(",") if "://" not in source else [source]
        return [otherwise or source]

    def _variable(self, node: Node, depth: int) -> Values:
        """After a budget all count as unknown, or a short line could expand to gigabytes."""
        source = self._source(node)
        if _CURRENT_ITEM.fullmatch(source):
            values = self._items
        elif node.type == "member_access":
            values = self._values(node.children[0], depth) if source.lower().endswith((".path", ".fullname")) else []
        else:
            values = self._variables.get(self._name(node), [])
        self._expansion_left -= len(values) + sum(map(len, values))
        return values if self._expansion_left > 0 else []

    def _paths_from(self, node: Node, depth: int) -> Values:
        """The paths that `Join-Path`, `Get-ChildItem` and the like give."""
        pipeline = []
        for stage in node.named_children[:_MAX_VALUES] if node.type == "pipeline_chain" else [node]:
            elements = stage.named_children[-1].named_children if stage.named_child_count > 1 else []
            arguments = [self._values(one, depth) for one in elements if one.type != "command_argument_sep"]
            name = self._source(stage.named_children[0]) if stage.type == "command" else ""
            spelled = [name, *(value for values in arguments for value in values)]
            if name.lower() == "join-path":
                return ["\\".join(word.rstrip("\\/") for word in spelled[1:] if not word.startswith("-"))]
            pipeline.append((spelled, cmdlets.equivalent(name, arguments, [])))
        return cmdlets.listed(pipeline) if pipeline else []

    def _joined(self, nodes: list[Node], depth: int) -> str:
        return "".join(value for node in nodes for value in self._values(node, depth)[:1])

    def _interpolated(self, node: Node, depth: int) -> str:
        parts, at = list[str](), node.start_byte
        for child in node.named_children[:_MAX_VALUES]:
            parts += [_ESCAPE.sub(r"\1\2", self._between(at + (not parts), child.start_byte))]
            parts += self._values(child, depth)[:1]
            at = child.end_byte
        return "".join(parts) + _ESCAPE.sub(r"\1\2", self._between(at + (not parts), node.end_byte - 1))

    def _name(self, variable: Node) -> str:
        """A variable's name in one spelling: `${Path}` is `$path`."""
        return self._source(variable).strip().lower().replace("{", "").replace("}", "")

    def _source(self, node: Node) -> str:
        return self._between(node.start_byte, node.end_byte)

    def _between(self, start: int, end: int) -> str:
        return self.source[start:end].decode(errors="replace")
