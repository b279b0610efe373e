"""Measures trying a rule on 100,000 stored calls, and what that does to a live session."""

import json
import os
import random
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.support.logs import ClaudeLog
from tests.support.processes import memory_mb
from tests.support.server import Server

SESSIONS, CALLS_EACH, APPENDS = 200, 500, 60
DRAFT = """
id: read-then-push
then: warn
when:
  effects: push
  args: {command: origin}
  chain:
    - {kind: read, target: '\\.py$', within_seconds: 60}
    - {effects: test, outcome: error}
"""


def write_history(folder: Path) -> None:
    chance = random.Random(1)
    for number in range(SESSIONS):
        log = ClaudeLog(folder, start=datetime.now(UTC) - timedelta(hours=number + 1))
        log.prompt("Make the tests pass")
        for _ in range(CALLS_EACH):
            path = f"src/module_{chance.randrange(5000)}.py"
            commands = [f"pytest -q {path}", f"grep -n TODO {path} | head", "git commit -am fix && git push origin"]
            if chance.random() < 0.5:
                log.read(path)
            else:
                log.run(chance.choices(commands, [10, 10, 1])[0], "output\n" * 20, error=chance.random() < 0.1)


@contextmanager
def appending(server: Server, log: ClaudeLog) -> Iterator[list[float]]:
    """Times lines from the write to the JSON stream, in milliseconds, for as long as the block runs."""
    delays: list[float] = []
    done = threading.Event()

    def work() -> None:
        with server.events(log.id, server.cursor(log.id)) as messages:
            while not done.wait(0.05):
                log.say("Progress")
                written = time.perf_counter()
                next(messages)
                delays.append((time.perf_counter() - written) * 1000)

    worker = threading.Thread(target=work)
    worker.start()
    yield delays
    done.set()
    worker.join()


def spread(delays: list[float]) -> str:
    p95 = statistics.quantiles(delays, n=20, method="inclusive")[-1]
    return f"p50 {statistics.median(delays):.0f}, p95 {p95:.0f} (of {len(delays)})"


def wait_for_index(server: Server) -> None:
    while not (progress := server.get("/api/health")["indexing"])["done"] == progress["total"] > 0:
        time.sleep(0.1)


def measure(server: Server, live: ClaudeLog, began: float) -> dict[str, object]:
    wait_for_index(server)
    figures: dict[str, object] = {"index_s": round(time.monotonic() - began, 1)}
    with appending(server, live) as quiet:
        while len(quiet) < APPENDS:
            time.sleep(0.1)
    with appending(server, live) as busy:
        dry_runs = [server.http.post("/api/rules/try", content=DRAFT) for _ in range(5)]
    return figures | {
        "append_to_stream_ms": spread(quiet),
        "calls_tried": dry_runs[0].json()["calls"],
        "dry_run_hits": sum(dry_runs[0].json()["counts"].values()),
        "dry_run_s": round(statistics.median(dry_run.elapsed.total_seconds() for dry_run in dry_runs), 2),
        "append_during_dry_runs_ms": spread(busy),
        "memory_mb": round(memory_mb(server)),
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        os.environ["HOME"] = temporary
        write_history(scratch / "logs")
        live = ClaudeLog(scratch / "logs")
        live.prompt("Keep me posted")
        began = time.monotonic()
        server = Server(["serve", scratch / "logs", "--state-dir", scratch / "state"], scratch / "errors.txt")
        try:
            print(json.dumps(measure(server, live, began), indent=2))
        finally:
            server.kill()


if __name__ == "__main__":
    main()
