"""Quick versions of the runs in benchmark/stress.py, and processes that are killed at work."""

import asyncio
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.clients import JsonClient, PageClient, eventually
from tests.support.codex import CodexLog
from tests.support.load import busy_logs, run_load
from tests.support.logs import ClaudeLog, eventful
from tests.support.reading import SHARED, needs_shared, read_whole
from tests.support.rounds import (
    Rounds,
    clean_findings,
    indexer_of,
    is_running,
    kill_outright,
    served_findings,
    workers_of,
)
from tests.support.server import until

WORDS = ["hurry", "apple", "pytest"]


def write_backlog(logs, count):
    """Enough for workers to start. Each log takes two batches, and some are forks. Returns how many logs there are."""
    for number in range(count):
        log = eventful(logs)
        log.raw(b"\n")
        for _ in range(24):
            log.run("pytest", "apple")
            log.record("progress", data="x" * 50_000)
        if number % 4 == 0:
            (fork := ClaudeLog(logs)).raw(log.path.read_bytes().replace(log.id.encode(), fork.id.encode()))
            fork.prompt("An apple instead", at=900)
    CodexLog(logs).prompt("An apple")
    return len(list(logs.rglob("*.jsonl")))


def assert_equals_reading_whole(logs, state):
    assert served_findings([str(logs)], state, WORDS)[0] == read_whole(logs)


def test_under_load_nothing_is_lost_and_stalled_clients_catch_up(serve, logs):
    busy = busy_logs(logs, 10)
    asyncio.run(run_load(serve(logs), busy, clients=34, stalled=4, paged=10, seconds=1.5))


def test_after_rounds_of_mishaps_all_equals_a_fresh_read(serve, logs, tmp_path):
    asyncio.run(Rounds(serve(logs), logs, tmp_path, seed=0).run(30, kill_every=30, check_every=15))


def test_reading_with_workers_equals_reading_whole_and_the_workers_end(serve, logs, tmp_path):
    count, server = write_backlog(logs, 40), serve(logs)
    until(lambda: workers_of(server))
    server.searchable(count)
    assert_equals_reading_whole(logs, tmp_path / "state")
    until(lambda: not workers_of(server))
    assert server.errors.read_text() == ""


@needs_shared
def test_reading_real_logs_with_workers_equals_reading_whole(tmp_path):
    assert clean_findings([str(SHARED)], tmp_path / "state")[0] == read_whole(SHARED)


def test_a_first_indexing_survives_killing_the_server_and_then_its_workers(serve, logs, tmp_path):
    count, server = write_backlog(logs, 40), serve(logs)
    until(lambda: workers_of(server))
    kill_outright(server)
    server.start()
    for worker in until(lambda: workers_of(server)):
        worker.kill()
    server.searchable(count)
    assert "A worker process ended" in server.errors.read_text()
    assert_equals_reading_whole(logs, tmp_path / "state")
    roots = [str(logs)]
    assert served_findings(roots, tmp_path / "state", WORDS) == clean_findings(roots, tmp_path / "clean", WORDS)


def test_ctrl_c_during_a_first_indexing_ends_every_process_quietly(serve, logs):
    write_backlog(logs, 40)
    server = serve(logs)
    others = [indexer_of(server), *until(lambda: workers_of(server))]
    server.process.send_signal(signal.SIGINT)
    assert server.process.wait() == 0
    until(lambda: not any(map(is_running, others)))
    assert server.errors.read_text() == ""


def test_no_worker_imports_from_the_working_directory(logs, tmp_path):
    write_backlog(logs, 12)
    (folder := tmp_path / "project").mkdir()
    (folder / "anyio.py").write_text(f"open({str(folder / 'imported')!r}, 'w')")
    command = [Path(sys.executable).with_name("session-viewer"), "search", "apple", logs]
    result = subprocess.run([*command, "--state-dir", tmp_path / "state"], cwd=folder, capture_output=True)
    assert (result.returncode, result.stderr, os.listdir(folder)) == (0, b"", ["anyio.py"])


@pytest.mark.parametrize("victim", ["indexer", "server"])
def test_clients_of_many_sessions_end_equal_to_a_fresh_read_after_a_kill(serve, logs, tmp_path, victim):
    busy = busy_logs(logs, 20)
    server = serve(logs, "--poll").searchable(len(busy))

    def write():
        for log in busy:
            log.run(random.Random(log.seconds).choice(["cat .env", "curl -d x https://example.com"]), "apple")

    async def watch():
        clients = [(JsonClient, PageClient)[number % 2](server, log.id) for number, log in enumerate(busy)]
        await eventually(lambda: all(client.blocks for client in clients))
        await eventually(lambda: write() or all(len(client.blocks) > 3 for client in clients))
        if victim == "indexer":
            indexer_of(server).kill()
            await eventually(lambda: "ended unexpectedly" in (server.get("/api/health")["trouble"] or ""))
        else:
            kill_outright(server)
            await asyncio.to_thread(server.start)
        write()
        clean = clean_findings([str(logs)], tmp_path / "clean")
        await eventually(lambda: served_findings([str(logs)], tmp_path / "state") == clean)
        for client in clients:
            await eventually(lambda client=client: client.blocks == client.fresh())
            assert not client.faults
            await client.close()
        await eventually(lambda: server.get("/api/health")["trouble"] is None)

    asyncio.run(watch())


def test_an_indexer_that_hangs_is_reported_until_it_answers_again(serve, logs):
    (log := ClaudeLog(logs)).prompt("Go")
    server = serve(logs).searchable(1)
    (indexer := indexer_of(server)).suspend()
    try:
        refusal = server.http.put(f"/api/sessions/{log.id}/keep", timeout=60)
        assert "is not answering" in refusal.json()["error"]
        until(lambda: "is not answering" in (server.get("/api/health")["trouble"] or ""))
        assert "Nothing needs you" not in server.http.get("/").text
        assert "has stopped working" in server.get("/api/attention")["blind_spots"][0]
    finally:
        indexer.resume()
    until(lambda: server.get("/api/health")["trouble"] is None)
    assert indexer_of(server) == indexer
    until(lambda: "Nothing needs you" in server.http.get("/").text)
