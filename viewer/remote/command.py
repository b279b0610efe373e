"""One run of the command that reaches another machine, with its three pipes."""

import io
import os
import queue
import signal
import subprocess
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any, cast

from viewer.remote.frames import write_message
from viewer.remote.messages import Message
from viewer.remote.pipe_protocol import PING_EVERY_S, Ping

_ERROR_LINES, _ERROR_LINE_BYTES = 6, 400
_EXIT_WAIT_S = 1.0


class _Output(io.RawIOBase):
    """Notes since when a read has been waiting, so that a slow connection is not taken for a dead one."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe = cast(io.RawIOBase, pipe)
        self.waiting_since: float | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        self.waiting_since = time.monotonic()
        try:
            return self._pipe.readinto(buffer)
        finally:
            self.waiting_since = None


class Command:
    def __init__(self, words: Sequence[str]) -> None:
        """It has no terminal, so nothing can wait at a password prompt. Raises `OSError` if it cannot be started."""
        pipe, env = subprocess.PIPE, os.environ | {"SSH_ASKPASS_REQUIRE": "never"}
        self._process = subprocess.Popen(
            words, 0, stdin=pipe, stdout=pipe, stderr=pipe, env=env, start_new_session=True
        )
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._output = _Output(self._process.stdout)
        self.output = io.BufferedReader(self._output)
        self._errors: deque[bytes] = deque(maxlen=_ERROR_LINES)
        self._outbox: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        self._error_reader = threading.Thread(target=self._read_errors, args=[self._process.stderr], daemon=True)
        self._writer = threading.Thread(target=self._write, args=[self._process.stdin], daemon=True)
        self._error_reader.start()

    @property
    def silent_s(self) -> float:
        since = self._output.waiting_since
        return time.monotonic() - since if since else 0

    def start_talking(self) -> None:
        """From now on it is pinged, and gets what is passed to `send`."""
        self._writer.start()

    def send(self, message: Message) -> None:
        """It does not wait."""
        self._outbox.put(message)

    def kill(self) -> None:
        """With all that it started, since a child would keep the pipes open."""
        with suppress(OSError):
            if self._process.returncode is None:
                os.killpg(self._process.pid, signal.SIGKILL) if os.name == "posix" else self._process.kill()

    def end(self) -> tuple[int | None, str]:
        """Returns its exit status, which is None if it had to be killed, and the last lines of its standard error."""
        self._outbox.put(None)
        cast(IO[bytes], self._process.stdout).close()
        if self._writer.ident is None:
            cast(IO[bytes], self._process.stdin).close()
        try:
            status: int | None = self._process.wait(_EXIT_WAIT_S)
        except subprocess.TimeoutExpired:
            self.kill()
            status = None
            self._process.wait()
        self._error_reader.join(_EXIT_WAIT_S)
        return status, b"".join(list(self._errors)).decode(errors="replace").strip()

    def _write(self, pipe: IO[bytes]) -> None:
        ping_due = 0.0
        with suppress(OSError), io.BufferedWriter(cast(io.RawIOBase, pipe)) as buffered:
            while True:
                if time.monotonic() >= ping_due:
                    ping_due = time.monotonic() + PING_EVERY_S
                    write_message(buffered, Ping(sent_ns=time.monotonic_ns()))
                with suppress(queue.Empty):
                    if (message := self._outbox.get(timeout=max(0, ping_due - time.monotonic()))) is None:
                        return
                    write_message(buffered, message)

    def _read_errors(self, pipe: IO[bytes]) -> None:
        with io.BufferedReader(cast(io.RawIOBase, pipe)) as buffered:
            while line := buffered.readline(_ERROR_LINE_BYTES):
                self._errors.append(line)
