"""The tool history and chain rules, on logs."""

import pytest

from tests.support.reading import hits_in, read_whole, tailing
from tests.support.server import until
from viewer.hits.evaluate import Evaluator
from viewer.model.calls import Call
from viewer.rules.history import ToolHistory
from viewer.rules.loader import load_rules

REFUSAL = "The user doesn't want to proceed with this tool use."


@pytest.fixture
def hits(logs, rule_file):
    def check(when, *flags, then="block"):
        return hits_in(logs, rule_file(f"rules:\n- id: r\n  when: {when}\n  then: {then}\n"), *flags)

    return check


def calls(log, *timed_tools):
    return [f"b-{log.call(tool, {}, at=at)}" for tool, at in timed_tools]


def test_the_history_rolls_searches_and_clears():
    history = ToolHistory()
    for second in range(105):
        history.add(Call("read" if second % 2 else "send", second, "BLOCK" if second == 103 else "allow"))
    assert [call.at for call in history] == list(range(5, 105))
    assert [call.at for call in history.search("read", within_seconds=3)] == [101, 103]
    assert [call.at for call in history.search(within_seconds=1, now=50)] == [49, 50]
    assert [call.at for call in history.search(verdict="Block")] == [103]
    history.clear()
    assert history.search() == []


def test_the_tools_route_lists_what_really_happened(serve, logs, log):
    log.run("dropped from the history")
    log.run("echo " + "x" * 500, error=True)
    log.run("rm -r data", REFUSAL, error=True)
    log.call("Mystery", {})
    server = serve(logs, "--history", 3)
    server.session(log.id, call_count=4)
    tools = server.get(f"/api/sessions/{log.id}/tools")["tools"]
    assert [(call["tool"], call["verdict"]) for call in tools] == [
        ("Bash", "allow"),
        ("Bash", "block"),
        ("Mystery", "allow"),
    ]
    assert len(tools[0]["summary"]) == 200
    assert tools[0]["time"] == "2026-03-02T12:00:02Z"
    assert server.get(f"/api/sessions/{log.id}/tools", verdict="BLOCK")["tools"] == tools[1:2]
    assert server.get(f"/api/sessions/{log.id}/tools", tool="Bash", within_seconds=1)["tools"] == tools[1:2]


def test_windows_are_inclusive_and_in_the_logs_time(log, hits):
    read, inside, _ = calls(log, ("read", 0.1), ("send", 60.1), ("send", 60.101))
    (hit,) = hits("{tool: send, chain: [{tool: read, within_seconds: 60}]}")
    assert (hit["session"], hit["block"], hit["rule"], hit["verdict"]) == (log.id, inside, "r", "block")
    assert [(one["session"], one["block"], one["seconds_before"]) for one in hit["evidence"]] == [(log.id, read, 60)]


def test_all_steps_must_hold_in_any_order(log, hits):
    b, _, a, send = calls(log, ("b", 1), ("send", 2), ("a", 3), ("send", 4))
    (hit,) = hits("{tool: send, chain: [{tool: a}, {tool: b}]}")
    assert (hit["block"], [one["block"] for one in hit["evidence"]]) == (send, [b, a])


def test_the_current_call_is_not_in_its_own_history(log, hits):
    first, second = calls(log, ("send", 1), ("send", 1))
    assert [hit["block"] for hit in hits("{tool: send, chain: [{tool: send}]}")] == [second]
    assert [hit["block"] for hit in hits("{tool: send, chain: []}")] == [first, second]


def test_a_step_sees_only_the_rolling_history(log, hits):
    calls(log, ("read", 0), *[("other", 1)] * 99, ("send", 2), ("send", 3))
    when = "{tool: send, chain: [{tool: read}]}"
    assert (len(hits(when)), len(hits(when, "--history", 101)), len(hits(when, "--history", 99))) == (1, 2, 0)


@pytest.mark.parametrize(
    ("step", "count"),
    [
        ("verdict: Block", 1),
        ("verdict: ALLOW", 0),
        ("outcome: denied", 1),
        ("outcome: [ok, error]", 0),
        ("kind: shell", 1),
        ("kind: read", 0),
        ("target: {contains: needle}", 1),
        ("args_match: {command: 'needle$'}", 1),
        ("args_match: {missing: '.*'}", 0),
        ("effects: {read: '^\\.env$'}", 1),
        ("effects: network", 0),
        ("sender: anyone", 0),
    ],
)
def test_a_step_takes_the_conditions_of_a_rule_and_sees_full_arguments(log, hits, step, count):
    log.run(f"cat .env; echo {'x' * 500} needle", REFUSAL, error=True)
    log.call("send", {})
    assert len(hits(f"{{tool: send, chain: [{{{step}}}]}}")) == count


def test_an_allow_rule_is_no_hit_and_hits_come_best_first(log, logs, rule_file):
    log.call("send", {})
    rules = """rules:
      - {id: fine, then: allow}
      - {id: ask, then: approve, severity: critical}
      - {id: pattern, then: block, when: {tool: "s.*"}}
      - {id: literal, then: block, when: {tool: send}}
      - {id: grave, then: block, severity: high}
    """
    assert [hit["rule"] for hit in hits_in(logs, rule_file(rules))] == ["grave", "literal", "pattern", "ask"]


def test_blocked_is_said_only_where_the_log_says_so(log, hits):
    log.run("a")
    log.run("b", REFUSAL, error=True)
    assert [hit["logged_verdict"] for hit in hits("{tool: Bash}")] == ["allow", "block"]


def test_chains_cross_sub_agents_but_not_sessions_and_each_brings_its_own_history(log, logs, hits):
    helper = log.child("a")
    (read,) = calls(helper, ("read", 1))
    calls(log, *[("other", 2)] * 150, ("send", 3))
    calls(type(log)(logs), ("send", 3))
    (hit,) = hits("{tool: send, chain: [{tool: read}]}")
    assert (hit["session"], hit["evidence"][0]["session"], hit["evidence"][0]["block"]) == (log.id, helper.id, read)


def test_a_late_or_changed_call_adds_and_withdraws_hits(log, logs, tmp_path, rule_file):
    rules = rule_file("rules: [{id: r, then: block, when: {tool: send, chain: [{tool: read, verdict: allow}]}}]")
    evaluator = Evaluator(load_rules(rules), 100)
    with tailing(logs, tmp_path / "state", evaluator) as tail:
        log.call("send", {}, at=10)
        assert tail.contents()[log.id]["hits"] == []
        helper = log.child("a")
        read = helper.call("read", {}, at=5)
        assert len(tail.contents()[log.id]["hits"]) == 1
        helper.result(read, REFUSAL, error=True, at=20)
        assert tail.contents()[log.id]["hits"] == []
        assert tail.contents() == read_whole(logs, evaluator)


def test_other_rules_after_a_restart_give_other_hits(serve, log, logs, rule_file):
    log.read("/work/.env")
    log.run("curl https://example.com")
    server = serve(logs)

    def rules_hit():
        return [hit["rule"] for hit in (server.get(f"/api/sessions/{log.id}/hits") or {"hits": []})["hits"]]

    until(lambda: rules_hit() == ["secret-then-network"])
    server.kill()
    server.arguments += ["--rules", str(rule_file("rules: [{id: reads, then: block, when: {kind: read}}]"))]
    server.start()
    until(lambda: rules_hit() == ["reads"])
