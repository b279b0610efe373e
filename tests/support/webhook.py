"""A web server on loopback that takes the place of a notification service."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.server import until

TOKEN = "hook-t0ken-of-the-address"


class Webhook(ThreadingHTTPServer):
    """It answers with `status`, or not at all while that is None."""

    def __init__(self, status=200):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.status, self.attempts, self.accepted, self.closed = status, [], [], threading.Event()
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"json://user:{TOKEN}@{self.host}/{TOKEN}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    @property
    def text(self):
        return "\n".join(f"{posted['title']}\n{posted['message']}" for posted in self.accepted)

    def wait_for(self, *words):
        """Wait until the accepted messages hold all of these, and return their text."""
        until(lambda: all(word in self.text for word in words))
        return self.text

    def close(self):
        self.closed.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        hook, posted = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if (status := hook.status) == 200:
            hook.accepted.append(posted)
        hook.attempts.append(posted)
        if status is None:
            hook.closed.wait()
            return
        with suppress(OSError):
            self.send_response(status)
            self.end_headers()

    def log_message(self, *arguments):
        pass
