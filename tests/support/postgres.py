"""A real PostgreSQL of the tests' own on loopback, and a team that is set up as the manual says."""

import glob
import os
import re
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg
import pytest

from tests.support.server import COMMAND, free_port, until
from viewer.remote.postgres.address import Address

MANUAL = Path(__file__).parents[2] / "docs/team.md"
PASSWORD = "correct-horse"


def programs():
    """The folder of the server's programs, which Debian keeps off the PATH. None if they are not installed."""
    found = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


needs_postgres = pytest.mark.skipif(not programs() and not os.environ.get("CI"), reason="postgresql is not installed")


class Postgres:
    def __init__(self, *settings):
        # It refuses to run as root, and another user cannot enter pytest's temporary folders.
        self._as = {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}
        self.folder, self.port, self._settings = Path(tempfile.mkdtemp(prefix="postgres-")), free_port(), settings
        if self._as:
            shutil.chown(self.folder, self._as["user"])
        create = [programs() / "initdb", "-D", self.folder / "data", "-U", "postgres", "-E", "UTF8", "--locale=C", "-N"]
        subprocess.run(create, check=True, capture_output=True, **self._as)
        rules = "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        (self.folder / "data/pg_hba.conf").write_text(rules)
        self.start()

    def start(self):
        settings = [f"port={self.port}", "listen_addresses=127.0.0.1", "unix_socket_directories=", *self._settings]
        command = [programs() / "postgres", "-D", self.folder / "data", *(f"--{one}" for one in settings)]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(command, stderr=log, **self._as)
        until(self._is_ready)

    def stop(self, *, crash=False):
        """After a crash, the next start recovers from the write-ahead log."""
        self.process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
        self.process.wait()

    def close(self):
        self.stop(crash=True)
        shutil.rmtree(self.folder)

    def cpu_seconds(self):
        total, main = 0, psutil.Process(self.process.pid)
        for process in [main, *main.children()]:
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
        return total

    def url(self, role="postgres", database="postgres", password=PASSWORD):
        return f"postgresql://{role}{f':{password}' if password else ''}@127.0.0.1:{self.port}/{database}"

    def sql(self, statement, role="postgres", database="postgres"):
        with psycopg.connect(self.url(role, database), autocommit=True, options="-c search_path=session_viewer") as db:
            cursor = db.execute(statement)
            return cursor.fetchall() if cursor.description is not None else cursor.rowcount

    def _is_ready(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        return psycopg.pq.PGconn.ping(self.url().encode()) == psycopg.pq.Ping.OK


class Team:
    """A new database, in which `alice` and `bob` send, `carol` views, and `dave` does both."""

    def __init__(self, postgres, *, set_up=True):
        self.postgres, self.name, self._senders = postgres, f"team_{uuid.uuid4().hex}", []
        roles, grants = re.findall(r"```sql\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)
        for statement in filter(str.strip, roles.replace("'…'", f"'{PASSWORD}'").split(";")):
            # Roles belong to the whole server, so an earlier team has made them.
            with suppress(psycopg.errors.DuplicateObject):
                postgres.sql(statement.replace("DATABASE sessions", f"DATABASE {self.name}"))
        if set_up:
            with self.connect("sessions_owner"):
                self.sql(grants, "sessions_owner")

    def url(self, role, **options):
        return self.postgres.url(role, self.name, **options)

    def connect(self, role):
        return Address(self.url(role)).connect()

    def sql(self, statement, role="postgres"):
        return self.postgres.sql(statement, role, self.name)

    def send(self, *arguments, role="alice", machine="box", command=COMMAND, **options):
        """Starts `send`, and returns its process."""
        arguments = ["send", *map(str, arguments), "--database", self.url(role), "--machine", machine]
        self._senders.append(subprocess.Popen([*command, *arguments], stdin=subprocess.DEVNULL, **options))
        return self._senders[-1]

    def close(self):
        for sender in self._senders:
            sender.kill()
            sender.wait()
