"""Whether cost follows the change: each shape is measured at a small size and a large one, in processor time."""

import base64
import json
import os
import time
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from benchmark.scale import wait_until_idle
from benchmark.stress import scratch_folder
from tests.support.logs import ClaudeLog
from tests.support.processes import cpu_seconds, memory_mb
from tests.support.server import Server

LIVE_CALLS, LIVE_GAP_S = 20, 0.3
FLAG_EVERY_CALL = "rules: [{id: all, then: block, severity: high}]"
# As many requests at once as a browser makes.
CONNECTIONS = 6


def write_calls(folder: Path, count: int, output: str = "done") -> ClaudeLog:
    log = ClaudeLog(folder)
    for number in range(count):
        if number % 10 == 0:
            log.prompt(f"Step {number}", at=log.seconds + 0.1)
        log.run(f"ls folder{number}", output, at=log.seconds + 0.1)
    return log


def write_sub_agents(folder: Path, count: int, *, related: bool = True) -> ClaudeLog:
    log = ClaudeLog(folder)
    log.prompt("Share out the work")
    for number in range(count):
        call = log.call("Agent", {"prompt": f"Job {number}"}, at=log.seconds + 0.1)
        child = log.child(f"a{number}") if related else ClaudeLog(folder)
        child.prompt(f"Job {number}")
        child.run(f"ls folder{number}")
        child.say("Done.")
        log.result(call, "Done.", toolUseResult={"agentId": f"a{number}", "status": "completed"}, at=log.seconds)
    return log


def write_forks(folder: Path, count: int) -> ClaudeLog:
    log = write_calls(folder, 1_500, "a line of output\n" * 100)
    history = log.path.read_bytes()
    for number in range(count):
        (fork := ClaudeLog(folder)).raw(history.replace(log.id.encode(), fork.id.encode()))
        fork.prompt(f"Fork {number}", at=1_000 + number, parentUuid=log.last)
    log.prompt("The original goes on")
    return log


@contextmanager
def indexed(scratch: Path, *flags: object) -> Iterator[Server]:
    server = Server([scratch / "logs", *flags, "--state-dir", scratch / "state"], scratch / "errors.txt")
    try:
        wait_until_idle(server)
        yield server
    finally:
        server.kill()


def live_call_ms(server: Server, log: ClaudeLog) -> int:
    """With the session's page open. It includes the idle cost of the time between the calls."""
    with server.http.stream("GET", f"/sessions/{log.id}/stream") as page, ThreadPoolExecutor(1) as reader:
        reading = reader.submit(lambda: any("the last call" in line for line in page.iter_lines()))
        wait_until_idle(server)
        before = cpu_seconds(server)
        for number in range(LIVE_CALLS):
            log.run(f"echo {number}", at=(datetime.now(UTC) - log.start).total_seconds())
            time.sleep(LIVE_GAP_S)
        used = cpu_seconds(server) - before
        log.run("echo the last call")
        assert reading.result()
    return round(used / LIVE_CALLS * 1000)


def indexing_s(scratch: Path, count: int, *, related: bool) -> float:
    write_sub_agents(scratch / "logs", count, related=related)
    with indexed(scratch) as server:
        return round(cpu_seconds(server), 1)


def live_in(write: Callable[[Path, int], ClaudeLog], *, kept: bool = False) -> Callable[[Path, int], float]:
    def measure(scratch: Path, size: int) -> float:
        log = write(scratch / "logs", size)
        with indexed(scratch) as server:
            if kept:
                server.http.put(f"/api/sessions/{log.id}/keep").raise_for_status()
            return live_call_ms(server, log)

    return measure


def export_s(scratch: Path, hits: int) -> float:
    log = write_calls(scratch / "logs", hits)
    (rules := scratch / "rules.yaml").write_text(FLAG_EVERY_CALL)
    with indexed(scratch, "--rules", rules) as server:
        before = cpu_seconds(server)
        server.http.get(f"/api/sessions/{log.id}/export").raise_for_status()
        return round(cpu_seconds(server) - before, 1)


def images_peak_mb(scratch: Path, count: int) -> float:
    """Each image takes 1 MB of one line."""
    log = ClaudeLog(scratch / "logs")
    images = (base64.b64encode(b"\x89PNG\r\n\x1a\n" + os.urandom(750_000)).decode() for _ in range(count))
    log.prompt([{"type": "image", "source": {"media_type": "image/png", "data": data}} for data in images])
    with indexed(scratch) as server, ThreadPoolExecutor(CONNECTIONS) as browser:
        (block,) = server.get(f"/api/sessions/{log.id}/blocks")["blocks"]
        folder, peak = f"/sessions/{log.id}/blocks/{block['id']}/images", 0.0
        answers = [browser.submit(server.http.get, f"{folder}/{number}") for number in range(count)]
        while not all(answer.done() for answer in answers):
            peak = max(peak, memory_mb(server))
        assert all(answer.result().is_success for answer in answers)
        return round(peak)


SHAPES: dict[str, tuple[Callable[[Path, int], float], list[int]]] = {
    "indexing sub-agents, s": (lambda scratch, size: indexing_s(scratch, size, related=True), [300, 3_000]),
    "indexing unrelated sessions, s": (lambda scratch, size: indexing_s(scratch, size, related=False), [300, 3_000]),
    "live call by forks, ms": (live_in(write_forks), [0, 30]),
    "live call by calls, ms": (live_in(write_calls), [5_000, 50_000]),
    "live call by sub-agents, ms": (live_in(write_sub_agents), [10, 1_000]),
    "live call by sub-agents when kept, ms": (live_in(write_sub_agents, kept=True), [10, 1_000]),
    "HTML export by hits, s": (export_s, [2_000, 20_000]),
    "peak while fetching images, MB": (images_peak_mb, [5, 50]),
}


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="a part of the names of the shapes to measure")
    only = parser.parse_args().only
    for name, (measure, sizes) in SHAPES.items():
        figures = {}
        for size in sizes if only in name else ():
            with scratch_folder() as scratch:
                figures[size] = measure(scratch, size)
        if figures:
            print(json.dumps({name: figures}), flush=True)


if __name__ == "__main__":
    main()
