"""The loopback port on which hook commands reach this viewer. It is apart from the web server, and speaks in lines:

    hook     HOOK_SECRET
    viewer   VIEWER_SECRET
    hook     AGENT SIZE [--OPTION…], and then SIZE bytes of payload
    viewer   held SECONDS FALLBACK            only if a person is asked
    viewer   reply TEXT, or refused REASON

The port and both secrets are in the address file, which only the user can read. They let a program report events,
and never answer a request. Of several viewers that share a state folder, the one with the lock writes that file.
"""

import logging
import secrets
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingTCPServer

import filelock

from viewer.errors import InputError
from viewer.hooks.client import ADDRESS_FILE, DEADLINE_S
from viewer.hooks.files import write_atomically
from viewer.hooks.messages import Handler, Held, HookRequest, OnClose, Reply
from viewer.limits import HOOK_PAYLOAD_BYTES

CLAIM_EVERY_S = 1.0
ANOTHER_VIEWER = "Another viewer with this state folder started first and gets the hooks, until it stops."
_LINE_BYTES = 1024

log = logging.getLogger(__name__)


class Listener(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024
    timeout = CLAIM_EVERY_S

    def __init__(self, state_dir: Path, handler: Handler, on_change: Callable[[], None]) -> None:
        super().__init__(("127.0.0.1", 0), _Exchange)
        self.handler, self._on_change = handler, on_change
        self.hook_secret, self.viewer_secret = (secrets.token_hex(16).encode() for _ in range(2))
        # Why hooks do not reach this viewer, and why the latest refused request was refused.
        self.trouble: str | None = None
        self.refusal: str | None = None
        self._file, self._closed = state_dir / ADDRESS_FILE, threading.Event()
        self._lock = filelock.FileLock(self._file.with_name("lock"), mode=0o600, thread_local=False)
        self._claiming = threading.Lock()
        self._claim()
        threading.Thread(target=self._accept, name="hooks", daemon=True).start()
        threading.Thread(target=self._keep_claiming, name="hooks-address", daemon=True).start()

    def close(self) -> None:
        with self._claiming:
            self._closed.set()
            if self._lock.is_locked:
                with suppress(OSError):
                    self._file.unlink()
                self._lock.release()

    def refuse(self, reason: str) -> None:
        self.refusal = reason
        self._on_change()

    def _accept(self) -> None:
        with self:
            while not self._closed.is_set():
                self.handle_request()

    def _keep_claiming(self) -> None:
        """Takes over from a viewer that has stopped, and writes the address again if it was deleted or changed."""
        while not self._closed.wait(CLAIM_EVERY_S):
            before = self.trouble
            self._claim()
            if self.trouble != before:
                self._on_change()

    def _claim(self) -> None:
        address = b"%d %s %s\n" % (self.server_address[1], self.hook_secret, self.viewer_secret)
        with self._claiming:
            if self._closed.is_set():
                return
            try:
                if not (self._lock.is_locked and Path(self._lock.lock_file).exists()):
                    self._lock.release()
                    for folder in (self._file.parent.parent, self._file.parent):
                        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                    self._lock.acquire(timeout=0)
                if not self._file.exists() or self._file.read_bytes() != address:
                    write_atomically(self._file, address, durable=False)
                self.trouble = None
            except filelock.Timeout:
                self.trouble = ANOTHER_VIEWER
            except OSError as error:
                self.trouble = f"Hooks cannot find this viewer: {self._file} cannot be written ({error.strerror})."


class _Exchange(StreamRequestHandler):
    server: Listener
    connection: socket.socket
    timeout = DEADLINE_S
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(OSError):
            if not secrets.compare_digest(self.rfile.readline(_LINE_BYTES).strip(), self.server.hook_secret):
                return
            self.wfile.write(self.server.viewer_secret + b"\n")
            if on_close := self._serve():
                try:
                    # The hook sends nothing more, and closes the connection when it has its reply or is ended.
                    self.connection.settimeout(None)
                    self.connection.recv(1)
                finally:
                    on_close()

    def _serve(self) -> OnClose | None:
        try:
            return self.server.handler(self._request(), self._send)
        except InputError as error:
            reason = str(error)
        except (ConnectionError, TimeoutError):
            return None
        except Exception as error:
            log.exception("A hook's request failed")
            reason = f"the viewer failed on it ({type(error).__name__})"
        self.server.refuse(reason)
        self._write(f"refused {' '.join(reason.split())}")
        return None

    def _request(self) -> HookRequest:
        if not (line := self.rfile.readline(_LINE_BYTES)):
            raise ConnectionError
        try:
            agent, length, *words = line.decode().split()
            size = abs(int(length))
        except ValueError:
            raise InputError("its first line is not an agent's name and a size") from None
        if size > HOOK_PAYLOAD_BYTES:
            # The hook reads the refusal only when it has sent everything.
            while size > 0 and (chunk := self.rfile.read(min(size, 1 << 20))):
                size -= len(chunk)
            raise InputError(f"it is larger than the limit of {HOOK_PAYLOAD_BYTES >> 20} MB")
        if len(payload := self.rfile.read(size)) < size:
            raise ConnectionError
        options = {name: value for name, _, value in (word.partition("=") for word in words)}
        return HookRequest(agent, payload, options.get("--interface", ""), "--scratchpad" in options)

    def _send(self, message: Held | Reply) -> None:
        self._write(
            f"held {message.seconds} {message.fallback}" if isinstance(message, Held) else f"reply {message.text}"
        )

    def _write(self, line: str) -> None:
        with suppress(OSError):
            self.connection.sendall(line.encode(errors="replace") + b"\n")
