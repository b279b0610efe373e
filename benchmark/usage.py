"""Measures usage with 10,000 sessions: what recording adds to a first indexing, and how soon its pages come."""

import json
import os
import statistics
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmark.corpus import write_many
from benchmark.rules import wait_for_index
from tests.support.logs import ClaudeLog
from tests.support.reading import indexed
from tests.support.server import Server
from tests.support.spending import spend
from viewer.sources.kept_folder import KeptFolder
from viewer.store.usage_ledger import Ledger
from viewer.usage.recording import record

SESSIONS, REQUESTS, INDEXED_MB = 10_000, 20, 50
MODELS = ("claude-sonnet-4-5", "claude-opus-4-6", "claude-haiku-4-5")
PAGES = ("/usage", "/usage?by=session", "/usage?by=day&zone=Asia/Kolkata", "/usage/waste", "/api/usage")


def measure_recording(logs: Path, state: Path) -> dict[str, object]:
    """In processor time. The indexing includes the rules, and not the search index."""
    began = time.process_time()
    with indexed(logs) as store:
        indexing = time.process_time() - began
        record(store, Ledger(state), KeptFolder(state))
        recording = time.process_time() - began - indexing
    return {"recording_s": round(recording, 2), "percent_of_indexing": round(100 * recording / indexing, 1)}


def write_sessions(logs: Path) -> None:
    """Over a year, in 100 projects. Each session lasts 20 minutes, and its context grows."""
    for number in range(SESSIONS):
        project, start = f"p{number % 100}", datetime.now(UTC) - timedelta(minutes=52 * (number + 1))
        log = ClaudeLog(logs / project, cwd=f"/work/{project}", start=start)
        log.prompt(f"Task {number}")
        for step in range(REQUESTS):
            spend(log, MODELS[number % len(MODELS)], read=20_000 + 3_000 * step, output=300, at=60 * step)


def measure_pages(server: Server) -> dict[str, object]:
    def milliseconds(path: str) -> float:
        began = time.perf_counter()
        server.http.get(path).raise_for_status()
        return (time.perf_counter() - began) * 1000

    assert server.get("/api/usage")["requests"] == SESSIONS * REQUESTS
    return {f"{path} ms": round(statistics.median(milliseconds(path) for _ in range(5))) for path in PAGES}


def main() -> None:
    """An argument names a folder of logs on which to measure the recording."""
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["HOME"], scratch = temporary, Path(temporary)
        if not sys.argv[1:]:
            write_many(scratch / "indexed", INDEXED_MB)
        figures = measure_recording(Path(next(iter(sys.argv[1:]), scratch / "indexed")), scratch / "recorded")
        write_sessions(scratch / "logs")
        server = Server(["serve", scratch / "logs", "--state-dir", scratch / "state"], scratch / "errors.txt")
        try:
            wait_for_index(server)
            figures |= measure_pages(server)
            figures["ledger_mb"] = round(Ledger(scratch / "state").path.stat().st_size / 1e6)
            print(json.dumps(figures, indent=2))
        finally:
            server.kill()


if __name__ == "__main__":
    main()
