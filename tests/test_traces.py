"""PolicyShield's traces as sessions."""

import json
from datetime import UTC, datetime

import pytest

from tests.support.logs import Log
from tests.support.reading import SHARED, assert_any_chunking_equals_whole, calls_of, hits_in, needs_shared, sessions_in
from tests.support.server import until


class Trace(Log):
    def __init__(self, logs, number=0):
        super().__init__(logs / f"trace_20260302_12000{number}.jsonl")

    def call(self, session, tool, at, verdict="ALLOW", **fields):
        self.raw({"timestamp": self.tick(at), "session_id": session, "tool": tool, "verdict": verdict} | fields)


def by_name(folder):
    return {session["native_id"]: session for session in sessions_in(folder).values()}


@pytest.fixture
def traces(logs):
    first, second = Trace(logs), Trace(logs, 1)
    first.raw(b"half a li\n")
    first.call("coder/feature 7", "read_file", 1.5, args={"path": ".env"})
    first.call("coder/feature 7", "read_file", 1.5, args={"path": ".env"})
    for _ in range(2):
        first.call("bot", "ping", 2)
    second.call("coder/feature 7", "send_email", 4.5, "BLOCK", rule_id="__shadow__strict")
    second.call("coder/feature 7", "send_email", 4.5, "BLOCK", rule_id="r", args={"to": "a@example.com"})
    first.call("bot", "send_message", 5.5, "REDACT", args_hash="ab")
    return logs


def test_sessions_share_files_and_span_them(traces):
    sessions = by_name(traces)
    coder, bot = sessions["coder/feature 7"], sessions["bot"]
    assert [(call["tool"], call["verdict"], call["outcome"]) for call in calls_of(coder)] == [
        ("read_file", "allow", "unfinished"),
        ("send_email", "block", "denied"),
    ]
    assert [call["verdict"] for call in calls_of(bot)] == ["allow", "allow", "redact"]
    assert (calls_of(coder)[1]["logged_rule"], coder["blocks"][1]["text"]) == ("r", "block send_email by rule strict")
    assert coder["problems"][0]["message"].startswith("trace_20260302_120000.jsonl: not valid JSON")


def test_titles_tell_folders_apart_and_no_status_waits_for_a_result(serve, logs):
    for project in ("shop", "blog"):
        trace = Trace(logs / project / "traces")
        trace.start = datetime.now(UTC)
        trace.call("default", "ping", -1)
    server = serve(logs).searchable(2)
    sessions = server.get("/api/sessions")["sessions"]
    assert sorted(one["title"] for one in sessions) == ["default (blog/traces)", "default (shop/traces)"]
    assert {one["status_reason"].split(" ping")[0] for one in sessions} == {"its last call was"}
    page = server.http.get(f"/sessions/{sessions[0]['id']}").text
    assert "· called" in page and "· no result" not in page


def test_the_rule_file_supplies_the_evidence(traces, rule_file):
    (hit,) = hits_in(
        traces, rule_file("rules: [{id: r, then: block, when: {tool: send_email, chain: [{tool: read_file}]}}]")
    )
    assert (hit["logged_verdict"], [(one["summary"], one["seconds_before"]) for one in hit["evidence"]]) == (
        "block",
        [(".env", 3)],
    )


def test_hashed_arguments_are_warned_of(traces, rule_file, capsys, serve):
    rules, warning = rule_file("rules: [{id: r, then: block, when: {args: {to: evil}}}]"), "could not be evaluated"
    assert hits_in(traces, rules) == []
    assert capsys.readouterr().err.count(warning) == 1
    server, sessions = serve(traces, "--rules", rules), by_name(traces)
    assert not sessions["coder/feature 7"]["notes"]
    for page in ("/sessions/{}", "/rules?session={}"):
        until(lambda page=page: warning in server.http.get(page.format(sessions["bot"]["id"])).text)


@pytest.mark.parametrize("seed", range(10))
def test_any_chunking_with_restarts_equals_reading_whole(traces, tmp_path, seed):
    assert_any_chunking_equals_whole(traces, tmp_path, seed)


@needs_shared
@pytest.mark.parametrize(
    ("name", "calls"), [("enforce", 24), ("privacy", 24), ("audit", 24), ("shadow", 24), ("rotated", 450)]
)
def test_real_traces(name, calls):
    folder = SHARED / "policyshield/traces" / name
    assert sum(len(calls_of(session)) for session in by_name(folder).values()) == calls
    logged = [json.loads(line) for path in folder.iterdir() for line in path.read_bytes().splitlines()]
    chained = {record["timestamp"][:19] for record in logged if record.get("rule_id") == "read-then-send"}
    found = [hit for hit in hits_in(folder, folder.parent / "rules.yaml") if hit["rule"] == "read-then-send"]
    assert {hit["time"][:19] for hit in found} == chained
    assert all(hit["evidence"] for hit in found)


def test_the_warning_of_hashes_outlasts_the_log(traces, serve):
    server, bot = serve(traces), by_name(traces)["bot"]
    server.session(bot["id"], notes=bot["notes"])
    for path in traces.rglob("*.jsonl"):
        path.unlink()
    assert "hashes" in server.session(bot["id"], missing=True)["notes"][0]
