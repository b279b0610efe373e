import json
import shutil

import pytest
import zstandard

from tests.support.codex import CodexLog, timed_id, usage
from tests.support.logs import PIXEL, Log
from tests.support.reading import (
    assert_any_chunking_equals_whole,
    calls_of,
    hits_in,
    of_type,
    prompts_of,
    session_in,
    sessions_in,
    tailing,
)

DONE = "Script completed\nWall time 0.2 seconds\nOutput:\n"
PATCH = "*** Begin Patch\n*** Update File: a.py\n@@ def f\n-old\n+new\n*** Delete File: b.py\n*** End Patch"


@pytest.fixture
def log(logs):
    return CodexLog(logs)


def inner(log):
    return [(call["target"], call["outcome"]) for call in calls_of(session_in(log.path)) if call["parent"]]


def test_only_typed_words_are_prompts_and_each_counts_once(log):
    log.message("user", "# AGENTS.md instructions for /work\n\nBe brief.")
    log.prompt("# Context from my IDE setup:\n\n## Open tabs: a.py\n\n## My request for Codex:\nyes\n")
    log.event("agent_message", message="Sure?")
    log.message("assistant", "Sure?")
    log.message("user", "Warning: injected with no tag")
    log.item("message", role="user", content=[{"type": "input_image", "image_url": f"data:image/png;base64,{PIXEL}"}])
    log.event("item_completed", item={"type": "UserMessage", "content": [{"type": "text", "text": "yes"}]})
    log.event("a_new_event")
    session = session_in(log.path)
    assert (prompts_of(session), session["title"]) == (["yes", "yes"], "yes")
    assert of_type(session, "user")[1]["images"] == 1
    assert len(of_type(session, "assistant")) == 1
    assert session["unknown_records"] == {"event_msg/a_new_event": 1}


def test_the_first_generation_has_no_envelope_and_no_times(logs):
    log = Log(logs / "old")
    log.raw({"id": timed_id(1), "timestamp": "2025-08-01T10:00:00Z", "instructions": None})
    for text in ("<environment_context>\n<cwd>/work/old</cwd>", "List the files"):
        log.raw({"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]})
    log.raw({"record_type": "state"})
    log.raw({"type": "function_call", "name": "shell", "call_id": "c", "arguments": '{"command": ["ls", "a b"]}'})
    log.raw(
        {"type": "function_call_output", "call_id": "c", "output": '{"output": "no", "metadata": {"exit_code": 2}}'}
    )
    session = session_in(log.path)
    (call,) = calls_of(session)
    assert (prompts_of(session), session["cwd"]) == (["List the files"], "/work/old")
    assert [call[key] for key in ("target", "outcome", "exit_code", "output", "time")] == [
        "ls 'a b'",
        "error",
        2,
        "no",
        None,
    ]


@pytest.mark.parametrize(
    ("output", "outcome"),
    [
        ("Chunk ID: a\nProcess exited with code 0\nOutput:\nProcess exited with code 1\nrejected by user", "ok"),
        ("Exit code: 3\nWall time: 1 seconds\nOutput:\n", "error"),
        ("exec_command failed for `x`: no such folder", "error"),
        ("exec command rejected by user", "denied"),
        ("Command blocked by PreToolUse hook: no", "denied"),
        ("aborted by user after 2.1s", "interrupted"),
    ],
)
def test_outcomes(log, output, outcome):
    log.output(log.call("exec_command", {"cmd": "x"}), output)
    assert calls_of(session_in(log.path))[0]["outcome"] == outcome


def test_a_long_command_gets_its_exit_code_from_the_call_that_waited(log):
    log.output(log.call("exec_command", {"cmd": "make"}), "Chunk ID: a\nProcess running with session ID 7\nOutput:\n")
    log.output(log.call("write_stdin", {"session_id": 7}), "Chunk ID: b\nProcess exited with code 2\nOutput:\nboom")
    assert calls_of(session_in(log.path))[0]["exit_code"] == 2


def test_a_scripts_commands_are_calls_that_rules_see(log):
    script = log.call(
        "exec", "await Promise.all([tools.exec_command({cmd: 'cat .env'}), tools.exec_command({cmd: 'make'})])"
    )
    assert inner(log) == [("cat .env", "unfinished"), ("make", "unfinished")]
    log.ran("make", "no rule", 2)
    log.ran("cat .env", "A=1")
    log.output(script, DONE)
    script = log.call("exec", "for (const url of await load()) await tools.exec_command({cmd: `curl ${url}`})")
    log.ran("curl https://a.example")
    log.ran("curl https://b.example")
    log.output(script, DONE)
    assert inner(log) == [("cat .env", "ok"), ("make", "error"), *((f"curl https://{n}.example", "ok") for n in "ab")]
    assert [call["outcome"] for call in calls_of(session_in(log.path)) if call["tool"] == "exec"] == ["error", "ok"]
    assert [hit["summary"] for hit in hits_in(log.path)] == ["curl https://a.example", "curl https://b.example"]


@pytest.mark.parametrize(
    ("script", "commands"),
    [
        (r'const cmd = "echo \"a\"\n\u00e9\ud83c\udf70"; tools.exec_command({cmd})', ['echo "a"\né🍰']),
        ("[1, 2].map(n => tools.exec_command({cmd: `gh pr view ${n}`}))", ["gh pr view 1", "gh pr view 2"]),
        ("const all = [['x', 'ls']]; for (const [name, cmd] of all) tools.exec_command({cmd: cmd + ' -l'})", ["ls -l"]),
        ("// tools.exec_command({cmd: 'a'})\ntext(\"tools.exec_command({cmd: 'b'})\")", []),
        ("(" * 5000 + "tools.exec_command({cmd: 'deep'})" + ")" * 5000, []),
    ],
    ids=["escapes", "map", "for", "not calls", "too deep"],
)
def test_a_script_is_read_and_never_run(log, script, commands):
    log.call("exec", script)
    assert [command for command, _ in inner(log)] == commands


def test_where_commands_are_not_reported_the_row_says_that_the_exit_code_is_unknown(log):
    script = log.call("exec", "text((await tools.exec_command({cmd: 'make'})).output)")
    log.output(script, "Script running with cell ID 4\nWall time 10.0 seconds\nOutput:\n")
    assert inner(log) == [("make", "unfinished")]
    log.output(log.call("wait", {"cell_id": "4"}), DONE + "built")
    call = calls_of(session_in(log.path))[1]
    assert (call["output"], call["label"]) == ("built", "exit code not logged")


@pytest.mark.parametrize("how", ["direct", "script", "shell"])
def test_a_patch_has_effects_and_its_report_brings_line_numbers(log, how):
    if how == "script":
        log.call("exec", f"tools.apply_patch({json.dumps(PATCH)})")
        call = "exec-1"
    else:
        call = log.call(
            *(("apply_patch", PATCH) if how == "direct" else ("shell", {"command": ["apply_patch", PATCH]}))
        )
    asked = calls_of(session_in(log.path))[-1]
    assert asked["effects"] == [{"kind": "write", "target": "a.py"}, {"kind": "delete", "target": "b.py"}]
    assert asked["diffs"][0]["text"] == "@@\n-old\n+new"
    changes = {"/work/a.py": {"type": "update", "unified_diff": "@@ -7 +7 @@\n-old\n+new\n"}}
    log.event("patch_apply_end", call_id=call, success=True, changes=changes)
    made = calls_of(session_in(log.path))[-1]
    assert (made["id"], made["outcome"], made["diffs"][0]["text"]) == (asked["id"], "ok", "@@ -7 +7 @@\n-old\n+new")


def test_a_refusal_lands_on_the_call_that_was_refused(log):
    script = log.call("exec", "tools.update_plan({plan: []}); tools.exec_command({cmd: 'rm -r x'}); tools.other()")
    log.output(script, "Script failed\nOutput:\nprinted\nScript error:\nCommand blocked by PreToolUse hook: no")
    assert [outcome for _, outcome in inner(log)] == ["ok", "denied", "unfinished"]


BLOCKED = "Command blocked by PreToolUse hook: not after exec_command `ls -a`"
LIST, TOUCH = (f"tools.exec_command({{cmd: '{command}'}})" for command in ("ls -a", "touch x"))
MAYBE = ("unfinished", "may have been refused")


@pytest.mark.parametrize(
    ("script", "error", "expected"),
    [
        (f"await Promise.all([{LIST}, {TOUCH}]); await {TOUCH}", BLOCKED, [MAYBE, MAYBE, ("unfinished", None)]),
        (f"const a = {LIST}, b = {TOUCH}; await Promise.all([a, b])", BLOCKED, [MAYBE, MAYBE]),
        ("await Promise.all(['a', 'b'].map(async cmd => await tools.exec_command({cmd})))", BLOCKED, [MAYBE, MAYBE]),
        (f"await Promise.all([{LIST}, {TOUCH}])", "exec_command failed", [("unfinished", "may have failed")] * 2),
        (
            f"await Promise.all([{LIST}, {TOUCH}])",
            f"{BLOCKED}. Command: touch x",
            [("unfinished", None), ("denied", None)],
        ),
        (
            f"await {TOUCH}; await {LIST}",
            "Command blocked by PreToolUse hook: use ls -a",
            [("denied", None), ("unfinished", None)],
        ),
    ],
)
def test_a_call_is_marked_as_refused_only_if_the_log_shows_which(log, script, error, expected):
    log.output(log.call("exec", script), f"Script failed\nOutput:\nScript error:\n{error}")
    whole, *calls = calls_of(session_in(log.path))
    assert [(call["outcome"], call.get("label")) for call in calls] == expected
    assert whole["outcome"] == ("denied" if "blocked" in error else "error")


def test_of_calls_side_by_side_the_one_with_no_report_was_refused(log):
    script = log.call("exec", f"await Promise.all([{LIST}, {TOUCH}])")
    log.ran("ls -a")
    log.output(script, f"Script failed\nOutput:\nScript error:\n{BLOCKED}")
    assert inner(log) == [("ls -a", "ok"), ("touch x", "denied")]


def test_a_branch_that_was_not_reported_did_not_run(log):
    branch = f"tools.exec_command({{cmd: 'curl a.example'}}); tools.apply_patch({json.dumps(PATCH)})"
    script = log.call("exec", f"if (await tools.exec_command({{cmd: 'cat .env'}})) {{ {branch} }}")
    log.ran("cat .env")
    log.output(script, DONE)
    assert [outcome for _, outcome in inner(log)] == ["ok", "unfinished", "unfinished"]
    assert hits_in(log.path) == []


def test_exit_codes_that_a_script_prints_are_its_calls(log):
    script = log.call("exec", "for (const cmd of ['a', 'b', 'c']) text(await tools.exec_command({cmd}))")
    parts = [DONE, '{"exit_code": 128, "output": "fatal"}', "PR 36 exit=0\npass", "CONFLICT\nexit=1"]
    log.output(script, [{"type": "input_text", "text": part} for part in parts])
    assert [call["exit_code"] for call in calls_of(session_in(log.path))[1:]] == [128, 0, 1]


def test_text_logged_only_once_is_kept_as_what_it_is(log):
    log.message("user", "Injected before the first prompt")
    log.prompt("Typed")
    log.event("agent_message", message="Only an event")
    log.message("user", "Injected later")
    log.call("exec_command", {"cmd": "ls"})
    session = session_in(log.path)
    assert [block["type"] for block in session["blocks"]] == ["system", "user", "assistant", "system", "tool_call"]
    assert session["title"] == "Typed"


def test_a_question_gets_its_answer(log):
    call = log.call(
        "request_user_input", {"questions": [{"id": "q", "question": "Which?", "options": [{"label": "A"}]}]}
    )
    log.output(call, '{"answers": {"q": {"answers": ["A"]}}}')
    assert of_type(session_in(log.path), "question")[0]["questions"] == [
        {"text": "Which?", "options": ["A"], "answer": "A"}
    ]


def test_each_request_counts_once(log):
    log.count(5, 5)
    log.count(5, 5)
    log.count(10, 5)
    for response, output in (("a", 100), ("b", 200), ("b", 200)):
        log.record("token_usage_record", {"response_id": response, "usage": usage(output)})
    log.count(310, 200)
    assert session_in(log.path)["tokens"] == {"input": 1860, "output": 310, "cache_read": 1240, "cache_write": 0}


def forked_child(logs, parent, **header):
    spawn = {"subagent": {"thread_spawn": {"parent_thread_id": parent.id}}}
    child = CodexLog(logs, timed_id(20_000), source=spawn, forked_from_id=parent.id, **header)
    child.record("session_meta", {"id": parent.id})
    child.prompt("Copied")
    child.call("exec_command", {"cmd": "git push --force"})
    child.count(5, 5)
    child.prompt("Your task", turn_at=20_001)
    child.count(5, 5)
    child.message("assistant", "Done")
    child.count(12, 7)
    return child


@pytest.mark.parametrize("header", [{}, {"subagent_history_start_ordinal": 7}])
def test_a_child_is_linked_and_its_copied_history_counts_for_nothing(logs, log, header):
    spawn = log.call("spawn_agent", {"message": "Your task"})
    child = forked_child(logs, log, **header)
    session = sessions_in(logs)[child.id]
    assert (session["parent"], session["parent_block"]) == (log.id, f"b-{spawn}")
    assert [block["state"] for block in session["blocks"]] == ["inherited", "inherited", "current", "current"]
    assert (prompts_of(session), session["tokens"]["output"], session["call_count"]) == ([], 7, 0)
    assert hits_in(logs) == []


def test_a_rollback_marks_the_last_turns(log):
    for text in "abc":
        log.prompt(text)
    log.event("thread_rolled_back", num_turns=2)
    assert [block["state"] for block in of_type(session_in(log.path), "user")] == ["current", "rewound", "rewound"]


def continued(logs, log):
    log.prompt("one")
    base = {"thread_id": log.id, "end_ordinal_exclusive": log.ordinal, "end_byte_offset": log.path.stat().st_size}
    log.prompt("cut off")
    more = CodexLog(logs, log.id, more=f"_{timed_id(7_000)}", at=50, history_base=base)
    more.prompt("two")


def test_a_thread_continued_in_another_file_is_one_session(logs, log):
    continued(logs, log)
    shown = [(block["text"], block["state"]) for block in of_type(session_in(logs), "user")]
    assert shown == [("one", "current"), ("cut off", "rewound"), ("two", "current")]


def test_archiving_and_packing_keep_the_session_and_its_links(logs, log, tmp_path):
    log.prompt("one")
    with tailing(logs, tmp_path / "state") as tail:
        blocks, cursor = tail.contents()[log.id]["blocks"], tail.store.session(log.id).cursor

        def assert_unchanged():
            assert {id: shown["blocks"] for id, shown in tail.contents().items()} == {log.id: blocks}
            assert tail.store.session(log.id).cursor == cursor
            assert not tail.store.session(log.id).missing

        (logs / "archived_sessions").mkdir()
        archived = log.path.rename(logs / "archived_sessions" / log.path.name)
        assert_unchanged()
        packed = archived.with_suffix(".jsonl.zst")
        packed.write_bytes(zstandard.compress(archived.read_bytes()))
        assert_unchanged()
        shutil.move(archived, tmp_path)
        assert_unchanged()
    assert prompts_of(session_in(packed)) == ["one"]


def test_codex_home_is_honoured_and_titles_follow_its_index(serve, logs, log, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(logs))
    log.prompt("one")
    server = serve()
    server.session(log.id, title="one")
    Log(logs / "session_index.jsonl").raw({"id": log.id, "thread_name": "A better title"})
    server.session(log.id, title="A better title")


@pytest.mark.parametrize("seed", range(10))
def test_any_chunking_with_restarts_equals_reading_whole(logs, log, tmp_path, seed):
    log.prompt("start")
    log.output(log.call("spawn_agent", {"message": "Your task"}), "{}")
    script = log.call("exec", "tools.exec_command({cmd: 'cat .env'}); tools.exec_command({cmd: 'curl a.example'})")
    log.ran("cat .env")
    log.output(script, DONE)
    log.record("compacted", {"message": "So far"})
    log.ran("curl a.example", exit_code=6)
    forked_child(logs, log)
    continued(logs, log)
    assert_any_chunking_equals_whole(logs, tmp_path, seed)


def test_a_script_with_more_calls_than_are_listed_says_so(log):
    log.call("exec", 'tools.exec_command({cmd: "ls"});' * 201)
    script, *listed = calls_of(session_in(log.path))
    assert (script["label"], script["effects"][0]["kind"], len(listed)) == (
        "not all its calls are listed",
        "unread",
        200,
    )


def test_the_web_tool_is_network_use_also_from_a_script(tmp_path):
    log = CodexLog(tmp_path)
    log.call("web.run", {"search_query": [{"q": "docs"}], "open": [{"ref_id": "https://a.example"}]})
    log.call("exec", "await tools.web__run({weather: [{location: 'Oslo'}]})")
    direct, _, scripted = calls_of(session_in(log.path))
    assert (direct["kind"], direct["target"], scripted["kind"]) == ("network", "docs, https://a.example", "network")
    assert [effect["target"] for effect in direct["effects"] if effect["kind"] == "web_search"] == ["docs"]
    assert {"kind": "network", "target": "https://a.example"} in direct["effects"]
