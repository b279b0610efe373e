"""Other machines: a line's delay over a real SSH connection, what `send` costs, and a hundred simulated machines."""

import argparse
import asyncio
import json
import os
import shutil
import threading
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

import psutil

from benchmark.rules import write_history
from benchmark.scale import IDLE_S
from benchmark.stress import scratch_folder, serving
from tests.support.clients import JsonClient, PageClient, eventually
from tests.support.codex import CodexLog
from tests.support.load import busy_logs
from tests.support.logs import ClaudeLog
from tests.support.mirroring import comparable, machine_on
from tests.support.processes import cpu_seconds, memory_mb
from tests.support.reading import read_whole
from tests.support.rounds import served_findings
from tests.support.server import Server, until
from tests.support.sshd import Sshd
from viewer.follow.mirrors import MirrorFolder
from viewer.indexer.polling import ACTIVE_S
from viewer.remote.file_changes import FileChanges
from viewer.remote.frames import read_message, write_message
from viewer.remote.inventory import Inventory, record
from viewer.remote.messages import Message, Status, wire_path
from viewer.remote.pipe_protocol import GREETING, TO_SENDER, Ping, Pong

SSH_LINES, SSH_LINES_A_SECOND = 200, 10
MACHINES, SESSIONS_EACH, LINE_EVERY_S, SECONDS, PAGES = 100, 2, 2.0, 30, 10


class SimulatedMachine:
    """It sends real logs in real messages through two named pipes, without a process and a watcher of its own."""

    def __init__(self, folder: Path) -> None:
        self.logs = busy_logs(folder, SESSIONS_EACH)
        self.name, self._pipes = folder.name, [folder / "out", folder / "in"]
        self.remote = f"--remote={self.name}=sh -c 'cat {self._pipes[0]} & exec cat >{self._pipes[1]}'"
        self._files, self._inventory, self._lock = FileChanges(), Inventory(), threading.Lock()
        for pipe in self._pipes:
            os.mkfifo(pipe)
        threading.Thread(target=self._answer, daemon=True).start()

    def send_changes(self, log: ClaudeLog) -> None:
        while change := self._files.next(str(log.path), self._inventory.get(wire_path(str(log.path)))):
            record(self._inventory, change)
            self._send(change)

    def _answer(self) -> None:
        with suppress(OSError), self._pipes[0].open("wb") as self._sink, self._pipes[1].open("rb") as source:
            self._sink.write(GREETING)
            self._sink.flush()
            while message := read_message(source, TO_SENDER):
                if isinstance(message, Ping):
                    self._send(Pong(sent_ns=message.sent_ns, time_ns=time.time_ns()))
                else:
                    for log in self.logs:
                        self.send_changes(log)
                    self._send(Status(behind=False))

    def _send(self, message: Message) -> None:
        with self._lock:
            write_message(self._sink, message)


async def write_lines(
    server: Server, turns: Sequence[tuple[ClaudeLog, SimulatedMachine | None]], rate: float, paged: Sequence[ClaudeLog]
) -> dict[str, float]:
    """Writes one line for each turn. The delays are those until a page's stream has it."""
    pages = {log.id: PageClient(server, log.id) for log in paged}
    others = [JsonClient(server, log.id) for log in paged]
    try:
        await eventually(lambda: all(client.blocks for client in [*pages.values(), *others]))
        written, began, used = [], time.monotonic(), cpu_seconds(server)
        for number, (log, machine) in enumerate(turns):
            await asyncio.sleep(began + number / rate - time.monotonic())
            written.append((log.id, f"mark{number}", time.monotonic()))
            log.say(f"mark{number}: the **discount** is an amount.", at=(datetime.now(UTC) - log.start).total_seconds())
            if machine:
                machine.send_changes(log)
        took, used = time.monotonic() - began, cpu_seconds(server) - used
        watched = [(pages[session], mark, at) for session, mark, at in written if session in pages]
        await eventually(lambda: all(mark in page.seen for page, mark, _ in watched))
    finally:
        await asyncio.gather(*(client.close() for client in [*pages.values(), *others]))
    delays = sorted(page.seen[mark] - at for page, mark, at in watched)
    shares = {"p50_ms": 0.5, "p95_ms": 0.95, "max_ms": 1}
    figures = {name: round(1000 * delays[int(share * (len(delays) - 1))], 1) for name, share in shares.items()}
    return figures | {"lines": len(turns), "viewer_cores": round(used / took, 2), "load": round(os.getloadavg()[0], 1)}


def over_ssh(corpus: Path | None) -> dict[str, object]:
    with scratch_folder() as scratch, closing(Sshd(scratch / "box")) as box:
        os.environ["PATH"] = box.path
        shutil.copytree(corpus, box.logs / "old") if corpus else write_history(box.logs / "old")
        CodexLog(box.home / ".codex", start=datetime.now(UTC)).prompt("Its probe reads this log on its own machine")
        (log,), began = busy_logs(box.logs, 1), time.monotonic()
        sizes = [path.stat().st_size for path in box.logs.rglob("*") if path.is_file()]
        with serving(scratch, "--remote=box") as server:
            server.session(log.id)
            figures = {"files": len(sizes), "mb": sum(sizes) // 10**6, "live_session_s": time.monotonic() - began}
            while machine_on(server, "box")["behind"]:
                time.sleep(0.1)
            (sender,), figures["all_sent_s"] = box.senders(), time.monotonic() - began
            figures["sender_cpu_s"] = sum(sender.cpu_times()[:2])
            while len(set(server.get("/api/health")["indexing"].values())) > 1:
                time.sleep(0.5)
            figures |= asyncio.run(write_lines(server, [(log, None)] * SSH_LINES, SSH_LINES_A_SECOND, [log]))
            return {name: round(value, 2) for name, value in (figures | idle_cost(sender)).items()}


def idle_cost(sender: psutil.Process) -> dict[str, float]:
    time.sleep(ACTIVE_S)
    before = sum(sender.cpu_times()[:2])
    time.sleep(IDLE_S)
    percent = 100 * (sum(sender.cpu_times()[:2]) - before) / IDLE_S
    memory = sender.memory_full_info()
    return {"sender_idle_percent": percent, "sender_mb": memory.rss / 1e6, "sender_private_mb": memory.uss / 1e6}


def fleet(count: int) -> dict[str, object]:
    """Fails unless the viewer's sessions end equal to a local read of every machine's logs."""
    with scratch_folder() as scratch:
        machines = [SimulatedMachine(scratch / "machines" / f"m{number}") for number in range(count)]
        once = [(log, machine) for machine in machines for log in machine.logs]
        with serving(scratch, *(machine.remote for machine in machines)) as server:
            server.searchable(len(once))
            turns = once * round(SECONDS / LINE_EVERY_S)
            paged = [log for log, _ in once[:: max(1, len(once) // PAGES)]]
            figures = asyncio.run(write_lines(server, turns, len(once) / LINE_EVERY_S, paged))
            roots = [
                str(scratch / "logs"),
                *(MirrorFolder.of_remote(scratch / "state", one.name).files for one in machines),
            ]
            local = comparable(read_whole(scratch / "machines"))
            until(lambda: comparable(served_findings(roots, scratch / "state", [])[0]) == local)
            pipes = sum(
                one.memory_info().rss
                for one in psutil.Process(server.process.pid).children(True)
                if one.name() == "cat"
            )
            return {
                "machines": count,
                "sessions": len(local),
                **figures,
                "viewer_mb": round(memory_mb(server) - pipes / 1e6),
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", choices=["ssh", "fleet"])
    parser.add_argument("--corpus", type=Path, help="old logs for the machine behind SSH; by default some are written")
    parser.add_argument("--machines", type=int, default=MACHINES, help="each has two sessions")
    arguments, figures = parser.parse_args(), {}
    if arguments.only != "fleet":
        figures["ssh"] = over_ssh(arguments.corpus)
    if arguments.only != "ssh":
        figures["fleet"] = fleet(arguments.machines)
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
