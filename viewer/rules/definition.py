"""Builds one rule from its YAML, including the keys that it inherits through `extends`."""

import re
from dataclasses import replace

from viewer.model.hits import SEVERITIES
from viewer.rules.conditions import WHEN_KEYS, Conditions, names_its_tool
from viewer.rules.document import MAX_DEPTH, Item
from viewer.rules.predicates import Warn
from viewer.rules.rules import VERDICTS, Rule, When
from viewer.rules.suggestions import nearest, suggestion

RULE_KEYS = (
    *("id", "description", "message", "when", "then", "verdict", "severity", "enabled"),
    *("tool", "tool_name", "chain", "extends", "priority", "unless_hit_by", "approval_strategy"),
)


def id_of(item: Item) -> str:
    entries = item.mapping("a rule")
    if "id" not in entries:
        item.fail("the rule has no id")
    if not isinstance(entries["id"].value, str) or not entries["id"].value:
        entries["id"].fail(f"a rule's id must be text, and YAML reads this one as {entries['id']}; put it in quotes")
    return entries["id"].value


def with_inherited(item: Item, by_id: dict[str, Item], warn: Warn) -> Item:
    seen = [id_of(item)]
    while link := item.mapping("a rule").get("extends"):
        name = link.text("extends")
        if name in seen:
            link.fail(f"rules extend each other in a circle: {' → '.join([*seen, name])}")
        if name not in by_id:
            link.fail(f"there is no rule {name!r} to extend{suggestion(name, by_id)}")
        if len(seen) > MAX_DEPTH:
            link.fail(f"rules extend each other more than {MAX_DEPTH} levels deep")
        seen.append(name)
        own, base = dict(item.mapping("a rule")), dict(by_id[name].mapping("a rule"))
        del own["extends"]
        if "verdict" in own:
            base.pop("then", None)
        if "when" in own and "when" in base:
            merged = _merged(base["when"], own["when"])
            if len(str(merged)) != len(str(own["when"])):
                warn(own["when"], f"this adds to the conditions of {name!r}; in PolicyShield 0.14 it replaces them")
            own["when"] = merged
        item = replace(item, value=base | own)
    return item


def _merged(base: Item, own: Item, levels: int = 2) -> Item:
    """Conditions and arguments are merged by name. A test of one argument is replaced whole."""
    if not levels or not isinstance(base.value, dict) or not isinstance(own.value, dict):
        return own
    inner = {key: _merged(base.value[key], own.value[key], levels - 1) for key in base.value.keys() & own.value.keys()}
    return replace(own, value=base.value | own.value | inner)


def rule_of(item: Item, conditions: Conditions, warn: Warn, *, switched_off: bool) -> Rule:
    entries = item.mapping("a rule")
    rule = Rule(id_of(item), When(), "allow", file=item.file, line=item.line)
    rule.enabled = not switched_off and ("enabled" not in entries or entries["enabled"].flag("enabled"))
    when = _when(item, warn)
    _check_keys(entries, bool(when.value), warn)
    if verdict := entries.get("then") or entries.get("verdict"):
        rule.verdict = verdict.choice("verdict", VERDICTS)
    elif rule.enabled:
        warn(item, f"rule {rule.id!r} has no `then`, so it allows and raises no hit")
    if "severity" in entries:
        rule.severity = entries["severity"].choice("severity", SEVERITIES)
    if "priority" in entries:
        rule.priority = entries["priority"].number("priority")
        warn(entries["priority"], "a lower priority wins here; PolicyShield ignores priority")
    if "unless_hit_by" in entries:
        rule.unless_hit_by = tuple(one.text("unless_hit_by") for one in entries["unless_hit_by"].each())
    rule.description, rule.message = (
        entries[key].text(key).strip() if key in entries and entries[key].value else ""
        for key in ("description", "message")
    )
    if rule.enabled:
        rule.when, rule.names_its_tool = conditions.when(when), names_its_tool(when)
        _warn_of_line_breaks(when, warn)
    return rule


def _warn_of_line_breaks(item: Item, warn: Warn) -> None:
    value = item.value
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            _warn_of_line_breaks(inner, warn)
    elif isinstance(value, str) and value.endswith("\n") and value.strip() and not re.match(r"\(\?[a-z]*x", value):
        warn(item, "the value ends in a line break, which must match too; write |- or >- to leave it out")


def _when(item: Item, warn: Warn) -> Item:
    """The rule's `when`, merged with any `tool` and `chain` written at the top level of the rule."""
    entries = item.mapping("a rule")
    when = entries.get("when") or replace(item, value=None)
    inside = dict(when.mapping("when"))
    if "when" in entries and when.value is None:
        warn(when, "when has no value, so it tests nothing")
    if "tool_name" in entries:
        warn(entries["tool_name"], "tool_name is read as tool here; PolicyShield ignores it and matches every call")
    if "tool" in entries and inside:
        warn(entries["tool"], "tool beside `when` is ignored, as in PolicyShield; move it under `when`")
    elif (tool := entries.get("tool") or entries.get("tool_name")) and "tool" not in inside:
        inside["tool"] = tool
    if "chain" in entries and ("chain" not in inside or inside["chain"].value is None):
        inside["chain"] = entries["chain"]
    elif "chain" in entries:
        warn(entries["chain"], "this chain is ignored because `when` has one too; move its steps there")
    return replace(when, value=inside)


def _check_keys(entries: dict[str, Item], has_conditions: bool, warn: Warn) -> None:
    """Refuse an unknown key that may be a misplaced condition: ignoring it would make the rule match more."""
    for key, item in entries.items():
        if key in RULE_KEYS:
            continue
        if inside := nearest(key, WHEN_KEYS) if not nearest(key, RULE_KEYS) else None:
            item.fail(f"unknown key {key!r} in a rule; did you mean {inside!r}, indented under `when`?")
        if nearest(key, RULE_KEYS) or not has_conditions:
            item.fail(f"unknown key {key!r} in a rule{suggestion(key, RULE_KEYS)}")
        warn(item, f"unknown key {key!r} in a rule is ignored, so the rule may match more than was meant")
