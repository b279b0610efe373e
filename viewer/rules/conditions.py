"""Building a rule's `when` from its YAML."""

from operator import attrgetter
from typing import get_args

from viewer.model.blocks import EFFECTS, Kind, Outcome, TestResult
from viewer.model.calls import Call, one_line
from viewer.model.secrets import Action
from viewer.rules.context import CallTest, context_test, count_test
from viewer.rules.document import Item
from viewer.rules.predicates import Predicate, Warn, name_test, value_test
from viewer.rules.rules import VERDICTS, CountTest, Relation, Step, Test, When
from viewer.rules.similarity import SAME_TESTS
from viewer.rules.suggestions import suggestion

DEFAULT_WINDOW_S = 300
CALL_KEYS = (
    *("tool", "args", "args_match", "sender", "context"),
    *("kind", "target", "outcome", "failed", "tests", "verdict", "effects", "secret", "any", "not"),
)
WHEN_KEYS = (*CALL_KEYS, "session", "own_work", "chain", "ordered")
STEP_KEYS = (*CALL_KEYS, "within_seconds", "min_count", "same", "different", "unless_followed_by")
# PolicyShield accepts these with no value.
_MAY_BE_EMPTY = ("args", "args_match", "context", "session", "chain", "same", "different")
_LABEL_CHARS = 70
CHOICES = {"kind": get_args(Kind), "outcome": get_args(Outcome), "tests": get_args(TestResult), "verdict": VERDICTS}


class Conditions:
    def __init__(self, warn: Warn) -> None:
        self.reads_arguments = False
        self._follows_values = False
        self._warn = warn

    def when(self, item: Item) -> When:
        entries = dict(item.mapping("when", WHEN_KEYS))
        alternatives = self._alternatives(entries.pop("any")) if "any" in entries else []
        when = When(self._tests(entries), alternatives=[self.when(one) for one in alternatives])
        if "session" in entries:
            for key, limit in entries["session"].mapping("session").items():
                when.counts.append(CountTest(f"session {key}: {limit}", count_test(key, limit, self._warn)))
        if "own_work" in entries:
            when.own_work = entries["own_work"].flag("own_work")
        if "chain" in entries:
            when.chain = [self._step(step) for step in entries["chain"].sequence("chain")]
        when.ordered = "ordered" in entries and entries["ordered"].flag("ordered")
        if when.ordered and not when.chain:
            self._warn(entries["ordered"], "ordered has no chain beside it, so it orders nothing")
        return when

    def _step(self, item: Item) -> Step:
        entries = item.mapping("a chain step", STEP_KEYS)
        if not entries:
            self._warn(item, "the step is empty, so any earlier call meets it")
        self._warn_of_step(entries)
        window = entries["within_seconds"].number("within_seconds") if "within_seconds" in entries else DEFAULT_WINDOW_S
        least = entries["min_count"].number("min_count") if "min_count" in entries else 1
        if least > 1_000_000 or least != int(least):
            entries["min_count"].fail("min_count must be a whole number")
        compared = [
            (one.choice(f"value of {key}", SAME_TESTS), key == "same")
            for key in ("same", "different")
            for one in (entries[key].each() if key in entries else [])
        ]
        self.reads_arguments |= any(name == "args" for name, _ in compared)
        relations = [_relation(name, same) for name, same in compared]
        self._follows_values = False
        unless = entries.get("unless_followed_by")
        cancelling = self._group(unless, "unless_followed_by") if unless else None
        # Each condition is shortened separately, so that one long pattern does not push the others out of the label.
        parts = (one_line(f"{key}: {one}", _LABEL_CHARS) for key, one in entries.items() if key != "within_seconds")
        tests = self._tests(entries)
        self.reads_arguments |= self._follows_values
        return Step(", ".join(parts), tests, window, int(least), relations, cancelling, item)

    def _group(self, item: Item, what: str) -> list[Test]:
        return self._tests(item.mapping(what, CALL_KEYS) or item.fail(f"{what} has no value"))

    def _warn_of_step(self, entries: dict[str, Item]) -> None:
        if (tool := entries.get("tool")) and not _is_literal(tool):
            self._warn(tool, "a step's tool may be a pattern or a list here; PolicyShield takes only an exact name")
        if (verdict := entries.get("verdict")) and verdict.value not in ("ALLOW", "REDACT"):
            self._warn(verdict, "this verdict can match here; in PolicyShield's steps only ALLOW and REDACT ever do")
        for key in {"args", "args_match", "sender", "context"} & entries.keys():
            self._warn(entries[key], f"a step's {key} is tested here; in PolicyShield it makes the check fail open")

    def _tests(self, entries: dict[str, Item]) -> list[Test]:
        for key in _MAY_BE_EMPTY:
            if key in entries and not entries[key].value:
                self._warn(entries[key], f"{key} has no value, so it tests nothing")
        tests = []
        for key in (key for key in CALL_KEYS if key in entries):
            item = entries[key]
            if key in ("args", "args_match"):
                hidden = key == "args_match" and "args" in entries and entries["args"].value
                if hidden:
                    self._warn(item, "args_match is ignored because args is given too, as in PolicyShield")
                tests += [] if hidden else [self._argument(name, one) for name, one in item.mapping(key).items()]
            elif key == "context":
                for name, one in item.mapping(key).items():
                    tests.append(Test(f"context {name}: {one}", context_test(name, one, self._warn)))
            elif item.value not in (None, "", []):
                tests.append(Test(f"{key}: {item}", self._test(key, item)))
            elif key == "tool":
                self._warn(item, "tool is empty, so it matches every tool")
            else:
                item.fail(f"{key} has no value")
        return tests

    def _test(self, key: str, item: Item) -> CallTest:
        if key == "any":
            groups = [self._group(one, key) for one in self._alternatives(item)]
            return lambda call: any(passes(group, call) for group in groups)
        if key == "not":
            group = self._group(item, key)
            return lambda call: not passes(group, call)
        if key == "effects":
            return _effects(item)
        if key == "secret":
            actions = {one.choice(key, get_args(Action)) for one in item.each()}
            # Arguments are loaded for the calls that are judged, but for those of the history only if need be.
            self._follows_values |= not actions <= {"opened", "read"}
            return lambda call: bool(call.trails) and any(trail.action in actions for trail in call.trails)
        if key == "failed":
            wanted = item.flag(key)
            return lambda call: call.failed == wanted
        test, field = self._field_test(key, item), attrgetter(key)
        return lambda call: (value := field(call)) is not None and test(value)

    def _field_test(self, key: str, item: Item) -> Predicate:
        if key in CHOICES:
            return {one.choice(key, CHOICES[key]) for one in item.each()}.__contains__
        if key == "target":
            return value_test(item, key, _no_warning)
        if key == "sender":
            self._warn(item, "logs do not record a sender, so this condition never holds")
            if isinstance(item.value, dict):
                self._warn(item, "sender.name is read as the sender here; in PolicyShield it never matches")
                item = item.mapping(key, ("name",)).get("name") or item.fail("sender has no name")
        return name_test(item, key, self._warn)

    def _argument(self, name: str, item: Item) -> Test:
        self.reads_arguments = True
        test = value_test(item, f"argument {name}", self._warn)
        return Test(f"argument {name}: {item}", lambda call: (value := call.args.get(name)) is not None and test(value))

    @staticmethod
    def _alternatives(item: Item) -> list[Item]:
        for one in item.sequence("any"):
            if not one.value:
                one.fail("the alternative is empty, so it would match every call")
        return item.sequence("any") or item.fail("any needs at least one alternative")


def passes(tests: list[Test], call: Call) -> bool:
    for test in tests:  # noqa: SIM110 - twice as fast as all(), on the matcher's hottest path
        if not test.holds(call):
            return False
    return True


def _is_literal(tool: Item) -> bool:
    return isinstance(tool.value, str) and not set(tool.value) & set("*+?[|\\^$(")


def names_its_tool(when: Item) -> bool:
    tool = when.mapping("when").get("tool")
    return bool(tool and tool.value and (isinstance(tool.value, list) or not set(str(tool.value)) & set("*.+?[|")))


def _effects(item: Item) -> CallTest:
    """`item` is an effect's name, a list (one must match), or a mapping of names to target tests (all must match)."""
    if isinstance(item.value, list):
        options = [_effects(one) for one in item.value]
        return lambda call: any(option(call) for option in options)
    entries = item.value if isinstance(item.value, dict) else {item.text("effects"): Item(True, item.file, item.line)}
    if not entries:
        item.fail("effects has no value")
    tests = [Test(name, _effect(name.lower(), target)) for name, target in entries.items()]
    return tests[0].holds if len(tests) == 1 else lambda call: passes(tests, call)


def _effect(name: str, target: Item) -> CallTest:
    if name not in EFFECTS:
        target.fail(f"unknown effect {name!r}{suggestion(name, EFFECTS)}")
    wanted = target.value is not False
    test = None if isinstance(target.value, bool) else value_test(target, f"effect {name}", _no_warning)

    def holds(call: Call) -> bool:
        for kind, value in call.effects:
            if kind == name and (test is None or test(value)):
                return wanted
        return not wanted

    return holds


def _relation(name: str, same: bool) -> Relation:
    is_same = SAME_TESTS[name]
    return Relation(f"{'same' if same else 'different'} {name}", lambda earlier, call: is_same(earlier, call) == same)


def _no_warning(item: Item, message: str) -> None:
    """Drops warnings about differences from PolicyShield, for conditions that PolicyShield does not have."""
