"""Measures the pages in a real browser: a home page with 10,000 sessions, and a tab that follows 20,000 blocks."""

import json
import os
import shutil
import statistics
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from benchmark.rules import spread, wait_for_index
from tests.support.logs import ClaudeLog
from tests.support.processes import Agent
from tests.support.server import Server

SESSIONS, CHANGES, BLOCKS, BURST = 10_000, 20, 20_000, 200
FRAME_TIMES = """async () => {
  const frame = () => new Promise(requestAnimationFrame), times = [];
  for (let last = await frame(); times.length < 300; ) {
    document.getElementById("transcript").scrollTop -= 60;
    times.push(-last + (last = await frame()));
  }
  return times;
}"""


def measure_home(page: Page, server: Server, agent: Agent) -> dict[str, object]:
    loads, delays = [], []
    for _ in range(5):
        began = time.perf_counter()
        page.goto(server.url)
        loads.append((time.perf_counter() - began) * 1000)
    for number in range(CHANGES):
        status, group = (("waiting", "needing"), ("busy", "working"))[number % 2]
        # An uneven pause, so that changes do not fall in step with the polling.
        time.sleep(0.3 + number * 0.037)
        agent.says(status, waitingFor="permission prompt")
        began = time.perf_counter()
        page.wait_for_function("(found) => document.querySelector(found)", arg=f"#{group} #listed-{agent.session}")
        delays.append((time.perf_counter() - began) * 1000)
    return {
        "home_load_ms": round(statistics.median(loads)),
        "status_to_home_ms": f"{spread(delays)}, most {max(delays):.0f}",
    }


def measure_following(page: Page, server: Server, log: ClaudeLog) -> dict[str, object]:
    page.goto(f"{server.url}/sessions/{log.id}")
    elements = []
    for number in range(0, BLOCKS, 2):
        log.run(f"make step-{number}", "output\n" * 5)
        log.say(f"Step **{number}** is done.")
        if (number + 2) % BURST == 0:
            page.wait_for_function("(text) => blocks.lastElementChild.textContent.includes(text)", arg=f"{number} is")
            elements.append(page.evaluate("document.querySelectorAll('*').length"))
    return {"most_elements": max(elements), "frame_ms_while_scrolling": spread(page.evaluate(FRAME_TIMES))}


def main() -> None:
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    with tempfile.TemporaryDirectory() as temporary, sync_playwright() as playwright, closing(Agent()) as agent:
        page, scratch = playwright.chromium.launch(executable_path=chromium).new_page(), Path(temporary)
        os.environ["HOME"] = temporary
        for number in range(SESSIONS):
            start = datetime.now(UTC) - timedelta(hours=number + 1)
            old = ClaudeLog(scratch / f"logs/projects/p{number % 100}", start=start)
            old.prompt(f"Task {number}")
            old.run("make")
            old.say("Done.", stop="end_turn")
        log = agent.log(scratch / "logs")
        log.prompt("Keep me posted")
        agent.says("busy")
        arguments = ["serve", scratch / "logs", "--state-dir", scratch / "state"]
        server = Server(arguments, scratch / "errors.txt")
        try:
            wait_for_index(server)
            print(json.dumps(measure_home(page, server, agent) | measure_following(page, server, log), indent=2))
        finally:
            server.kill()


if __name__ == "__main__":
    main()
