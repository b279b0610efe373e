"""Ouroboros runs as sessions."""

import json
import shutil
from contextlib import closing

import pytest

from tests.support.database import Writer
from tests.support.logs import Log
from tests.support.reading import (
    SHARED,
    assert_any_chunking_equals_whole,
    calls_of,
    hits_in,
    needs_shared,
    read_a_batch,
    read_whole,
    sessions_in,
    tailing,
)
from viewer.agents import recognition
from viewer.follow.files import scan
from viewer.scratchpad.writer import append_block


class Run:
    def __init__(self, folder):
        self.folder = folder

    def row(self, name, at, **fields):
        log = Log(self.folder / "logs" / f"{name}.jsonl")
        log.raw({"ts": log.tick(at)} | fields)

    def task(self, task, at, text, **fields):
        self.row("events", at, type="task_received", task={"id": task, "type": "task", "text": text} | fields)

    def tool(self, task, at, tool, args, **fields):
        self.row("tools", at, **{"type": "tool_call", "task_id": task, "tool": tool, "args": args} | fields)

    def chat(self, task, at, direction, text):
        self.row("chat", at, task_id=task, direction=direction, chat_id=1, text=text)

    def rotate(self, name, second):
        (self.folder / "archive").mkdir(exist_ok=True)
        live = self.folder / "logs" / f"{name}.jsonl"
        live.rename(self.folder / "archive" / f"{name}_20260302T1200{second:02}.jsonl")
        live.touch()


@pytest.fixture
def run(logs):
    return Run(logs)


def by_task(folder):
    return {session["native_id"]: session for session in sessions_in(folder).values()}


def story(run):
    run.chat("one", 0, "in", "Fix it")
    run.task("one", 1, "Fix it")
    run.task("two", 1, "Look it up", parent_task_id="one")
    run.tool("one", 2, "read_file", {"path": ".env"}, type="tool_call_started", invocation_id="i1")
    run.rotate("tools", 2)
    run.tool("one", 3, "read_file", {"path": ".env"}, invocation_id="i1", status="ok", result_preview="KEY")
    run.tool("one", 9, "browse_page", {"url": "https://a.example"}, type="tool_call_timeout", invocation_id="i1")
    run.tool("two", 5, "run_command", {"cmd": ["curl", "a.example"]}, status="safety_blocked", is_error=True)
    run.chat("one", 4, "in", "And hurry")
    run.chat("one", 10, "out", "Fixed")
    run.row("events", 6, type="llm_round", task_id="one", model="m", prompt_tokens=50, completion_tokens=7)
    run.row("events", 7, type="task_error", task_id="two", error="Gave up")
    run.row("events", 10, type="task_done", task_id="one", status="completed")


def test_each_task_is_a_session_in_the_order_of_time(run, logs):
    story(run)
    one, two = (by_task(logs)[task] for task in ("one", "two"))
    shown = [block.get("text") or block.get("tool") or block["label"] for block in one["blocks"]]
    assert shown == ["Fix it", "read_file", "And hurry", "Fixed", "Task completed"]
    assert (one["status"], one["tokens"]["output"], calls_of(one)[0]["outcome"]) == ("ended", 7, "ok")
    assert (two["status"], two["parent"], calls_of(two)[0]["outcome"]) == ("failed", one["id"], "denied")
    assert [(hit["session"], hit["evidence"][0]["session"]) for hit in hits_in(logs)] == [(two["id"], one["id"])]


def test_the_flat_generations_rows(run, logs):
    run.row("tools", 1, tool="repo_read", task_id="one", args={"path": "a"}, result_preview="⚠️ no such file")
    run.row("tools", 1, tool="repo_read", task_id="one", args={"path": "a"}, result_preview="⚠️ no such file")
    run.row("progress", 2, direction="out", chat_id=1, text="Working")
    tasks = by_task(logs)
    assert [call["outcome"] for call in calls_of(tasks["one"])] == ["error", "error"]
    assert tasks["Outside any task"]["blocks"][0]["text"] == "Working"


def said(session):
    return [block.get("text") or block.get("tool") or block["label"] for block in session["blocks"]]


def flat_story(run):
    run.row("chat", 0, direction="in", chat_id=1, text="Fix it")
    run.task("one", 1, "Fix it")
    run.row("progress", 2, direction="out", chat_id=1, text="Working")
    run.row("tools", 3, tool="run_shell", args={"cmd": "sleep 999"}, result_preview="⚠️ TOOL_TIMEOUT")
    run.task("two", 4, "Look it up")
    run.row("progress", 5, direction="out", chat_id=1, text="Either")
    run.row("events", 6, type="task_done", task_id="two")
    run.row("chat", 7, direction="out", chat_id=1, text="Fixed")
    run.row("events", 8, type="task_done", task_id="one")
    run.row("chat", 9, direction="out", chat_id=1, text="Idle")


def test_a_flat_row_belongs_to_the_only_task_that_was_running(run, logs):
    flat_story(run)
    assert {task: said(session) for task, session in by_task(logs).items()} == {
        "one": ["Fix it", "Working", "run_shell", "Fixed", "Task done"],
        "two": ["Look it up", "Task done"],
        "Outside any task": ["It started task one.", "Either", "Idle"],
    }


def test_no_chat_row_is_dropped(run, logs):
    run.task("one", 0, "Fix it")
    run.chat("", 1, "in", "STOP do not push")
    run.chat("", 2, "system", "Restarting")
    blocks = by_task(logs)["Outside any task"]["blocks"]
    assert [(one["type"], one["text"]) for one in blocks] == [("user", "STOP do not push"), ("system", "Restarting")]


def test_messages_that_only_started_tasks_make_no_session_of_their_own(run, logs, tmp_path):
    with tailing(logs, tmp_path / "state") as tail:
        run.chat("", 0, "in", "Fix it")
        tail.look()
        assert len(tail.contents()) == 1
        run.task("one", 1, "Fix it")
        tail.look()
        assert tail.contents() == read_whole(logs) and list(by_task(logs)) == ["one"]
        run.chat("", 5, "in", "Fix it")
        assert said(by_task(logs)["Outside any task"]) == ["It started task one.", "Fix it"]


def test_with_no_status_the_exit_code_tells_the_outcome(run, logs):
    for second, preview in enumerate(("exit_code=1\n1 failed", "exit_code=-9", "exit_code=0\nfine")):
        run.row("tools", second, tool="run_shell", task_id="one", args={"cmd": "pytest"}, result_preview=preview)
    assert [call["outcome"] for call in calls_of(by_task(logs)["one"])] == ["error", "error", "ok"]


@pytest.mark.parametrize("told", [story, flat_story])
@pytest.mark.parametrize("seed", range(15))
def test_any_chunking_with_restarts_equals_reading_whole(run, logs, tmp_path, seed, told):
    told(run)
    assert_any_chunking_equals_whole(logs, tmp_path, seed)


@pytest.mark.parametrize("while_down", [False, True])
def test_rotation_loses_and_repeats_nothing(run, logs, tmp_path, while_down):
    run.tool("one", 0, "read_file", {"path": "0"})
    with tailing(logs, tmp_path / "state") as tail:
        (session,) = tail.contents()
        epoch = tail.store.session(session).epoch
        for second in range(1, 5):
            run.tool("one", second, "read_file", {"path": str(second)})
            run.rotate("tools", second)
            if not while_down:
                tail.look()
        run.tool("one", 5, "read_file", {"path": "5"})
        if while_down:
            tail.restart()
        assert [block["target"] for block in tail.contents()[session]["blocks"]] == list("012345")
        assert tail.contents() == read_whole(logs)
        assert tail.store.session(session).epoch == epoch


@pytest.mark.parametrize("with_old_stamp", [False, True])
def test_an_archive_may_be_noticed_before_the_new_live_file(run, logs, tmp_path, with_old_stamp):
    run.tool("one", 0, "read_file", {"path": "0"})
    with tailing(logs, tmp_path / "state") as tail:
        (session,) = tail.contents()
        before = scan([str(logs)]).files if with_old_stamp else {}
        run.rotate("tools", 1)
        tail.pipeline.notice(before | scan([str(logs / "archive")]).files)
        read_a_batch(tail.pipeline, *tail.pipeline.pending)
        assert tail.contents() == read_whole(logs)
        assert tail.store.session(session).rewrite is None


def test_the_default_folder_is_followed_live_with_its_database_and_scratchpad(serve, home):
    run = Run(home / "Ouroboros/data")
    run.task("one", 0, "Fix it")
    run.chat("one", 1, "out", "Imported")
    append_block(run.folder, "Remember this")
    (session,), server = sessions_in(run.folder), serve()
    with closing(Writer(run.folder)) as writer:
        writer.say("Imported", ts=json.loads((run.folder / "logs/chat.jsonl").read_text())["ts"])
        for number, text in enumerate(("New", "Newer")):
            writer.say(text, ts=f"2026-03-02T12:00:0{2 + number}Z")
            server.session(session, block_count=3 + number)
        writer.disconnect()
    run.rotate("events", 1)
    run.row("events", 9, type="task_done", task_id="one")
    assert server.session(session, status="ended", block_count=5)["rewrite"] is None
    newer = server.get(f"/api/sessions/{session}/blocks")["blocks"][3]
    assert "Newer" in server.http.get(f"/sessions/{session}/blocks/{newer['id']}/raw").text
    assert server.get(f"/api/sessions/{session}/scratchpad")["blocks"][0]["content"] == "Remember this"
    assert [path.name for path in (run.folder / "state").iterdir()] == ["dialog.sqlite"]


def test_its_settings_are_never_opened(run, logs, monkeypatch):
    run.task("one", 0, "Fix it")
    for name in ("settings.json", "settings.json.bak"):
        shutil.copy(logs / "logs/events.jsonl", logs / name)
    opened, open_tail = [], recognition.open_tail
    monkeypatch.setattr(recognition, "open_tail", lambda path: opened.append(path) or open_tail(path))
    assert list(by_task(logs)) == ["one"]
    assert opened == [str(logs / "logs/events.jsonl")]


@needs_shared
def test_real_data_folders():
    tasks = by_task(SHARED / "ouroboros")
    shown = {task: (one["status"], len(calls_of(one)), one["failure_count"]) for task, one in tasks.items()}
    assert shown == {
        "a1b2c3d4": ("ended", 15, 1),
        "0e9f8d7c": ("ended", 4, 1),
        "77aa55cc": ("unknown", 1, 0),
        "c0ffee12": ("unknown", 3, 1),
    }
    assert sum(block["type"] == "assistant" for block in tasks["c0ffee12"]["blocks"]) == 2
    assert not any(one["problems"] or one["unknown_records"] for one in tasks.values())
