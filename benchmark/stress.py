"""A real server under load, and through rounds of mishaps. Each run fails if anything is lost, and prints figures."""

import argparse
import asyncio
import json
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmark.rules import write_history
from benchmark.scale import idle_percent
from tests.support.load import busy_logs, run_load
from tests.support.rounds import Rounds
from tests.support.server import Server
from viewer.indexer.polling import ACTIVE_S

SESSIONS, CLIENTS, STALLED, SECONDS = 50, 200, 20, 15
# Drawing blocks is the largest cost, and it goes by the sessions that are open in a page.
PAGED = (10, SESSIONS)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """It is also the HOME of the servers that are started inside."""
    with tempfile.TemporaryDirectory() as name:
        os.environ["HOME"] = os.environ["USERPROFILE"] = name
        (scratch := Path(name).resolve()).joinpath("logs").mkdir()
        yield scratch


@contextmanager
def serving(scratch: Path, *more: Path | str) -> Iterator[Server]:
    server = Server([scratch / "logs", *more, "--state-dir", scratch / "state"], scratch / "errors.txt")
    try:
        yield server
    finally:
        server.kill()
        assert not server.errors.read_text(), server.errors.read_text()


def load(sessions: int, paged: int, *, cold: bool, corpus: Path | None = None) -> dict[str, object]:
    with scratch_folder() as scratch:
        if cold and not corpus:
            write_history(corpus := scratch / "history")
        logs = busy_logs(scratch / "logs", sessions)
        clients = {"clients": CLIENTS * sessions // SESSIONS, "stalled": STALLED * sessions // SESSIONS}
        with serving(scratch, *filter(None, [corpus])) as server:
            figures = asyncio.run(run_load(server, logs, paged=paged, seconds=SECONDS, **clients))
            if cold:
                time.sleep(ACTIVE_S)
                figures["idle_percent_of_a_core"] = idle_percent(server)
            return figures


def rounds(count: int, seed: int) -> dict[str, object]:
    with scratch_folder() as scratch, serving(scratch) as server:
        began = time.monotonic()
        done = asyncio.run(Rounds(server, scratch / "logs", scratch, seed).run(count, kill_every=40, check_every=25))
        return {"rounds": count, "seed": seed, **done, "seconds": round(time.monotonic() - began)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", choices=["load", "rounds"])
    parser.add_argument("--corpus", type=Path, help="logs for the cold index; by default some are written")
    parser.add_argument("--sessions", type=int, default=SESSIONS, help="each brings four clients")
    parser.add_argument("--rounds", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    arguments, figures = parser.parse_args(), {}
    if arguments.only != "rounds":
        figures["load"] = {
            f"pages on up to {paged} sessions": load(arguments.sessions, paged, cold=False) for paged in PAGED
        }
        figures["load during a cold index"] = load(arguments.sessions, PAGED[0], cold=True, corpus=arguments.corpus)
    if arguments.only != "load":
        figures["rounds"] = rounds(arguments.rounds, arguments.seed)
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
