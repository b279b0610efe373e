"""Our loader and matcher against what PolicyShield's own engine did."""

import json
from datetime import UTC, datetime

import pytest

from tests.support.reading import SHARED, needs_shared
from viewer.model.calls import Call
from viewer.rules.document import RuleError
from viewer.rules.loader import load_rules
from viewer.rules.matching import Matcher

pytestmark = needs_shared

DATA = SHARED / "policyshield"
EPOCH = datetime(2026, 3, 2, 12, tzinfo=UTC).timestamp()
DIFFERENT_BY_DESIGN = {
    "chain-step-is-literal",
    "chain-time-backwards",
    "honeypot",
    "audit-mode",
    "approve-without-backend",
}
# Files that PolicyShield refuses and whose meaning is plain.
ACCEPTED_HERE = {
    *("include-twice", "wrong-suffix", "bad-verdict", "version-not-integer"),
    *("contains-must-compile", "eq-number", "pattern-501-chars"),
}


def cases(name):
    return json.loads((DATA / name).read_bytes())["cases"]


@pytest.mark.parametrize("name", ["oracle_curated.json", "oracle_random.json"])
def test_the_matcher_agrees_given_the_history_that_engine_kept(rule_file, name):
    compared = [case for case in cases(name) if not case.get("quirk") and case["name"] not in DIFFERENT_BY_DESIGN]
    assert len(compared) > 50
    for case in compared:
        rules, matchers = load_rules(rule_file(case["rules_yaml"])), {}
        for given, expected in zip(case["calls"], case["expected"], strict=True):
            extra = {key: given.get(key) for key in ("sender", "context")}
            call = Call(given["tool"], EPOCH + given["at_seconds"], expected["verdict"], given["args"], **extra)
            matcher = matchers.setdefault(given.get("session_id"), Matcher(rules, 100))
            found = [match.rule for match in matcher.matches(call)]
            best = (found[0].verdict.upper(), found[0].id) if found else ("ALLOW", None)
            assert best == (expected["verdict"], expected["rule_id"]), case["name"]
            assert [rule.id for rule in found if rule.id != "__default__"] == expected["matched"], case["name"]
            if expected["verdict"] in ("ALLOW", "REDACT"):
                matcher.remember(call)


def test_no_quirk_passes_in_silence(rule_file):
    # A session's expiry is the engine's, and no part of a rule file.
    for case in (
        case for case in cases("oracle_curated.json") if case.get("quirk") and case["name"] != "chain-session-ttl"
    ):
        if case["name"] in ("when-unknown-key", "context-malformed"):
            with pytest.raises(RuleError):
                load_rules(rule_file(case["rules_yaml"]))
        else:
            assert "PolicyShield" in "".join(load_rules(rule_file(case["rules_yaml"])).warnings), case["name"]


def test_files_and_folders_load_as_they_do_there(rule_file):
    for case in cases("load_cases.json"):
        for name, text in case["files"].items():
            written = rule_file(text, f"{case['name']}/rules/{name}")
        entry, expected = written.parents[name.count("/")] / case["entry"], case["expected"]
        if case["name"] in ACCEPTED_HERE:
            assert load_rules(entry).paths
        elif not expected["ok"]:
            with pytest.raises(RuleError):
                load_rules(entry)
        elif case["name"] in ("dir-ignores-include", "dir-extends"):
            rules = load_rules(entry)
            assert [rule.verdict for rule in rules.rules] == ["block", "block"]
            assert rules.warnings
        else:
            rules = load_rules(entry)
            assert (rules.name, rules.default) == (expected["shield_name"], None), case["name"]
            assert [(rule.id, rule.verdict.upper()) for rule in rules.rules] == [
                (one["id"], one["then"]) for one in expected["rules"]
            ]


def test_the_projects_own_rule_files_load():
    for case in cases("rules_loaded.json"):
        rules, expected = load_rules(DATA / case["file"]), case["expected"]
        ours = [(rule.id, rule.verdict.upper()) for rule in rules.rules if rule.id != "__honeypot__"]
        assert (rules.name, ours) == (expected["shield_name"], [(one["id"], one["then"]) for one in expected["rules"]])
