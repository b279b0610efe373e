"""Measures what a hook adds to a call, and what held requests do to a live session."""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmark.corpus import write_many
from benchmark.rules import appending, spread, wait_for_index
from tests.support.hooks import HookedAgent, Running
from tests.support.load import busy_logs
from tests.support.logs import ClaudeLog
from tests.support.processes import cpu_seconds
from tests.support.server import Server, until

BACKLOG_MB, HISTORY_CALLS, CALLS, HELD, APPENDS = 200, 100, 200, 50, 100
BARE = f"{sys.executable} -I -S -c pass 2>/dev/null || true"


def milliseconds(start: Callable[[], Running]) -> float:
    """`wait` with no time-out, because with one it polls."""
    began, running = time.perf_counter(), start()
    running.process.wait()
    taken = (time.perf_counter() - began) * 1000
    assert running.reply() is None
    return taken


def added(agent: HookedAgent, goes_on: Callable[[int], bool]) -> str:
    """Each hook before a call, less a bare Python start straight before it."""
    differences: list[float] = []
    while len(differences) < 2 or goes_on(len(differences)):
        call = agent.call(f"grep -n TODO src/module_{len(differences)}.py | head")
        bare = milliseconds(lambda: Running(BARE, b"", {}))
        differences.append(milliseconds(lambda call=call: agent.send("before", **call)) - bare)
        agent.send("after", **call).reply()
    return spread(differences)


def lines(server: Server, live: ClaudeLog) -> str:
    with appending(server, live) as delays:
        until(lambda: len(delays) >= APPENDS)
    return spread(delays)


def measure(server: Server, live: ClaudeLog, state: Path) -> dict[str, object]:
    def is_indexing(_: int) -> bool:
        return (progress := server.get("/api/health")["indexing"])["done"] < progress["total"]

    server.session(live.id)
    agent = HookedAgent("claude", state, live.id)
    figures: dict[str, object] = {"added_during_first_indexing_ms": added(agent, is_indexing)}
    wait_for_index(server)
    until(lambda: len(set(server.get("/api/health")["indexing"].values())) == 1)
    began = cpu_seconds(server)
    figures["added_ms"] = added(agent, lambda count: count < CALLS)
    figures["viewer_cpu_ms_for_both_hooks_of_a_call"] = round((cpu_seconds(server) - began) / CALLS * 1000, 1)
    figures["line_ms"] = lines(server, live)
    waiting = busy_logs(live.path.parent, HELD)
    held = [HookedAgent("claude", state, server.session(log.id)["id"]).prompt("make") for log in waiting]
    until(lambda: len(server.get("/api/approvals")["approvals"]) == HELD)
    figures[f"line_with_{HELD}_held_ms"] = lines(server, live)
    server.kill()
    assert [one.reply() for one in held] == [None] * HELD
    return figures


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        scratch, figures = Path(temporary), {}
        os.environ["HOME"] = temporary
        write_many(scratch / "logs", BACKLOG_MB)
        for name, flags in (("reporting", []), ("enforcing", ["--enforce"])):
            live = ClaudeLog(scratch / "logs", start=datetime.now(UTC) - timedelta(minutes=10))
            for number in range(HISTORY_CALLS):
                live.run(f"pytest -q tests/test_{number}.py", "1 passed")
            server = Server(["serve", scratch / "logs", "--state-dir", scratch / name, *flags], scratch / "errors.txt")
            try:
                figures[name] = measure(server, live, scratch / name)
            finally:
                server.kill()
        figures["viewer_off_added_ms"] = added(
            HookedAgent("claude", scratch / "enforcing"), lambda count: count < CALLS
        )
        print(json.dumps(figures | {"load": os.getloadavg()[0]}, indent=2))


if __name__ == "__main__":
    main()
