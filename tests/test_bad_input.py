"""Whatever is wrong with a record costs that record only."""

import json
import random
import tracemalloc

import pytest

from tests.support.codex import CodexLog
from tests.support.logs import ClaudeLog, eventful
from tests.support.reading import (
    SHARED,
    needs_shared,
    prompts_of,
    read_a_batch,
    read_whole,
    session_in,
    sessions_in,
    tailing,
)
from viewer.web.pager import Run, render_run

ODD_VALUES = [None, True, -1, 10**30, 1.5, "", "x", "\x1b[31m\x00", [], [1, None], {}, {"type": 1}, [{"type": "text"}]]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"[1]", "not an object"),
        (b"null", "not an object"),
        (b'{"type": "user", "mess', "not valid JSON"),
        (b"\x00\xff\xfe", "not valid JSON"),
        (b'{"type": "user", "message": 5}', "no message content"),
        (b'{"a":' * 250 + b"1" + b"}" * 250, "nested"),
        (b"[" * 100_000, "nested"),
    ],
    ids=lambda value: repr(value[:12]),
)
def test_a_bad_line_is_one_problem_and_its_neighbours_are_unharmed(log, line, cause):
    log.prompt("before")
    log.raw(line + b"\n")
    log.prompt("after")
    session = session_in(log.path)
    (problem,) = session["problems"]
    assert (prompts_of(session), problem["line"]) == (["before", "after"], 2)
    assert cause in problem["message"]


def test_bad_characters_become_the_replacement_character(log):
    log.run("ls", "ONE TWO")
    log.path.write_bytes(log.path.read_bytes().replace(b"ONE", rb"\udcb2").replace(b"TWO", b"\xff"))
    session = session_in(log.path)
    assert (session["blocks"][0]["output"], session["problems"]) == ("\ufffd \ufffd", [])


def test_unknown_kinds_are_counted_and_are_no_problem(log):
    log.raw({"type": "new-kind", "sessionId": "s"})
    log.raw({"type": "new-kind"})
    log.record("attachment", attachment={"type": "novel"})
    session = session_in(log.path)
    assert (session["unknown_records"], session["problems"]) == ({"new-kind": 2, "attachment/novel": 1}, [])


def test_a_log_saved_on_windows_reads_the_same(logs):
    log = eventful(logs)
    before = sessions_in(logs)
    log.path.write_bytes(b"\xef\xbb\xbf" + log.path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n\r\n")
    assert sessions_in(logs) == before


def test_huge_lines_are_read_in_bounded_memory_and_let_other_logs_have_their_turn(logs, tmp_path):
    claude, codex = ClaudeLog(logs), CodexLog(logs)
    for _ in range(30):
        claude.record("progress", data={"output": "x" * 3_000_000})
    codex.record("compacted", {"replacement_history": ["x" * 10_000_000]})
    with tailing(logs, tmp_path / "state") as tail:
        tracemalloc.start()
        read_a_batch(tail.pipeline, claude.id)
        assert tail.store.session(claude.id).read_share < 0.1
        tail.look()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert tail.contents()[codex.id]["blocks"][0]["type"] == "gap"
    assert peak < 60_000_000


def mangled(value, chance):
    if chance.random() < 0.03:
        return chance.choice(ODD_VALUES)
    if isinstance(value, dict):
        return {key: mangled(item, chance) for key, item in value.items() if chance.random() > 0.02}
    return [mangled(item, chance) for item in value] if isinstance(value, list) else value


def assert_mangled_logs_open(files, folder, state, seed):
    chance = random.Random(seed)
    for number, file in enumerate(files):
        lines = [
            line for line in file.read_text(errors="replace").split("\n") if line.endswith("}") and "}{" not in line
        ]
        records = [json.loads(lines[0]), *(mangled(json.loads(line), chance) for line in lines[1:400])]
        (folder / f"{number}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    with tailing(folder, state) as tail:
        assert tail.contents() == read_whole(folder)
        store = tail.store
        sessions = store.sessions.latest()
        pages = [render_run(session, Run("reset", store.blocks.after(session.id, 0))) for session in sessions]
    assert any("data-block" in page for page in pages)


@pytest.mark.parametrize("seed", range(10))
def test_values_of_the_wrong_type_break_nothing(logs, tmp_path, seed):
    assert_mangled_logs_open([eventful(tmp_path / "source").path], logs, tmp_path / "state", seed)


@needs_shared
@pytest.mark.parametrize("seed", range(3))
def test_values_of_the_wrong_type_break_nothing_in_real_logs(logs, tmp_path, seed):
    assert_mangled_logs_open(sorted((SHARED / "recorded").rglob("*.jsonl")), logs, tmp_path / "state", seed)


def test_a_number_written_as_text_is_that_number(log):
    log.prompt("Go")
    log.record("system", subtype="turn_duration", durationMs="2200")
    assert session_in(log.path)["blocks"][-1]["seconds"] == 2.2
