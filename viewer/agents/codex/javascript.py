"""The tool calls in a script, found by static analysis. Nothing is run: only literals, constants and loops over them
are evaluated, and any other value stays as `${source}`."""

import re
from typing import Any, NamedTuple

import tree_sitter_javascript
from tree_sitter import Language, Node, Parser

from viewer.shell.parse_budget import within_budget

_JAVASCRIPT = Language(tree_sitter_javascript.language())
_ESCAPE = re.compile(r"\\(u\{[0-9a-fA-F]{1,5}\}|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.)", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}
_CONSTANTS = {"true": True, "false": False, "null": None}
_LOOPS = ("map", "forEach", "flatMap")
_COMBINATORS = ("all", "allSettled", "any", "race")
_FUNCTIONS = ("arrow_function", "function_expression", "function_declaration")
_BRANCHES = ("if_statement", "ternary_expression", "switch_case", "catch_clause", "function_declaration")
MOST_CALLS = 200
# Work allowed for one script, counted in nodes and in kilobytes of the values that it builds.
_MAX_STEPS = 50_000
_DEEPEST = 60

Scope = dict[str, Any]


class ScriptCall(NamedTuple):
    tool: str
    argument: Any
    # The call is in a branch or a function, so the script may end without reaching it.
    conditional: bool
    # The same number for calls that run side by side, as in one `Promise.all`.
    group: int | None = None


def calls_in(source: str) -> tuple[list[ScriptCall], bool]:
    """The calls, and whether the script was too long or too deep to be read to its end."""
    reader, part = _Reader(), within_budget(_JAVASCRIPT, source)
    reader.visit(Parser(_JAVASCRIPT).parse(part.encode()).root_node, {}, 0)
    return reader.calls[:MOST_CALLS], reader.gave_up or part != source or len(reader.calls) > MOST_CALLS


class _Reader:
    def __init__(self) -> None:
        self.calls: list[ScriptCall] = []
        self.gave_up, self._steps = False, 0
        # The positions of the calls that the script has started and not yet waited for.
        self._started: list[int] = []

    def visit(self, node: Node, scope: Scope, depth: int) -> None:
        if not self._has_budget(depth):
            return
        field = node.child_by_field_name
        if node.type == "for_in_statement" and self._loop(field("right"), field("left"), field("body"), scope, depth):
            return
        method = field("function") if node.type == "call_expression" else None
        if method and method.type == "member_expression":
            owner, name = method.child_by_field_name("object"), _source(method.child_by_field_name("property"))
            first = next(iter(_parts(field("arguments"))), None)
            if first and name in _LOOPS and first.type in ("arrow_function", "function_expression"):
                parameters = [first.child_by_field_name("parameter"), *_parts(first.child_by_field_name("parameters"))]
                pattern = next(filter(None, parameters), None)
                if self._loop(owner, pattern, first.child_by_field_name("body"), scope, depth):
                    return
            elif _source(owner) == "tools":
                self._started += [] if _is_awaited_in_turn(node) else [len(self.calls)]
                self.calls.append(
                    ScriptCall(name, self._value(first, scope, depth) if first else {}, _is_conditional(node))
                )
        for child in node.named_children:
            if child.named_child_count and child.type != "string":
                self.visit(child, scope, depth + 1)
        if method and _source(method).removeprefix("Promise.") in _COMBINATORS:
            for position in self._started:
                self.calls[position] = self.calls[position]._replace(group=self._started[0])
            self._started = []
        if node.type == "variable_declarator":
            _bind(field("name"), self._value(field("value"), scope, depth), scope)

    def _has_budget(self, depth: int) -> bool:
        self._steps += 1
        may = depth < _DEEPEST and self._steps < _MAX_STEPS
        self.gave_up |= not may
        return may

    def _loop(self, items: Node | None, pattern: Node | None, body: Node | None, scope: Scope, depth: int) -> bool:
        values = self._value(items, scope, depth)
        if not (items and body and values and isinstance(values, list)):
            return False
        self.visit(items, scope, depth + 1)
        self.gave_up |= len(values) > MOST_CALLS
        for value in values[:MOST_CALLS]:
            inner = dict(scope)
            _bind(pattern, value, inner)
            self.visit(body, inner, depth + 1)
        return True

    def _value(self, node: Node | None, scope: Scope, depth: int) -> Any:
        if node is None or not self._has_budget(depth):
            return "${…}"
        source, parts = _source(node), _parts(node)

        def value(child: Node | None) -> Any:
            return self._value(child, scope, depth + 1)

        match node.type:
            case "string":
                return _unescaped(source[1:-1])
            case "template_string":
                return "".join(
                    str(value(_parts(part)[0])) if _parts(part) else _unescaped(_source(part)) for part in parts
                )
            case "number" if source.isascii() and source.isdigit() and len(source) < 16:
                return int(source)
            case "true" | "false" | "null":
                return _CONSTANTS[source]
            case "identifier" | "shorthand_property_identifier" if source in scope:
                self._steps += len(str(scope[source])) // 1000
                return scope[source]
            case "array":
                return [value(part) for part in parts]
            case "object":
                pairs = [(part.child_by_field_name("key"), part.child_by_field_name("value")) for part in parts]
                return {
                    _source(key or part).strip("\"'"): value(item or part)
                    for part, (key, item) in zip(parts, pairs, strict=True)
                }
            case "binary_expression" if _source(node.child_by_field_name("operator")) == "+":
                return "".join(str(value(part)) for part in parts)
            case "member_expression" if isinstance(owner := value(parts[0]), dict) and _source(parts[-1]) in owner:
                return owner[_source(parts[-1])]
        return f"${{{source[:200]}}}"


def _is_conditional(node: Node) -> bool:
    while parent := node.parent:
        if parent.type in _BRANCHES and node != parent.child_by_field_name("condition"):
            return True
        node = parent
    return False


def _is_awaited_in_turn(node: Node) -> bool:
    """An `await` inside a function holds up only that function."""
    if not node.parent or node.parent.type != "await_expression":
        return False
    while parent := node.parent:
        if parent.type in _FUNCTIONS:
            return False
        node = parent
    return True


def _bind(pattern: Node | None, value: Any, scope: Scope) -> None:
    if pattern is None:
        return
    if pattern.type == "array_pattern" and isinstance(value, list):
        for part, item in zip(_parts(pattern), value, strict=False):
            _bind(part, item, scope)
    elif pattern.type == "object_pattern" and isinstance(value, dict):
        scope |= {name: value[name] for name in map(_source, _parts(pattern)) if name in value}
    elif len(str(value)) < 5_000_000 and _depth(value) < _DEEPEST:
        scope[_source(pattern)] = value


def _depth(value: Any) -> int:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return 1 + max(map(_depth, inner), default=0)


def _parts(node: Node | None) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"] if node else []


def _source(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def _unescaped(literal: str) -> str:
    def character(match: re.Match[str]) -> str:
        code = match[1]
        return chr(int(code[1:].strip("{}"), 16)) if len(code) > 1 else _ESCAPED.get(code, code)

    if "\\" not in literal:
        return literal
    # JavaScript spells a character beyond 16 bits as two escapes.
    return _ESCAPE.sub(character, literal).encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
