"""Loading rule files, the conditions beyond a plain chain, and every way in which a file can be wrong."""

import json

import jsonschema
import pytest
import yaml

from tests.support.logs import ClaudeLog
from tests.support.reading import hits_in
from tests.support.server import until
from viewer.cli.main import main
from viewer.model.blocks import EFFECTS
from viewer.model.calls import Call
from viewer.rules import conditions, definition, loader
from viewer.rules.document import RuleError
from viewer.rules.loader import BUILT_IN, SCHEMA, load_rules
from viewer.rules.matching import Matcher

BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(30))
MERGE_BOMB = "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}, *a{n}]}}\n" for n in range(15))


def rule(body):
    return f"rules:\n  - id: r\n    then: block\n    {body}\n"


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (rule("when: {argz: {a: b}}"), 4, "did you mean 'args'"),
        (rule("whn: {tool: x}"), 4, "did you mean 'when'"),
        (rule("conditions: {tool: x}"), 4, "unknown key 'conditions'"),
        (rule("when: {tool: x}\n    args_match: {a: b}"), 5, "indented under `when`"),
        (
            rule("when:\n      chain:\n        - tool: x\n          within_second: 5"),
            7,
            "did you mean 'within_seconds'",
        ),
        (rule("when: {chain: [{within_seconds: soon}]}"), 4, "must be a number"),
        (rule("when: {chain: [{within_seconds: -1}]}"), 4, "0 or more"),
        (rule("when: {effects: netwrk}"), 4, "did you mean 'network'"),
        (rule("when: {any: [{tool: Nope}, null]}"), 4, "alternative is empty"),
        (rule("when: {not: {}}"), 4, "has no value"),
        (rule("when: {chain: [{tool: a, unless_followed_by: }]}"), 4, "has no value"),
        (rule("when: {kind: }"), 4, "has no value"),
        (rule("when: {args: {a: {contians: b}}}"), 4, "did you mean 'contains'"),
        (rule("when: {args: {a: '('}}"), 4, "is not valid"),
        (rule("when: {args: {a: '((a{999}){999}){999}'}}"), 4, "too large"),
        (rule("when: {tool: '*'}"), 4, "write .* for any text"),
        (rule("when: {context: {time_of_day: noon}}"), 4, "must look like"),
        (rule("when: {context: {env: !prod }}"), 4, "put the value in quotes"),
        (rule("severity: hihg"), 4, "did you mean 'high'"),
        (rule("then: allow"), 4, "given twice"),
        (rule("extends: r"), 4, "circle"),
        (rule("tool: x") + "  - id: r\n", 5, "already used"),
        ("rules:\n  - then: block\n", 2, "no id"),
        ("rule: []\n", 1, "did you mean 'rules'"),
        ("rules: []\ndisable: [nope]\n", 2, "no rule 'nope'"),
        ("rules: []\ninclude: [rules.yaml]\n", 2, "cycle"),
        ("rules: []\ninclude: [nope.yaml]\n", 2, "no such file"),
        ("rules:\n\t- id: a\n", 2, "not valid YAML"),
        ("rules: &loop [*loop]\n", 1, "alias contains itself"),
        ("", 1, "empty"),
        ('id: a\nmessage: "open\nthen: warn\n\nseverity: low\n', 2, "still open on line 6"),
        ('- id: a\n  message: "open\n- id: b\n  message: "closed"\n', 2, "still open on line 4"),
        ("- id: a\n  message: 'open\n- id: b\n  when: {target: 'x'}\n", 2, "still open on line 4"),
        ('- id: a\n  message: "open\n- id: b\n  when: {target: \\d}\n', 2, "still open on line 4"),
        ("- id: a\n  when: {tool: [x, y]\n  then: warn\n- id: b\n", 2, "a bracket opens here"),
        ('id: a\nmessage: "two\n  lines"\nwhen: a: b\n', 4, "mapping values are not allowed"),
        (BOMB, r"\d+", "aliases"),
        (MERGE_BOMB, r"\d+", "aliases"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_an_error_names_the_file_the_line_and_the_cause(rule_file, text, line, cause):
    with pytest.raises(RuleError, match=rf"rules\.yaml, line {line}: ") as refusal:
        load_rules(rule_file(text))
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "cause"), [("#" * 2_000_000, "larger than"), ("[" * 9_000, "nested")], ids=["big", "deep"]
)
def test_a_file_past_a_limit_is_refused(rule_file, text, cause):
    with pytest.raises(RuleError, match=cause):
        load_rules(rule_file(text))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_loads(rule_file, encoding):
    path = rule_file("")
    path.write_bytes("rules:\r\n\r\n- id: é\r\n  then: BLOCK\r\n  severity: High\r\n".encode(encoding))
    assert [(one.id, one.verdict, one.severity) for one in load_rules(path).rules] == [("é", "block", "high")]


def test_a_folder_with_includes_extends_and_a_default(rule_file, log):
    rule_file("rules: [{id: base, enabled: false, then: warn, when: {args: {to: evil}}}]", "shared/base.yaml")
    rule_file(
        "include: [shared/base.yaml]\nrules: [{id: mail, extends: base, enabled: true, when: {tool: mail}}]", "a.yml"
    )
    folder = rule_file("default_verdict: block\nrules: [{id: fine, then: allow, tool: read}]", "b.yaml").parent
    for tool, to in (("mail", "evil"), ("mail", "friend"), ("read", "evil")):
        log.call(tool, {"to": to})
    assert [(hit["rule"], hit["verdict"]) for hit in hits_in(log.path, folder)] == [
        ("mail", "warn"),
        ("__default__", "block"),
    ]


@pytest.fixture
def last_hits(rule_file):
    def evaluator(text, calls):
        matcher = Matcher(load_rules(rule_file(text)), 100)
        calls = [Call(call, 0) if isinstance(call, str) else call for call in calls]
        for call in calls[:-1]:
            matcher.remember(call)
        return [match.rule.id for match in matcher.hits(calls[-1])]

    return evaluator


@pytest.mark.parametrize(
    ("when", "hit", "missed"),
    [
        ("{ordered: true, chain: [{tool: a}, {tool: b}]}", "babx", "bbax"),
        ("{ordered: true, chain: [{tool: a}, {tool: a}]}", "aax", "ax"),
        ("{chain: [{tool: a, min_count: 2}]}", "abax", "abx"),
        ("{chain: [{tool: a, unless_followed_by: {tool: b}}]}", "bax", "abx"),
        ("{chain: [{same: tool}]}", "aba", "abx"),
        ("{any: [{tool: a}, {tool: x, chain: [{tool: b}]}]}", "bx", "cx"),
        ("{not: {tool: [a, b]}}", "c", "b"),
        ("{tool: 'a|b'}", "a", ["ab"]),
        ("{tool: '(?!a).'}", "b", "a"),
        ("{session: {tool_count.test: {lt: 1}, total_calls: 1}}", "ax", ["test", "x"]),
        ("{args: {n: {gt: 100}}}", [Call("x", 0, args={"n": 101})], [Call("x", 0, args={"n": 100})]),
        ("{args: {c: {not_contains: safe}}}", [Call("x", 0, args={"c": "rm"})], [Call("x", 0, args={"c": "safe"})]),
        (
            "{args: {o: {path: key}}}",
            [Call("x", 0, args={"o": {"path": "key"}})],
            [Call("x", 0, args={"o": {"b": "key"}})],
        ),
        ("{context: {time_of_day: 23:00-00:10, day_of_week: '!Sat,Sun'}}", [Call("x", 659)], [Call("x", 660)]),
    ],
)
def test_conditions(last_hits, when, hit, missed):
    assert (last_hits(rule(f"when: {when}"), hit), last_hits(rule(f"when: {when}"), missed)) == (["r"], [])


def test_an_allow_rule_makes_an_exception_only_by_priority(last_hits):
    assert last_hits(rule("tool: x") + "  - {id: fine, then: allow}\n", "x") == ["r"]
    assert last_hits(rule("tool: x") + "  - {id: fine, then: allow, priority: 0}\n", "x") == []


def test_check_warns_of_what_a_log_cannot_tell(rule_file, log, capsys):
    log.prompt("one")
    rules = rule_file(rule("when: {sender: bot, context: {env: prod}}") + "rate_limits: []\n")
    assert main(["check", str(log.path), "--rules", str(rules)]) == 0
    warnings = capsys.readouterr().err
    assert all(
        told in warnings for told in ("line 4: logs do not record a sender", "'env' never holds", "line 5: rate_limits")
    )


@pytest.mark.parametrize(
    ("body", "warning"),
    [
        ("when:", "when has no value"),
        ("when: {args: }", "args has no value"),
        ("when: {chain: [null]}", "the step is empty"),
        ("when: {session: {total_calls: {}}}", "total_calls has no value"),
        ("chain: [{tool: a}]\n    when: {chain: [{tool: b}]}", "this chain is ignored"),
        ("when: {ordered: true, any: [{chain: [{tool: a}]}]}", "ordered has no chain"),
        ("tool: Ba*", "write .* for any text"),
        ("tool: mcp__*", "write .* for any text"),
        ("tool: ['Ba.*']", "a list holds exact names"),
        ("when:\n      target: |\n        rm", "ends in a line break"),
        ("chain: [{tool: a, min_count: 101}]", "more than the 100 calls"),
        ("when:\n      target: |\n        (?ix) rm", ""),
        ("tool: 'mcp__\\w*.*'\n    chain: [{tool: a, min_count: 100}]", ""),
    ],
)
def test_a_rule_that_is_wider_or_narrower_than_it_looks_is_warned_of(rule_file, log, capsys, body, warning):
    log.prompt("one")
    assert main(["check", str(log.path), "--rules", str(rule_file(rule(body)))]) == 0
    printed = capsys.readouterr().err
    assert warning in printed if warning else not printed


def test_a_runaway_pattern_is_stopped_and_named_and_other_rules_still_hit(rule_file, log, capsys):
    for number in range(50):
        log.call("x", {"text": "a" * 60 + f"!{number}"})
    rules = rule_file(rule("when: {args: {text: '(a|aa)+$'}}") + "  - {id: other, then: warn}\n")
    assert main(["check", str(log.path), "--rules", str(rules), "--json"]) == 2
    printed = capsys.readouterr()
    assert "line 4: the pattern '(a|aa)+$' ran for over" in printed.err
    assert len(json.loads(printed.out)["hits"]) == 50


def test_the_schema_knows_what_the_loader_knows():
    schema = json.loads(SCHEMA.read_bytes())
    parts, validator = schema["$defs"], jsonschema.Draft202012Validator(schema)
    assert schema["properties"].keys() == {*loader.ROOT_KEYS, *loader.NOT_IN_LOGS}
    for name, keys in (("rule", definition.RULE_KEYS), ("when", conditions.WHEN_KEYS), ("step", conditions.STEP_KEYS)):
        assert parts[name]["properties"].keys() == set(keys)
    assert set(parts["effect"]["enum"]) == set(EFFECTS)
    validator.validate(yaml.safe_load(BUILT_IN.read_text()))
    assert not validator.is_valid(yaml.safe_load(rule("when: {chain: [{within: 5}]}")))


def test_hits_that_a_stopped_rule_missed_are_still_said_to_be_missing_after_a_restart(serve, rule_file, logs, log):
    def warnings():
        return [warning for warning in server.get("/api/rules")["warnings"] if "'slow' are incomplete" in warning]

    rules = rule_file("rules: [{id: slow, when: {target: {regex: '(a|aa)+$'}}, then: warn}]")
    for length in range(60, 63):
        log.run("a" * length + "!")
    server = serve(logs, "--rules", rules).searchable(1)
    (later := ClaudeLog(logs)).run("aa")
    server.searchable(2)
    assert warnings()
    assert server.get("/api/hits")["total"] == 0
    assert "are incomplete" in server.http.get(f"/sessions/{later.id}").text
    server.kill()
    server.start()
    assert warnings()
    assert "are incomplete" in server.searchable(2).http.get("/rules").text
    rules.write_text("rules: [{id: slow, when: {target: {regex: '^a+$'}}, then: warn}]")
    until(lambda: server.get("/api/hits")["total"] == 1 and not warnings())
