"""A session's summary, its timeline, and the stories of its files."""

import re

import pytest

from tests.support.codex import CodexLog
from tests.support.logs import ClaudeLog


def asked(log, model, **usage):
    log.record("assistant", message={"id": f"m{log.seconds}", "model": model, "content": "Yes", "usage": usage})


def test_time_failures_and_slow_calls(serve, logs, log):
    log.prompt("Go", at=0)
    slow = log.call("Bash", {"command": "make slow"}, at=5)
    beside = log.call("Bash", {"command": "make beside"}, at=6)
    log.result(beside, "Exit code 2", error=True, at=8)
    log.result(slow, at=905)
    question = log.call("AskUserQuestion", {"questions": [{"question": "More?"}]}, at=910)
    log.result(question, at=940)
    log.say("Done", at=950)
    log.prompt("Again", at=1050)
    log.say("Much later", at=5050)
    helper = log.child("a1")
    helper.prompt("Brief", at=10)
    helper.run("make deep", error=True, at=14)
    summary = serve(logs).searchable(2).get(f"/api/sessions/{log.id}/summary")
    assert summary["seconds"] == {"working": 920, "waiting": 130, "silent": 4000, "sub_agents": 4}
    assert [(one["target"], one["exit_code"]) for one in summary["failures"]] == [
        ("make beside", 2),
        ("make deep", None),
    ]
    assert [(one["target"], one["seconds"]) for one in summary["slowest"]] == [("make slow", 900), ("make beside", 2)]
    assert (summary["calls"], summary["failure_count"], summary["sub_agents"]) == (4, 2, [helper.id])


def test_cost_is_by_request_and_an_unknown_model_has_no_price(serve, logs, log):
    model = "claude-sonnet-4-5-20250929"
    # Together they are past the size at which the rate doubles. Each alone is not.
    for writer in (log, log, log.child("a1")):
        asked(writer, model, input_tokens=50_000, cache_read_input_tokens=100_000, output_tokens=1_000)
    asked(log, model, cache_creation_input_tokens=10_000, cache_creation={"ephemeral_1h_input_tokens": 10_000})
    asked(log, "home-made-1", input_tokens=9)
    server = serve(logs).searchable(2)
    priced, unknown = server.get(f"/api/sessions/{log.id}/summary")["models"]
    assert (priced["requests"], priced["tokens"]["input"]) == (4, 150_000)
    assert priced["dollars"] == pytest.approx(3 * (0.15 + 0.03 + 0.015) + 0.06)
    assert (unknown["model"], unknown["dollars"]) == ("home-made-1", None)
    page = server.http.get(f"/sessions/{log.id}/summary").text
    assert (">no price</td>" in page, "$0.00" in page) == (True, False)


def test_the_timeline_has_every_lane_and_shortens_a_night(serve, logs, log):
    first = log.prompt("Go")
    failed = log.run("make", error=True, at=20)
    task = log.call("Agent", {"prompt": "Push"}, at=40)
    log.child("a1", toolUseId=task).run("git push -f")
    gap = log.record("system", 60, subtype="compact_boundary")
    second = log.prompt("Good morning", at=40_000)
    picture = serve(logs).searchable(2).http.get(f"/sessions/{log.id}/timeline").text
    lanes = {
        lane: re.findall(r'x="(\d+)"[^>]*data-to="b-([\w-]+)"', marks)
        for lane, marks in re.findall(r'data-lane="(\w+)">(.*?)</g>', picture, re.DOTALL)
    }
    assert {lane: [block for _, block in marks] for lane, marks in lanes.items()} == {
        **{"prompts": [first, second], "tools": [failed], "agents": [task]},
        **{"failures": [failed], "hits": [task], "gaps": [gap]},
    }
    assert 150 < int(lanes["gaps"][0][0]) < 170
    assert "11 h 5 min between two blocks" in picture


def test_a_files_story_across_sessions(serve, logs, log):
    log.prompt("Fix the cart")
    log.read("/work/shop/src/cart.py")
    log.result(log.call("Edit", {"file_path": "src/cart.py", "old_string": "a", "new_string": "b"}))
    log.result(log.call("Edit", {"file_path": "src/never.py", "old_string": "a", "new_string": "b"}), error=True)
    log.prompt("Tidy up")
    task = log.call("Agent", {"prompt": "Rename things"})
    helper = log.child("a1", toolUseId=task)
    helper.prompt("Rename things")
    helper.run("cd src && sed -i s/b/c/ cart.py other.py")
    helper.run("sed -i s/c/d/ src/*.py *.py")
    helper.result(helper.call("Bash", {"command": "echo x >> cart.py"}, cwd="/work/shop/src"))
    codex = CodexLog(logs, at=100)
    codex.prompt("Move it")
    for arguments in ({"cmd": "mv cart.py basket.py", "workdir": "/work/shop/src"}, {"cmd": "rm -r ./src/"}):
        codex.output(codex.call("exec_command", arguments), "Exit code: 0\nOutput:\n")
    ClaudeLog(logs, cwd="/work/elsewhere").run("rm src/cart.py")
    server = serve(logs).searchable(4)

    story = server.get("/api/files", path="/work/shop/src/cart.py")["story"][::-1]
    by_helper = (helper.id, ["write"], True, ["Tidy up", "Rename things"])
    assert [
        (one["session"], one["effects"], one["inferred"], [said["text"] for said in one["prompts"]]) for one in story
    ] == [
        (log.id, ["read"], False, ["Fix the cart"]),
        (log.id, ["write"], False, ["Fix the cart"]),
        *[by_helper] * 3,
        (codex.id, ["delete", "read"], True, ["Move it"]),
        (codex.id, ["delete"], True, ["Move it"]),
    ]
    assert story[1]["diffs"][0]["text"] == "@@\n-a\n+b"
    assert server.get("/api/files", path="/work/shop/src/cart.py", session=log.id, only="changes")["total"] == 4
    files = server.get(f"/api/sessions/{log.id}/summary")["files"]
    assert [(file["path"].removeprefix("/work/shop/"), file["changes"], file["inferred"]) for file in files] == [
        ("*.py", 1, True),
        ("src/*.py", 1, True),
        ("src/cart.py", 3, False),
        ("src/other.py", 1, True),
    ]


def test_a_windows_path_is_one_file_however_it_is_spelled(serve, logs):
    log = ClaudeLog(logs, cwd="C:\\work\\shop")
    for path in ("C:\\work\\shop\\src\\a.py", "src\\a.py", "C:/work/shop/src/a.py"):
        log.read(path)
    assert serve(logs).searchable(1).get("/api/files", path="C:\\work\\shop\\src\\a.py")["total"] == 3


def test_failures_are_the_same_everywhere(serve, logs, log):
    log.run("make", error=True)
    log.say("Overloaded", isApiErrorMessage=True)
    codex = CodexLog(logs)
    both = codex.call("exec", 'await tools.exec_command({cmd: "a"}); await tools.exec_command({cmd: "b"})')
    codex.ran("a", exit_code=1)
    codex.ran("b", exit_code=1)
    codex.output(both, "Script completed\nOutput:\n")
    threw = codex.call("exec", 'await tools.exec_command({cmd: "c"}); nothing()')
    codex.ran("c")
    codex.output(threw, "Script failed\nOutput:\nScript error:\nReferenceError: nothing")
    server = serve(logs).searchable(2)
    for line in server.get("/api/history")["history"]:
        session = line["session"]["id"]
        found = server.get("/api/search", outcome="error", session=session)["results"]
        counts = (line["failures"], server.get(f"/api/sessions/{session}/summary")["failure_count"], len(found))
        assert counts == (2 if session == log.id else 3,) * 3


def test_a_command_is_a_cause_and_the_last_change_says_what_is_deleted(serve, logs, log):
    log.say("Ready", at=0)
    log.prompt("<command-name>/tidy</command-name>", at=5000)
    log.run("rm back.go && gofmt -w tidy.go && gofmt -l untouched.go")
    log.run("touch back.go; git mv old.go new.go")
    server = serve(logs).searchable(1)
    summary = server.get(f"/api/sessions/{log.id}/summary")
    deleted = {file["path"].rpartition("/")[2]: file["deleted"] for file in summary["files"]}
    assert deleted == {"back.go": False, "new.go": False, "old.go": True, "tidy.go": False}
    assert (summary["seconds"]["waiting"], summary["seconds"]["silent"]) == (5000, 0)
    assert server.get("/api/files", path="/work/shop/new.go")["story"][0]["prompts"][0]["text"] == "/tidy"
