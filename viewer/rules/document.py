"""YAML values that remember their file and line, so that every error and warning can name them."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NoReturn, TypeVar

import yaml

from viewer.errors import InputError
from viewer.limits import RULE_FILE_BYTES
from viewer.rules.suggestions import suggestion

MAX_VALUES = 100_000
MAX_DEPTH = 40
# A long string counts as several values towards MAX_VALUES. Otherwise aliases could multiply it without limit.
_CHARS_PER_VALUE = 100
_MAX_NUMBER_CHARS = 200

Word = TypeVar("Word", bound=str)


class RuleError(InputError):
    pass


@dataclass(frozen=True)
class Item:
    value: "dict[str, Item] | list[Item] | str | float | bool | None"
    file: str
    line: int

    def note(self, message: str) -> str:
        return f"{self.file}, line {self.line}: {message}"

    def fail(self, message: str) -> NoReturn:
        raise RuleError(self.note(message))

    def mapping(self, what: str, keys: Collection[str] | None = None) -> "dict[str, Item]":
        if self.value is None:
            return {}
        if not isinstance(self.value, dict):
            self.fail(f"{what} must be a mapping of keys to values")
        for key, item in self.value.items():
            if keys is not None and key not in keys:
                item.fail(f"unknown key {key!r} in {what}{suggestion(key, keys)}")
        return self.value

    def sequence(self, what: str) -> "list[Item]":
        if self.value is not None and not isinstance(self.value, list):
            self.fail(f"{what} must be a list")
        return self.value or []

    def each(self) -> "list[Item]":
        """The items of a list. Any other value is treated as a list of one."""
        return self.value if isinstance(self.value, list) else [self]

    def text(self, what: str) -> str:
        if self.value is None or isinstance(self.value, dict | list):
            self.fail(f"{what} must be text")
        return str(self.value)

    def number(self, what: str) -> float:
        try:
            number = float(self.text(what))
        except (ValueError, OverflowError, RuleError):
            self.fail(f"{what} must be a number, not {self}")
        if not number >= 0:
            self.fail(f"{what} must be 0 or more")
        return number

    def flag(self, what: str) -> bool:
        if not isinstance(self.value, bool):
            self.fail(f"{what} must be true or false")
        return self.value

    def choice(self, what: str, choices: Collection[Word]) -> Word:
        word = self.text(what).strip().lower()
        chosen = next((choice for choice in choices if choice == word), None)
        return chosen or self.fail(f"unknown {what} {word!r}{suggestion(word, choices)}")

    def __str__(self) -> str:
        if isinstance(self.value, dict):
            return "{" + ", ".join(f"{key}: {item}" for key, item in self.value.items()) + "}"
        return f"[{', '.join(map(str, self.value))}]" if isinstance(self.value, list) else str(self.value)


def parse(data: bytes, file: str) -> Item:
    if len(data) > RULE_FILE_BYTES:
        raise RuleError(f"{file}: larger than the limit of {RULE_FILE_BYTES // 1024} KB for a rule file")
    try:
        loader = _Loader(data)
        node = loader.get_single_node()
        if node is None:
            raise RuleError(f"{file}, line 1: the file is empty; a file with no rules says `rules: []`")
        return _Converter(loader, file).item(node, node.start_mark.line + 1, 0)
    except yaml.MarkedYAMLError as error:
        line, cause = _cause_of(error, loader.quotes)
        raise RuleError(f"{file}, line {line + 1}: not valid YAML: {cause}") from None
    except yaml.reader.ReaderError as error:
        line = data[: error.position].count(b"\n") + 1
        raise RuleError(f"{file}, line {line}: not UTF-8 text ({error.reason})") from None
    except RecursionError:
        raise RuleError(f"{file}: nested more than {MAX_DEPTH} levels deep") from None


def _cause_of(error: yaml.MarkedYAMLError, quotes: dict[int, int | None]) -> tuple[int, str]:
    """The line to look at, and what is wrong. YAML notices an unclosed quote or bracket only many lines later."""
    line = error.problem_mark.line if error.problem_mark else 0
    for opened, closed in quotes.items():
        if opened < line and closed in (None, line):
            return opened, f"a quote opens here and is still open on line {line + 1}; is its closing quote missing?"
    if error.context_mark and error.context_mark.line < line and "a flow" in (error.context or ""):
        return error.context_mark.line, f"a bracket opens here and is still open on line {line + 1} ({error.problem})"
    return line, str(error.problem)


class _Loader(yaml.SafeLoader):
    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        # For each line, where the last quote that opened on it closed. None if it has not.
        self.quotes: dict[int, int | None] = {}

    def fetch_flow_scalar(self, style: str) -> None:
        opened = self.line
        self.quotes[opened] = None
        super().fetch_flow_scalar(style)
        self.quotes[opened] = self.line

    def fetch_more_tokens(self) -> None:
        try:
            super().fetch_more_tokens()
        except (ValueError, OverflowError):
            raise yaml.MarkedYAMLError(
                problem="a number or escape is too large", problem_mark=self.get_mark()
            ) from None
        # Stop deep nesting early, because the scanner's time per token grows with the depth.
        if self.flow_level > MAX_DEPTH + 1:
            raise RecursionError


class _Converter:
    """Converts YAML nodes to items. It expands aliases itself, so that it can limit the size of the result."""

    def __init__(self, loader: yaml.SafeLoader, file: str) -> None:
        self._loader, self._file, self._left = loader, file, MAX_VALUES

    def item(self, node: yaml.Node, line: int, depth: int) -> Item:
        here = Item(None, self._file, line)
        self._spend(1, here)
        if depth > MAX_DEPTH:
            here.fail(f"nested more than {MAX_DEPTH} levels deep, or an alias contains itself")
        if isinstance(node, yaml.MappingNode):
            return Item(self._entries(node, depth), self._file, line)
        if isinstance(node, yaml.SequenceNode):
            return Item([self.item(one, one.start_mark.line + 1, depth + 1) for one in node.value], self._file, line)
        if not node.tag.startswith("tag:yaml.org,2002:"):
            here.fail(f"YAML reads {node.tag} as a tag; put the value in quotes")
        if node.tag.rpartition(":")[2] not in ("int", "float", "bool", "null"):
            return Item(self._text(node, here), self._file, line)
        if len(node.value) > _MAX_NUMBER_CHARS:
            here.fail("the number is too long; put it in quotes if it is text")
        try:
            return Item(self._loader.construct_object(node), self._file, line)
        except (ValueError, LookupError):
            here.fail("not a valid number or flag")

    def _spend(self, values: int, here: Item) -> None:
        self._left -= values
        if self._left < 0:
            here.fail(f"the file expands to more than {MAX_VALUES:,} values; check its aliases")

    def _text(self, node: yaml.Node, here: Item) -> str:
        self._spend(len(node.value) // _CHARS_PER_VALUE, here)
        try:
            # Join surrogate pairs. JSON is valid YAML, and writes a character above U+FFFF as two escapes.
            return str(node.value).encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeError:
            here.fail("an escape stands for half a character")

    def _entries(self, node: yaml.MappingNode, depth: int) -> dict[str, Item]:
        merged: dict[str, Item] = {}
        own: dict[str, Item] = {}
        for key, value in node.value:
            item = self.item(value, key.start_mark.line + 1, depth + 1)
            if not isinstance(key, yaml.ScalarNode):
                item.fail("a key must be text")
            if key.tag.endswith(":merge"):
                for base in reversed(item.each()):
                    merged |= base.mapping("what `<<` merges")
            elif (name := self._text(key, item)) in own:
                item.fail(f"{name!r} is given twice; it is also on line {own[name].line}")
            else:
                own[name] = item
        return merged | own
