"""Measures a large history and one very long session, from a cold start to a browser's page."""

import json
import os
import shutil
import statistics
import tempfile
import time
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from benchmark.corpus import write_many, write_session
from benchmark.rules import spread
from tests.support.logs import ClaudeLog
from tests.support.processes import cpu_seconds, memory_mb
from tests.support.server import Server

QUERIES = (
    *("the", "error", "test", "import", "function", "config", "python", "timeout", "commit", "file"),
    *(
        "git status",
        '"not found"',
        "test error",
        "src",
        "pytest -q",
        "main.go",
        "foo-bar",
        "AND",
        "w7f",
        "nothingatall",
    ),
)
IDLE_S, APPENDS, LINKS = 20, 30, 5
STAMP_ARRIVALS = (
    """() => new MutationObserver(() => (window.arrived = Date.now())).observe(blocks, {childList: true})"""
)

Figures = dict[str, object]


class Run:
    """A server, timed from its start."""

    def __init__(self, logs: Path, state: Path) -> None:
        self.began, self.peak_mb = time.monotonic(), 0.0
        self.server = Server(["serve", logs, "--state-dir", state], state.with_suffix(".txt"))

    def memory_mb(self) -> int:
        self.peak_mb = max(self.peak_mb, now := memory_mb(self.server))
        return round(now)

    def seconds_until(self, condition: Callable[[], object], every: float = 0.02) -> float:
        while not condition():
            self.memory_mb()
            time.sleep(every)
        return round(time.monotonic() - self.began, 2)

    def listed(self) -> float:
        return self.seconds_until(lambda: self.server.get("/api/sessions")["sessions"])

    def searchable(self) -> float:
        def done() -> bool:
            progress = self.server.get("/api/health")["indexing"]
            return bool(progress["searchable"] == progress["total"] > 0)

        return self.seconds_until(done, 0.1)

    def close(self) -> None:
        self.server.process.terminate()
        self.server.process.wait()
        self.server.kill()


def timed(action: Callable[..., object], *arguments: object, **named: object) -> float:
    began = time.perf_counter()
    action(*arguments, **named)
    return (time.perf_counter() - began) * 1000


def wait_until_idle(server: Server) -> None:
    """Waits until all is searchable and the server is quiet, since it then still merges the search index."""
    while True:
        before = cpu_seconds(server)
        time.sleep(1)
        indexing = server.get("/api/health")["indexing"]
        if cpu_seconds(server) - before < 0.1 and indexing["searchable"] == indexing["total"] > 0:
            return


def idle_percent(server: Server, seconds: float = IDLE_S) -> float:
    before = cpu_seconds(server)
    time.sleep(seconds)
    return round(100 * (cpu_seconds(server) - before) / seconds, 2)


def measure_many(logs: Path, state: Path) -> Figures:
    with closing(Run(logs, state)) as run:
        figures: Figures = {
            "first_list_s": run.listed(),
            "searchable_s": run.searchable(),
            "peak_mb": round(run.peak_mb),
        }
        wait_until_idle(run.server)
        figures |= {
            "cpu_s": round(cpu_seconds(run.server), 2),
            "idle_cpu_percent": idle_percent(run.server),
            "idle_mb": run.memory_mb(),
        }
        figures["search_ms"] = spread([timed(run.server.get, "/api/search", q=query) for query in QUERIES])
        figures["search_page_ms"] = spread([timed(run.server.http.get, "/search", params={"q": q}) for q in QUERIES])
        figures["history_ms"] = round(timed(run.server.http.get, "/history?sort=failures"))
    figures["index_mb"] = round(sum(file.stat().st_size for file in state.rglob("*") if file.is_file()) / 1e6)
    with closing(Run(logs, state)) as run:
        return figures | {"warm_first_list_s": run.listed()}


def measure_long(logs: Path, state: Path, browser: Browser) -> Figures:
    path = next(logs.rglob("*.jsonl"))
    with closing(Run(logs, state)) as run:
        figures: Figures = {"searchable_s": run.searchable()}
        address, page = f"{run.server.url}/sessions/{path.stem}", browser.new_page()
        time.sleep(3)

        def opened(query: str, shown: str) -> None:
            page.goto(address + query, wait_until="commit")
            page.wait_for_function("(shown) => document.querySelector(shown)", arg=shown, polling=20)

        began = time.perf_counter()
        figures["open_ms"] = round(timed(opened, "", "[data-block]"))
        page.wait_for_function("() => document.querySelector('#timeline [data-to]')", polling=20)
        figures["timeline_ms"] = round((time.perf_counter() - began) * 1000)
        marks = page.eval_on_selector_all("[data-lane=tools] [data-to]", "(all) => all.map((one) => one.dataset.to)")
        blocks = marks[:: len(marks) // LINKS][:LINKS]
        for name, query, ready in (("link", "block", "[aria-current]"), ("past_moment", "at", "")):
            times = []
            for block in blocks:
                # Until the page before has loaded all that it will.
                time.sleep(2)
                times.append(timed(opened, f"?{query}={block}", f"[data-block='{block}']{ready}"))
            figures[f"{name}_ms"] = f"median {statistics.median(times):.0f}, most {max(times):.0f}"
        figures["find_ms"] = round(timed(run.server.get, f"/api/sessions/{path.stem}/find", q="nothingatall"))
        opened("", "[data-connection=live]")
        page.evaluate(STAMP_ARRIVALS)
        log, delays = ClaudeLog(path.parent, path.stem), []
        for number in range(APPENDS):
            time.sleep(0.3 + number * 0.013)
            log.say(f"Progress {number}.")
            written = time.time() * 1000
            page.wait_for_function(
                "(text) => blocks.textContent.includes(text)", arg=f"Progress {number}.", polling=100
            )
            delays.append(page.evaluate("arrived") - written)
        return figures | {"append_to_page_ms": spread(delays), "end_mb": run.memory_mb(), "peak_mb": round(run.peak_mb)}


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium"))


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    for name, what, size in (("many", "many sessions", 500), ("long", "one session", 100)):
        parser.add_argument(f"--{name}", default=str(size), help=f"a folder of {what}, or the MB to invent; 0 for none")
    arguments, figures = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["HOME"], scratch = temporary, Path(temporary)
        if arguments.many != "0":
            if arguments.many.isdigit():
                write_many(scratch / "many", int(arguments.many))
            logs = scratch / "many" if arguments.many.isdigit() else Path(arguments.many)
            figures["many"] = measure_many(logs, scratch / "many-state")
        if arguments.long != "0":
            if arguments.long.isdigit():
                write_session(scratch / "long", int(arguments.long) * 10**6, 0)
            else:
                # Lines are appended to it.
                shutil.copytree(arguments.long, scratch / "long")
            with chromium() as browser:
                figures["long"] = measure_long(scratch / "long", scratch / "long-state", browser)
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
