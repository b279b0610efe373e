"""A team's PostgreSQL: a line's delay, a hundred simulated machines, and the most that one database takes."""

import argparse
import asyncio
import json
import multiprocessing
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from uuid import uuid4

import psutil

from benchmark.remote import LINE_EVERY_S, MACHINES, PAGES, SECONDS, SESSIONS_EACH, idle_cost, write_lines
from benchmark.rules import write_history
from benchmark.stress import scratch_folder, serving
from tests.support.load import busy_logs
from tests.support.logs import ClaudeLog
from tests.support.mirroring import comparable, machine_on
from tests.support.postgres import Postgres, Team
from tests.support.processes import memory_mb
from tests.support.reading import read_whole
from tests.support.rounds import served_findings
from tests.support.server import until
from viewer.follow.mirrors import group_folder
from viewer.remote.file_changes import FileChanges
from viewer.remote.inventory import record
from viewer.remote.messages import Status, wire_path
from viewer.remote.postgres.address import Address
from viewer.remote.postgres.schema import Connection
from viewer.remote.postgres.writer import Outgoing, Writer

LINES, LINES_A_SECOND = 200, 10
CEILING_PROCESSES, CEILING_S = 8, 10


class SimulatedMachine:
    """It stores real logs through a real connection and writer, without a process and a watcher of its own."""

    def __init__(self, folder: Path, db: Connection) -> None:
        self.logs, self._files = busy_logs(folder, SESSIONS_EACH), FileChanges()
        self.writer = Writer(db, folder.name, uuid4(), takes_over=True)
        for log in self.logs:
            self.send_changes(log)
        self.writer.write([Outgoing(Status(behind=False))])

    def send_changes(self, log: ClaudeLog) -> None:
        while change := self._files.next(str(log.path), self.writer.inventory.get(wire_path(str(log.path)))):
            record(self.writer.inventory, change)
            self.writer.write([Outgoing(change, log.id)])


@contextmanager
def new_team(connections: int = 0) -> Iterator[Team]:
    """With PostgreSQL's default settings, so every commit is flushed to the disk."""
    with closing(Postgres(f"max_connections={connections + 100}")) as postgres, closing(Team(postgres)) as team:
        yield team


def one_machine(corpus: Path | None) -> dict[str, object]:
    with scratch_folder() as scratch, new_team() as team:
        box = scratch / "box"
        shutil.copytree(corpus, box / "old") if corpus else write_history(box / "old")
        (log,), sizes = busy_logs(box, 1), [path.stat().st_size for path in box.rglob("*") if path.is_file()]
        with serving(scratch, "--database", team.url("carol")) as server:
            began, sender = time.monotonic(), psutil.Process(team.send(box, stdout=subprocess.DEVNULL).pid)
            server.session(log.id)
            figures = {"files": len(sizes), "mb": sum(sizes) / 1e6, "live_session_s": time.monotonic() - began}
            while machine_on(server, "box")["behind"]:
                time.sleep(0.1)
            figures |= {"all_arrived_s": time.monotonic() - began, "database_mb": _stored_bytes(team) / 1e6}
            while len(set(server.get("/api/health")["indexing"].values())) > 1:
                time.sleep(0.5)
            figures |= asyncio.run(write_lines(server, [(log, None)] * LINES, LINES_A_SECOND, [log]))
            return {name: round(value, 2) for name, value in (figures | idle_cost(sender)).items()}


def fleet(count: int) -> dict[str, object]:
    """Fails unless the viewer's sessions end equal to a local read of every machine's logs."""
    with scratch_folder() as scratch, new_team(count) as team, ExitStack() as stack:
        connections = [stack.enter_context(team.connect("alice")) for _ in range(count)]
        machines = [SimulatedMachine(scratch / "machines" / f"m{n}", db) for n, db in enumerate(connections)]
        once = [(log, machine) for machine in machines for log in machine.logs]
        with serving(scratch, "--database", team.url("carol")) as server:
            server.searchable(len(once))
            for machine in machines:
                machine.writer.write()
            machine_on(server, f"m{count - 1}", connected=True)
            turns, paged = once * round(SECONDS / LINE_EVERY_S), [log for log, _ in once[:: len(once) // PAGES]]
            began, used = time.monotonic(), team.postgres.cpu_seconds()
            figures = asyncio.run(write_lines(server, turns, len(once) / LINE_EVERY_S, paged))
            figures["database_cores"] = round((team.postgres.cpu_seconds() - used) / (time.monotonic() - began), 2)
            roots = [str(scratch / "logs"), group_folder(scratch / "state", Address(team.url("carol")).group)]
            local = comparable(read_whole(scratch / "machines"))
            until(lambda: comparable(served_findings(roots, scratch / "state", [])[0]) == local)
            return {"machines": count, "sessions": len(local), **figures, "viewer_mb": round(memory_mb(server))}


def ceiling() -> dict[str, object]:
    """Senders in several processes store one line in each transaction, as fast as they can."""
    with scratch_folder() as scratch, new_team() as team:
        folders = [scratch / f"m{number}" for number in range(CEILING_PROCESSES)]
        with ProcessPoolExecutor(len(folders), multiprocessing.get_context("spawn")) as pool:
            used = team.postgres.cpu_seconds()
            lines = sum(pool.map(_store_lines, [team.url("alice")] * len(folders), folders))
        used = team.postgres.cpu_seconds() - used
        return {
            "lines_a_second": round(lines / CEILING_S),
            "database_cpu_ms_a_line": round(1000 * used / lines, 2),
            "log_bytes_a_line": sum(path.stat().st_size for path in scratch.rglob("*.jsonl")) // lines,
            "stored_bytes_a_line": _stored_bytes(team) // lines,
            "load": round(os.getloadavg()[0], 1),
        }


def _store_lines(url: str, folder: Path) -> int:
    with Address(url).connect() as db:
        machine, lines, end = SimulatedMachine(folder, db), 0, time.monotonic() + CEILING_S
        while time.monotonic() < end:
            machine.logs[0].say(f"Line {(lines := lines + 1)}: the **discount** is an amount.")
            machine.send_changes(machine.logs[0])
        return lines


def _stored_bytes(team: Team) -> int:
    query = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables WHERE schemaname = 'session_viewer'"
    return int(team.sql(query)[0][0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", choices=["one", "fleet", "ceiling"])
    parser.add_argument("--corpus", type=Path, help="old logs for the one machine; by default some are written")
    parser.add_argument("--machines", type=int, default=MACHINES, help="each has two sessions")
    arguments = parser.parse_args()
    parts = {
        "one": lambda: one_machine(arguments.corpus),
        "fleet": lambda: fleet(arguments.machines),
        "ceiling": ceiling,
    }
    print(json.dumps({name: run() for name, run in parts.items() if arguments.only in (None, name)}, indent=2))


if __name__ == "__main__":
    main()
