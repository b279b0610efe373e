"""A real server in its own process, a client for its streams, and a line to it that can be cut."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from typing import NamedTuple

import httpx2

COMMAND = [sys.executable, "-m", "viewer"]
PATIENCE_S = 30


def until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def run(*arguments, env=None, **options):
    command, env = [*COMMAND, *map(str, arguments)], os.environ | (env or {})
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=PATIENCE_S, env=env, **options)


class Message(NamedTuple):
    event: str
    id: str | None
    data: object


class Server:
    def __init__(self, arguments, errors):
        self.arguments, self.errors, self.port = [*map(str, arguments), "--no-open"], errors, 0
        self.start()

    def start(self):
        with self.errors.open("a") as errors:
            command = [*COMMAND, *self.arguments, "--port", str(self.port)]
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True)
        greeting = self.process.stdout.readline()
        assert greeting, self.errors.read_text()
        self.printed = greeting.split()[-1]
        self.landing, _, key = self.printed.partition("#key=")
        self.secret = {"Authorization": f"Bearer {key}"}
        own = self.process.stdout.readline().split()[-1] if "--public-url" in self.arguments else self.landing
        self.port = httpx2.URL(own).port
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx2.Client(base_url=self.url, timeout=PATIENCE_S, trust_env=False, verify=False)

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()
        self.http.close()

    def get(self, path, /, **parameters):
        response = self.http.get(path, params=parameters or None)
        return response.json() if response.is_success else None

    def session(self, session, **wanted):
        """Wait until the session is there with these values."""

        def found():
            shown = self.get(f"/api/sessions/{session}")
            return shown if shown and wanted.items() <= shown.items() else None

        return until(found)

    def searchable(self, logs):
        """Wait until this many logs have been read and can be searched."""
        until(lambda: set(self.get("/api/health")["indexing"].values()) == {logs})
        return self

    def cursor(self, session):
        return self.get(f"/api/sessions/{session}/blocks")["event_id"]

    @contextmanager
    def events(self, session, after=None):
        headers = {"Last-Event-ID": after} if after else {}
        with self.http.stream("GET", f"/api/sessions/{session}/events", headers=headers) as response:
            assert response.headers["content-type"].startswith("text/event-stream")
            yield _messages(response.iter_lines())

    def replay(self, session, after=None):
        """What a client gets on connecting, up to the session's last event."""
        last, received = self.cursor(session), []
        with self.events(session, after) as messages:
            while not received or received[-1].id != last:
                received.append(next(messages))
        return received


def _messages(lines):
    fields, deadline = {}, time.monotonic() + PATIENCE_S
    for line in lines:
        assert time.monotonic() < deadline, "the message never came"
        name, _, value = line.partition(": ")
        if name:
            fields[name] = value
        elif fields and not line:
            yield Message(fields["event"], fields.get("id"), json.loads(fields["data"]))
            fields = {}


class Line:
    """Passes connections on to the server, until it is cut."""

    def __init__(self, port):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        self.port, self.up, self.sockets, self.lock = port, True, [], threading.Lock()
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        with self.lock:
            self.up = False
            while self.sockets:
                _hang_up(self.sockets.pop())

    def mend(self):
        self.up = True

    def close(self):
        self.cut()
        _hang_up(self.listener)

    def _accept(self):
        with suppress(OSError):
            while client := self.listener.accept()[0]:
                with self.lock:
                    if not self.up:
                        _hang_up(client)
                        continue
                    self.sockets += [client, server := socket.create_connection(("127.0.0.1", self.port))]
                for ends in ((client, server), (server, client)):
                    threading.Thread(target=_pump, args=ends, daemon=True).start()


def _pump(source, sink):
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


def _hang_up(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()
