"""What is shown and counted for a call: test results, benign exits, late ends, and Codex's plumbing."""

import json
from pathlib import Path

import yaml

from tests.support.codex import CodexLog
from tests.support.gemini import GeminiLog
from tests.support.reading import (
    SHARED,
    assert_any_chunking_equals_whole,
    calls_of,
    hits_in,
    indexed,
    needs_shared,
    session_in,
    sessions_in,
)
from viewer.cli.main import main

RUNS = [
    run for runs in yaml.safe_load((Path(__file__).parent / "data/test_runs.yaml").read_text()).values() for run in runs
]
FAILED, PASSED = "2 failed, 1 passed in 0.04s", "3 passed in 0.04s"


def run(log, command, output="", status=0):
    return "b-" + log.run(command, f"Exit code {status}\n{output}" if status else output, error=bool(status))


def blocks_in(folder, session):
    with indexed(folder) as store:
        return [block for block in store.blocks.after(session, 0) if block.is_call]


def shown(folder, session):
    return [(one.shown_outcome, one.shown_result) for one in blocks_in(folder, session) if not one.plumbing]


def notify(log, task, status, summary, call=""):
    named = f"<tool-use-id>{call}</tool-use-id>" if call else ""
    facts = f"<task-id>{task}</task-id>{named}<status>{status}</status><summary>{summary}</summary>"
    log.prompt(f"<task-notification>{facts}</task-notification>")


def test_results_are_read_from_each_runner(logs, log):
    for command, output, status, *_ in RUNS:
        run(log, command, output, status)
    calls = blocks_in(logs, log.id)
    assert [[call.target, call.tests, call.shown_result] for call in calls] == [[one[0], *one[3:]] for one in RUNS]
    for call, (_, _, status, tests, _) in zip(calls, RUNS, strict=True):
        assert call.outcome == ("error" if status else "ok")
        assert call.shown_outcome == ("error" if status or tests == "failed" else tests if tests == "unknown" else "ok")


def test_rules_see_test_results(logs, log, rule_file):
    run(log, "pytest | tail", FAILED)
    first = run(log, "git commit -m one")
    unknown = run(log, "pytest >log; echo done")
    second = run(log, "git push")
    run(log, "pytest | tail", PASSED)
    run(log, "git commit -m two")
    both = run(log, "pytest | tail && git commit -m three", FAILED)
    run(log, "pytest && git commit -m four", FAILED, 1)
    assert [hit["block"] for hit in hits_in(logs)] == [first, second, both]
    assert [
        hit["block"] for hit in hits_in(logs, rule_file("rules: [{id: a, when: {tests: unknown}, then: warn}]"))
    ] == [unknown]


def test_a_result_that_is_logged_before_its_call_is_read_too(logs, log):
    log.result("toolu_early", FAILED)
    log.call("Bash", {"command": "pytest | tail"}, call="toolu_early")
    assert calls_of(session_in(logs))[0]["tests"] == "failed"


def test_an_exit_status_that_is_an_answer_is_no_failure(logs, log):
    answers = [("rg -n x src", ""), ("cd a && ls && grep x f", "f"), ("make; cat f | grep x", ""), ("diff a b", "< 1")]
    failures = [
        ("grep -q x f && make", ""),
        ("make && grep x f", ""),
        ("cd nowhere && grep x f", "bash: line 1: cd: nowhere: No such file or directory"),
        ("cat gone | grep x", "cat: gone: No such file or directory"),
        ("rg x *.go", "zsh:1: no matches found: *.go"),
        ("grep x f || exit 1", ""),
        ("test -f a || { echo no; exit 1; }; grep x a", "no"),
    ]
    for command, output in [*answers, answers[0], answers[0], *failures]:
        run(log, command, output, 1)
    run(log, "grep x missing", "", 2)
    session = session_in(logs)
    assert {(call["outcome"], call["exit_code"]) for call in calls_of(session)[:-1]} == {("error", 1)}
    assert session["failure_count"] == len(failures) + 1
    assert shown(logs, log.id)[2:7] == [
        *(("benign", "no match"), ("benign", "differences found"), ("benign", "no match"), ("benign", "no match")),
        ("error", "exit 1"),
    ]
    assert hits_in(logs) == []


def test_a_background_command_gets_its_real_end(logs, log, tmp_path):
    def start(command, task):
        return log.run(command, f"Command running in background with ID: {task}. Output is being written to: /x")

    build = start("make", "b1")
    for command, task in (("make lint", "b2"), ("pytest | tail", "b3"), ("npm run dev", "b4"), ("sleep 999", "b5")):
        start(command, task)
    notify(log, "b1", "failed", 'Background command "Build" failed with exit code 2', build)
    notify(log, "b2", "completed", 'Background command "Lint" completed (exit code 0)')
    told = f"<status>completed</status>\n<exit_code>0</exit_code>\n<output>\n{FAILED}\n</output>"
    log.result(log.call("TaskOutput", {"task_id": "b3"}), told)
    notify(log, "b3", "completed", 'Background command "Test" completed (exit code 0)')
    log.result(log.call("KillShell", {"shell_id": "b4"}), "Killed")
    assert shown(logs, log.id)[:5] == [
        *(("error", "exit 2"), ("ok", ""), ("error", "2 failed, 1 passed")),
        *(("interrupted", "interrupted"), ("unknown", "")),
    ]
    assert session_in(logs)["failure_count"] == 2
    assert_any_chunking_equals_whole(logs, tmp_path, 1, pieces=12)


def test_gemini_commands_that_were_cut_short_say_why(logs):
    log = GeminiLog(logs)
    for output in (
        "Command was automatically cancelled because it exceeded the timeout of 5.0 minutes without output.",
        "Output: (empty)\nSignal: 9\nProcess Group PGID: 7",
        "Output: a\nError: (none)\nExit Code: 0\nSignal: (none)\nProcess Group PGID: 7",
        "Command moved to background (PID: 7). Output hidden.",
    ):
        log.call("run_shell_command", {"command": "./serve"}, "success", output=output)
    assert shown(logs, log.id) == [("error", "timed out"), ("error", "killed by signal 9"), ("ok", ""), ("unknown", "")]


def test_the_advisor_shows_its_advice_or_its_error(logs, log):
    contents = (
        {"type": "advisor_result", "text": "Go slowly."},
        {"type": "advisor_tool_result_error", "error_code": "busy"},
    )
    for number, content in enumerate(contents):
        log.reply({"type": "server_tool_use", "id": f"srv{number}", "name": "advisor", "input": {}})
        log.reply({"type": "advisor_tool_result", "tool_use_id": f"srv{number}", "content": content})
    assert [(one["outcome"], one["output"]) for one in calls_of(session_in(logs))] == [
        ("ok", "Go slowly."),
        ("error", "busy"),
    ]


def test_a_sub_agent_ends_with_its_call(logs, log, tmp_path):
    def start(name):
        call = log.call("Agent", {"description": name, "prompt": name})
        child = log.child(name, toolUseId=call)
        child.prompt(name)
        child.call("Bash", {"command": "sleep 99"})
        return call, child

    def statuses():
        return [sessions_in(logs)[child.id]["status_reason"] for _, child in started]

    started = [start(name) for name in "abc"]
    log.result(started[0][0], "It crashed", error=True)
    log.result(started[1][0], "[Request interrupted by user for tool use]", error=True)
    log.result(started[2][0], "Launched", toolUseResult={"status": "async_launched", "agentId": "c"})
    assert shown(logs, log.id)[2] == ("unknown", "")
    notify(log, "c", "failed", "It ran out of turns")
    assert statuses() == ["its call failed", "it was stopped", "its call failed"]
    assert session_in(log.path)["failure_count"] == 2
    started[2][1].say("Resumed, and done.", at=100)
    assert statuses()[2] == "its turn is over"
    assert_any_chunking_equals_whole(logs, tmp_path, 2, pieces=12)


def busy_codex(logs):
    """Four commands and a sub-agent, behind seven calls of plumbing."""
    log = CodexLog(logs)
    log.prompt("Test it")

    def returned(state, output=""):
        return f"Chunk ID: 1\nProcess {state}\nOutput:\n{output}"

    log.output(log.call("exec_command", {"cmd": "go test ./..."}), returned("running with session ID 7"))
    log.output(log.call("write_stdin", {"session_id": 7}), returned("running with session ID 7", "--- FAIL: TestTax\n"))
    log.output(log.call("write_stdin", {"session_id": 7, "chars": ""}), returned("exited with code 1", "FAIL\n"))
    log.output(log.call("exec_command", {"cmd": "./ask"}), returned("running with session ID 8"))
    log.output(log.call("write_stdin", {"session_id": 8, "chars": "no\n"}), returned("exited with code 3"))
    script = log.call("exec", 'text(await tools.exec_command({cmd: "make"}))')
    log.output(script, "Script running with cell ID 4\nOutput:\n")
    done = "Script completed\nOutput:\n"
    log.output(log.call("wait", {"cell_id": "4"}), done + "cc main.c\nSESSION_ID=9\nexit=undefined")
    poll = log.call("exec", "text(await tools.write_stdin({session_id: 9}))")
    log.output(poll, done + json.dumps({"exit_code": 0, "output": "built"}))
    log.output(log.call("spawn_agent", {"message": "Review"}), json.dumps({"agent_id": "a1"}))
    log.output(log.call("wait_agent", {"targets": ["a1"]}), json.dumps({"status": {"a1": {"errored": "No quota"}}}))
    return log


def test_keys_that_codex_sends_are_named(logs):
    log = CodexLog(logs)
    for keys in ("\x03", "\n\x04", "q\n"):
        log.call("write_stdin", {"session_id": 7, "chars": keys})
    targets = [call.target.strip() for call in blocks_in(logs, log.id)]
    assert targets == ["send Ctrl-C to process 7", "send Enter Ctrl-D to process 7", "q"]


def test_codex_plumbing_is_folded_into_its_commands(logs, tmp_path, capsys):
    log = busy_codex(logs)
    assert shown(logs, log.id) == [
        *(("error", "tests failed"), ("error", "exit 3"), ("benign", "the process exited with 3")),
        *(("ok", ""), ("error", "failed")),
    ]
    session = session_in(logs)
    assert [session[count] for count in ("call_count", "shown_call_count", "failure_count")] == [12, 5, 3]
    tests = calls_of(session)[0]
    assert (tests["later_output"], tests["seconds"], tests["total_seconds"]) == ("--- FAIL: TestTax\nFAIL\n", 1, 5)
    assert main(["show", str(logs)]) == 0
    printed = capsys.readouterr().out
    assert "go test ./... [error] tests failed" in printed
    assert "wait for process" not in printed
    assert "7 calls of plumbing" in printed
    assert_any_chunking_equals_whole(logs, tmp_path, 3, pieces=12)


def test_codex_plumbing_that_fails_or_serves_nothing_keeps_its_row(logs):
    log = CodexLog(logs)
    log.output(log.call("write_stdin", {"session_id": 1}), "Chunk ID: 1\nProcess exited with code 1\nOutput:\n")
    log.output(log.call("exec_command", {"cmd": "./a"}), "Chunk ID: 1\nProcess running with session ID 2\nOutput:\n")
    log.output(log.call("write_stdin", {"session_id": 2}), "write_stdin failed: Unknown process id 2")
    script = log.call("exec", 'await tools.exec_command({cmd: "ls"}); boom()')
    log.ran("ls")
    log.output(script, "Script failed\nOutput:\nScript error:\nReferenceError: boom is not defined")
    assert [mark for mark, _ in shown(logs, log.id)] == ["error", "unknown", "error", "error", "ok"]
    assert session_in(logs)["failure_count"] == 3


@needs_shared
def test_real_runs_behind_wrappers_are_all_seen():
    (path,) = (SHARED / "logs/codex").rglob("*019f80ed*.jsonl")
    runs = [call for call in calls_of(session_in(path)) if call["kind"] == "shell" and "go test" in call["target"]]
    assert len(runs) == 14
    assert {call.get("tests") for call in runs} == {"passed", "failed"}
