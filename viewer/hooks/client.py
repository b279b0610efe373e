"""The hook command: `python -I -S client.py AGENT STATE_DIR [--scratchpad]`, with the payload on standard input.

It passes the payload to the viewer and prints the reply. If it gets none, it says why on standard error and exits
with 1, and the rest of the installed command line decides whether the agent goes on.

An agent runs this around every call, so it imports only what is built into Python, and never parses JSON.
`listener.py` describes the messages.
"""

import _socket
import os
import sys
import time

ADDRESS_FILE = os.path.join("hooks", "address")
# How long the viewer may take to reply, or to say that it holds the call.
DEADLINE_S = 3.0
# Claude Code names its interface here, which tells whether it has a terminal prompt.
INTERFACE_VARIABLE = "CLAUDE_CODE_ENTRYPOINT"


class NoReply(Exception):
    pass


class Connection:
    def __init__(self, port: int) -> None:
        self.deadline = time.monotonic() + DEADLINE_S
        self._socket, self._received = _socket.socket(), b""
        self._limit_wait()
        self._socket.connect(("127.0.0.1", port))

    def send(self, data: bytes) -> None:
        self._limit_wait()
        self._socket.sendall(data)

    def line(self) -> bytes:
        while b"\n" not in self._received:
            self._limit_wait()
            if not (chunk := self._socket.recv(65536)):
                raise NoReply("the viewer closed the connection")
            self._received += chunk
        line, _, self._received = self._received.partition(b"\n")
        return line

    def _limit_wait(self) -> None:
        if (left := self.deadline - time.monotonic()) <= 0:
            raise TimeoutError("timed out")
        self._socket.settimeout(left)


def connect(state_dir: str) -> Connection:
    """Each side shows a secret from the address file, so no payload goes to a program that took over the port."""
    with open(os.path.join(state_dir, ADDRESS_FILE), "rb") as file:
        port, hook_secret, viewer_secret = file.read(1024).split()
    connection = Connection(int(port))
    connection.send(hook_secret + b"\n")
    if connection.line() != viewer_secret:
        raise NoReply("another program has the viewer's port")
    return connection


def exchange(state_dir: str, agent: str, options: list[str], payload: bytes) -> bytes:
    connection = connect(state_dir)
    interface = "".join(os.environ.get(INTERFACE_VARIABLE, "").split())[:100]
    words = [agent, str(len(payload)), f"--interface={interface}", *options]
    connection.send(" ".join(words).encode(errors="replace") + b"\n" + payload)
    kind, _, text = connection.line().partition(b" ")
    if kind == b"held":
        seconds, _, fallback = text.partition(b" ")
        connection.deadline = time.monotonic() + float(seconds)
        try:
            kind, _, text = connection.line().partition(b" ")
        except (NoReply, OSError):
            return fallback
    if kind != b"reply":
        raise NoReply(f"the viewer refused the payload: {text.decode(errors='replace')}")
    return text


def main() -> int:
    try:
        _, agent, state_dir, *options = sys.argv
        sys.stdout.buffer.write(exchange(state_dir, agent, options, sys.stdin.buffer.read()))
    except (NoReply, OSError, ValueError, OverflowError) as error:
        print(f"session-viewer hook: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
