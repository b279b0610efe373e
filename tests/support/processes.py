"""A real process that stands in for Claude Code's, with its status file, and what a server's processes use."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil

from tests.support.logs import ClaudeLog
from tests.support.server import until


class Agent:
    def __init__(self):
        self.process = subprocess.Popen([sys.executable, "-S", "-c", "input()"], stdin=subprocess.PIPE)

    def identity(self):
        stat = Path(f"/proc/{self.process.pid}/stat")
        start = stat.read_text().rpartition(")")[2].split()[19] if stat.exists() else ""
        return {
            "pid": self.process.pid,
            "procStart": start,
            "startedAt": int(time.time() * 1000),
            "pidDomain": domain(),
        }

    def log(self, home):
        log = ClaudeLog(home / "projects/shop", start=datetime.now(UTC) - timedelta(minutes=1))
        self.session, self.file = log.id, home / f"sessions/{self.process.pid}.json"
        return log

    def says(self, status, **fields):
        self.file.parent.mkdir(exist_ok=True)
        told = {"sessionId": self.session, "status": status, "statusUpdatedAt": round(time.time() * 1000)}
        self.file.write_text(json.dumps(self.identity() | told | fields))

    def close(self):
        self.process.kill()
        self.process.stdin.close()
        self.process.wait()


def agent_with_unique_start():
    """None if another process started in the same clock tick. Linux only."""
    agent = Agent()
    tick = int(agent.identity()["procStart"])
    until(lambda: time.clock_gettime(time.CLOCK_BOOTTIME) * os.sysconf("SC_CLK_TCK") > tick + 2)
    started = psutil.Process(agent.process.pid).create_time()
    if sum(one.info["create_time"] == started for one in psutil.process_iter(["create_time"])) > 1:
        agent.close()
        return None
    return agent


def domain():
    """As Claude Code names this machine's processes."""
    if sys.platform != "linux":
        return sys.platform
    machine = Path("/etc/machine-id")
    return f"linux:{machine.read_text().strip() if machine.exists() else ''}:{Path('/proc/self/ns/pid').readlink()}"


def cpu_seconds(server):
    """Of the server, the indexer and the workers, including those that have ended."""
    return _summed(server, lambda process: sum(process.cpu_times()[:4]))


def memory_mb(server):
    return _summed(server, lambda process: process.memory_info().rss) / 1e6


def _summed(server, measure):
    total, top = 0, psutil.Process(server.process.pid)
    for process in [top, *top.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += measure(process)
    return total


class StandIn:
    """Runs `stand_in.py` under an agent's name, in a folder."""

    def __init__(self, name, folder, *arguments, terminal=""):
        script = folder.parent / "bin" / name
        for made in (folder, script.parent):
            made.mkdir(exist_ok=True)
        script.write_bytes(Path(__file__).with_name("stand_in.py").read_bytes())
        self.process = subprocess.Popen(
            [sys.executable, "-S", script, *arguments],
            cwd=folder,
            env=os.environ | {"STAND_IN_TERMINAL": terminal},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        assert self.process.stdout.readline()

    def do(self, *request):
        print(json.dumps(request, default=str), file=self.process.stdin, flush=True)
        assert self.process.stdout.readline()

    def start(self, name="make", own_session=True, **environment):
        self.do("start", name, environment, own_session)

    def close(self):
        with self.process:
            self.process.kill()
