"""The pipeline's promises: any way of reading gives the same result, and cost follows the change."""

import os
import shutil

import pytest

from tests.support.logs import ClaudeLog, eventful
from tests.support.reading import (
    assert_any_chunking_equals_whole,
    read_a_batch,
    read_whole,
    tailing,
)
from viewer.agents.registry import ADAPTERS
from viewer.cli.main import main
from viewer.follow import tail as tail_module


@pytest.fixture
def tail(logs, tmp_path):
    with tailing(logs, tmp_path / "state") as running:
        yield running


def texts(tail, log):
    return [block["text"] for block in tail.contents()[log.id]["blocks"]]


def header(tail, log):
    tail.look()
    return tail.store.sessions.get(log.id)


@pytest.mark.parametrize("seed", range(15))
def test_any_chunking_with_restarts_equals_reading_whole(logs, tmp_path, seed):
    eventful(logs)
    assert_any_chunking_equals_whole(logs, tmp_path, seed)


def test_byte_by_byte_equals_reading_whole(logs, tail):
    log = ClaudeLog(logs)
    log.raw(b"\xef\xbb\xbf")
    log.prompt("naïve 🍰")
    log.raw(b'{"broken\r\n{"type":"a"} {"type":"b"}junk\n')
    log.run("ls", "one")
    data = log.path.read_bytes()
    log.path.unlink()
    for index in range(len(data)):
        log.raw(data[index : index + 1])
        tail.look()
    assert tail.contents() == read_whole(logs)
    assert [problem["line"] for problem in tail.contents()[log.id]["session"]["problems"]] == [2, 3]


def test_a_restart_between_any_two_batches_loses_nothing(logs, tail):
    eventful(logs)
    whole = read_whole(logs)
    tail.restart()
    restarts = 0
    while tail.pipeline.pending:
        read_a_batch(tail.pipeline, next(iter(tail.pipeline.pending)), 1)
        tail.restart()
        restarts += 1
    assert restarts > 20
    assert tail.contents() == whole


def test_a_half_written_line_waits(log, tail):
    log.prompt("one")
    log.raw(b'{"type": "user", "message": {"content": "tw')
    assert texts(tail, log) == ["one"]
    assert (header(tail, log).problem_count, header(tail, log).waiting_bytes) == (0, 43)
    log.raw(b'o"}}')
    assert texts(tail, log) == ["one", "two"]
    assert header(tail, log).waiting_bytes == 0


def test_a_restart_reads_only_changed_files_and_keeps_the_count(logs, tail):
    quiet, busy = ClaudeLog(logs), ClaudeLog(logs)
    quiet.prompt("a")
    busy.prompt("b")
    before = header(tail, busy).cursor
    busy.say("c")
    tail.restart()
    assert list(tail.pipeline.pending) == [busy.id]
    assert header(tail, busy).cursor == (2, before.epoch)


@pytest.mark.skipif(not os.path.exists("/proc/self/io"), reason="only Linux counts the bytes that a process reads")
def test_an_append_reads_only_new_bytes(log, tail):
    def bytes_read():
        with open("/proc/self/io") as counters:
            return int(counters.readline().split()[1])

    log.prompt("one")
    log.raw({"type": "progress", "padding": "x" * 5_000_000})
    tail.look()
    log.say("two")
    before = bytes_read()
    assert texts(tail, log) == ["one", "two"]
    assert bytes_read() - before < 200_000


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("change", ["truncate", "empty", "rename over", "same size", "longer", "edited and grown"])
def test_a_rewritten_log_is_read_again(logs, tail, change, restart):
    log = ClaudeLog(logs, name="any name.log")
    for word in ("aaa", "bbb", "ccc"):
        log.prompt(word)
    epoch, data = header(tail, log).epoch, log.path.read_bytes()
    new, how, expected = {
        "truncate": (data[: data.index(b"\n") + 1], "truncated", ["aaa"]),
        "empty": (b"", "truncated", []),
        "rename over": (data.replace(b'"bbb"', b'"xyz"'), "replaced", ["aaa", "xyz", "ccc"]),
        "same size": (data.replace(b'"aaa"', b'"xyz"'), "replaced", ["xyz", "bbb", "ccc"]),
        "longer": (data.replace(b'"aaa"', b'"a longer one"'), "replaced", ["a longer one", "bbb", "ccc"]),
        "edited and grown": (data.replace(b'"aaa"', b'"xyz"') + b"\n", "replaced", ["xyz", "bbb", "ccc"]),
    }[change]
    if change == "rename over":
        (logs / "new").write_bytes(new)
        (logs / "new").replace(log.path)
    else:
        log.path.write_bytes(new)
    if restart:
        tail.restart()
    if restart and change == "empty":
        assert tail.contents() == {}
        return
    assert texts(tail, log) == expected
    assert header(tail, log).rewrite.how == how
    assert header(tail, log).epoch != epoch
    assert header(tail, log).last_event == len(expected)


def test_a_log_saved_again_with_more_lines_is_only_appended_to(log, logs, tail):
    log.prompt("one")
    epoch = header(tail, log).epoch
    log.say("two")
    shutil.copy(log.path, logs / "new")
    (logs / "new").replace(log.path)
    assert texts(tail, log) == ["one", "two"]
    assert header(tail, log).epoch == epoch


def test_a_file_that_now_holds_another_session_lists_that_one(logs, tail):
    first = ClaudeLog(logs, name="current.jsonl")
    first.prompt("first")
    tail.look()
    first.path.write_bytes(b"")
    second = ClaudeLog(logs, name="current.jsonl")
    second.prompt("second, which is longer")
    assert texts(tail, second) == ["second, which is longer"]
    assert header(tail, first).missing


def test_a_deleted_log_is_marked_until_it_returns_or_the_viewer_restarts(log, tail):
    log.prompt("one")
    tail.look()
    data = log.path.read_bytes()
    log.path.unlink()
    assert header(tail, log).missing
    assert texts(tail, log) == ["one"]
    log.raw(data)
    assert not header(tail, log).missing
    log.path.unlink()
    tail.restart()
    assert tail.contents() == {}


def test_a_line_past_the_limit_costs_that_line_only(log, tail, monkeypatch):
    monkeypatch.setattr(tail_module, "LINE_BYTES", 1000)
    log.prompt("one")
    log.raw(b'{"type": "progress", "data": "' + b"x" * 1500)
    tail.look()
    log.raw(b"x" * 2500 + b'"}\n')
    log.say("two")
    assert texts(tail, log) == ["one", "two"]
    (problem,) = tail.contents()[log.id]["session"]["problems"]
    assert problem["line"] == 2
    assert "longer than the limit" in problem["message"]


@pytest.mark.parametrize("damage", ["deleted", "overwritten", "another version"])
def test_a_useless_index_is_rebuilt_with_the_same_ids(logs, tail, damage):
    eventful(logs)
    before, path = tail.contents(), tail.index.path
    if damage == "another version":
        tail.store.db.executescript("DROP TABLE blocks; PRAGMA user_version = 7")
    tail.close()
    if damage == "deleted":
        path.unlink()
    elif damage == "overwritten":
        path.write_bytes(b"not a database" * 1000)
    tail.restart()
    assert tail.contents() == before


def test_a_file_name_need_not_be_utf8(logs, tail):
    log = ClaudeLog(logs, name=os.fsdecode(b"caf\xe9.jsonl"))
    log.prompt("one")
    tail.look()
    tail.restart()
    assert not tail.pipeline.pending
    assert header(tail, log).path.endswith("caf\ufffd.jsonl")


def fail_on(monkeypatch, words):
    """Have the adapter run out of memory on any record with these words."""
    feed = ADAPTERS["claude"].feed

    def failing(adapter, record):
        if words in repr(record):
            raise MemoryError
        feed(adapter, record)

    monkeypatch.setattr(ADAPTERS["claude"], "feed", failing)


def test_a_failure_of_the_viewer_is_shown_until_the_log_is_read(logs, tail, monkeypatch):
    known, new = ClaudeLog(logs), ClaudeLog(logs)
    known.prompt("Hello")
    tail.look()
    with monkeypatch.context() as patch:
        fail_on(patch, "Huge")
        known.say("Huge")
        new.prompt("Huge")
        assert "MemoryError" in header(tail, known).notes[0]
        assert [*tail.pipeline.catalog.passed_over] == [str(new.path)]
    known.say("More")
    new.say("More")
    assert tail.contents() == read_whole(logs)
    assert not tail.pipeline.catalog.passed_over


def test_check_does_not_pass_a_log_on_which_the_viewer_failed(logs, monkeypatch, capsys):
    ClaudeLog(logs).prompt("Huge")
    ClaudeLog(logs).run("git push --force")
    fail_on(monkeypatch, "Huge")
    assert main(["check", str(logs)]) == 2
    printed = capsys.readouterr()
    assert "1 hit" in printed.out
    assert "the result is incomplete" in printed.err
