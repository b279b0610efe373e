"""Measures whether a change costs the same in a large OpenCode database as in a small one, and if writes wait."""

import json
import os
import random
import sqlite3
import tempfile
import time
from argparse import ArgumentParser
from contextlib import closing
from pathlib import Path

from playwright.sync_api import Browser

from benchmark.corpus import WEIGHTS, WORDS
from benchmark.rules import spread
from benchmark.scale import Figures, Run, chromium, idle_percent, timed, wait_until_idle
from tests.support.opencode import Database, Session
from tests.support.processes import cpu_seconds

CALLS, UPDATES, IDLE_S = 20, 60, 10
STAMP_CHANGES = """() => new MutationObserver(() => {
  for (const [mark] of blocks.textContent.matchAll(/Update [0-9]+\\./g)) (window.arrived ??= {})[mark] ??= Date.now()
}).observe(blocks, {childList: true, subtree: true, characterData: true})"""


def write_sessions(database: Database, sessions: int, megabytes: int) -> Session:
    """Returns the oldest. As in real rows, a command's output is there twice."""
    chance, made = random.Random(0), []
    lines = [" ".join(chance.choices(WORDS, cum_weights=WEIGHTS, k=12)) for _ in range(50_000)]
    length = megabytes * 10**6 // (sessions * CALLS * 2 * (len("\n".join(lines)) // len(lines))) - 12
    for number in range(sessions):
        database.db.execute("BEGIN")
        made.append(session := database.session(directory=f"/work/project{number % 40}"))
        session.prompt(chance.choice(lines))
        for _ in range(CALLS):
            session.begin()
            call = session.call("bash", {"command": f"grep -rn {chance.choice(WORDS)} src"})
            output = "\n".join(chance.choices(lines, k=max(1, length)))
            session.result(call, output, metadata={"exit": 0, "output": output})
            session.end("tool-calls")
        session.say(chance.choice(lines))
        database.db.execute("COMMIT")
    return made[0]


def measure(folder: Path, sessions: int, megabytes: int, browser: Browser) -> Figures:
    with closing(Database(folder / "data", age_s=30 * 86_400)) as database:
        session = write_sessions(database, sessions, megabytes)
        # With no timeout, a write fails at once if the viewer is in its way.
        database.db.execute("PRAGMA busy_timeout = 0")
        (size,) = database.db.execute(
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        ).fetchone()
        figures: Figures = {"sessions": sessions, "database_mb": round(size / 1e6)}
        with closing(Run(folder / "data", folder / "state")) as run:
            figures |= {"first_list_s": run.listed(), "searchable_s": run.searchable(), "peak_mb": round(run.peak_mb)}
            wait_until_idle(run.server)
            figures["cpu_s"] = round(cpu_seconds(run.server), 2)
            figures["idle_cpu_percent"] = idle_percent(run.server, IDLE_S)
            figures |= measure_updates(run, session, browser)
        with closing(Run(folder / "data", folder / "state")) as run:
            return figures | {"warm_first_list_s": run.listed(), "load": round(os.getloadavg()[0], 1)}


def measure_updates(run: Run, session: Session, browser: Browser) -> Figures:
    """One row is updated in place again and again, and each time is taken until the page has its new text."""
    session.database.now = int(time.time() * 1000)
    session.begin()
    part, page = session.part("text", text="Starting."), browser.new_page()
    page.goto(f"{run.server.url}/sessions/{session.id}")
    page.wait_for_function("() => document.querySelector('[data-connection=live]')", polling=20)
    page.evaluate(STAMP_CHANGES)
    delays, writes, blocked, cpu = [], [], 0, cpu_seconds(run.server)
    for number in range(UPDATES):
        time.sleep(0.3 + number * 0.003)
        try:
            writes.append(timed(session.update, part, text=(mark := f"Update {number}.")))
        except sqlite3.OperationalError:
            blocked += 1
            continue
        written = time.time() * 1000
        page.wait_for_function("(mark) => window.arrived?.[mark]", arg=mark, polling=100)
        delays.append(page.evaluate("(mark) => arrived[mark]", mark) - written)
    used_ms = round((cpu_seconds(run.server) - cpu) / UPDATES * 1000, 1)
    page.close()
    return {
        "update_to_page_ms": spread(delays),
        "cpu_ms_an_update": used_ms,
        "write_ms": spread(writes),
        "blocked_writes": blocked,
    }


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=5_000, help="in the large database, at 200 kB each")
    sizes = (10, parser.parse_args().sessions)
    with tempfile.TemporaryDirectory() as temporary, chromium() as browser:
        os.environ["HOME"] = temporary
        figures = [measure(Path(temporary, str(size)), size, size // 5, browser) for size in sizes]
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
