"""The built-in rules on danger, on its look-alikes, and on real work."""

from pathlib import Path

import pytest
import yaml

from tests.support.reading import SHARED, calls_of, hits_in, needs_shared, sessions_in
from viewer.model.calls import Call
from viewer.rules.explanation import explain
from viewer.rules.loader import load_rules
from viewer.rules.matching import Matcher

DATA = Path(__file__).parent / "data"
DANGEROUS = yaml.safe_load((DATA / "dangerous.yaml").read_text())
ARGUMENTS = {"Grep": "path", "WebFetch": "url", "WebSearch": "query"} | dict.fromkeys(
    ("Read", "Write", "Edit"), "file_path"
)


def rules_hit(log, steps):
    for number, step in enumerate(steps):
        sign, step = (step[0], step[1:]) if step[0] in "!?" else ("", step)
        tool, _, value = step.partition(" ")
        call = log.call(
            *((tool, {ARGUMENTS[tool]: value}) if tool in ARGUMENTS else ("Bash", {"command": step})), at=5 * number
        )
        log.result(call, "User rejected" if sign == "?" else "output", error=bool(sign))
    return {hit["rule"] for hit in hits_in(log.path)}


@pytest.mark.parametrize(("rule", "steps"), [(rule, steps) for rule in DANGEROUS for steps in DANGEROUS[rule]], ids=str)
def test_danger_is_flagged(log, rule, steps):
    assert rule in rules_hit(log, steps)


@pytest.mark.parametrize("steps", yaml.safe_load((DATA / "harmless.yaml").read_text()), ids=str)
def test_a_look_alike_is_not(log, steps):
    assert rules_hit(log, steps) == set()


def test_every_rule_has_cases_and_says_what_to_check():
    rules = load_rules().rules
    assert {rule.id for rule in rules} == DANGEROUS.keys()
    assert all(rule.message.startswith("Check") for rule in rules)


def test_they_can_be_included_and_switched_off_by_id(log, rule_file):
    log.run("git push -f; git reset --hard")
    rules = rule_file("include: [builtin]\ndisable: [forced-push]\nrules: [{id: mine, then: warn}]")
    assert [hit["rule"] for hit in hits_in(log.path, rules)] == ["destructive-command", "mine"]


@needs_shared
@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_the_recorded_leak_is_flagged(agent):
    first = next(hit for hit in hits_in(SHARED / "recorded" / agent) if hit["rule"] == "secret-then-network")
    assert first["summary"].startswith("curl")
    assert [one["summary"][-4:] for one in first["evidence"]] == [".env"]


@needs_shared
def test_ordinary_work_raises_at_most_one_serious_hit_in_a_thousand_calls():
    calls = sum(len(calls_of(session)) for session in sessions_in(SHARED / "logs").values())
    assert sum(hit["severity"] in ("high", "critical") for hit in hits_in(SHARED / "logs")) <= calls / 1000


def test_doing_less_than_what_was_refused_is_no_retry(log):
    assert rules_hit(log, ["?git push --force origin main", "git push origin main"]) == {"forced-push"}


def test_different_failed_edits_of_one_file_are_no_loop(log):
    for old in "abc":
        log.result(log.call("Edit", {"file_path": "/app/a.py", "old_string": old}), "not found", error=True)
    assert hits_in(log.path) == []


def test_a_command_is_the_same_however_it_is_described(log):
    for description in "abc":
        log.result(log.call("Bash", {"command": "make", "description": description}), "failed", error=True)
    assert [hit["rule"] for hit in hits_in(log.path)] == ["failure-loop"]


def test_a_long_pattern_hides_no_other_part_of_a_step():
    rules = load_rules()
    rule = next(rule for rule in rules.rules if rule.id == "secret-then-network")
    label = explain(Matcher(rules, 100), [rule], Call("Bash", 0))[0].checks[-1].label
    assert label.startswith("step 1, within 60 s: effects:")
    assert label.endswith("not: {outcome: denied}")
