"""The listening socket and the uvicorn server, which stops within a second whatever its clients do."""

import asyncio
import errno
import gc
import logging
import socket
import time
from collections.abc import Callable
from types import FrameType
from typing import Any

import uvicorn
from starlette.applications import Starlette

from viewer.errors import InputError
from viewer.limits import PORT
from viewer.services import Services
from viewer.web.file_limit import raise_file_limit

PORTS_TRIED = 50
GRACE_S = 0.2
WARN_EVERY_S = 60

log = logging.getLogger(__name__)


def listen(host: str, port: int | None) -> socket.socket:
    """Binds the given port or, with none, the first free one from the default on."""
    for candidate in [port] if port is not None else range(PORT, PORT + PORTS_TRIED):
        try:
            listener = socket.create_server(
                (host, candidate), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=1024
            )
        except (OSError, TypeError, UnicodeError) as error:
            if getattr(error, "errno", None) != errno.EADDRINUSE:
                cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
                raise InputError(f"cannot listen on {host}, port {candidate}: {cause}") from None
        else:
            # Connections inherit this. Without it a small message can wait 40 ms for the one before.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
    busy = f"port {port} is" if port is not None else f"ports {PORT} to {PORT + PORTS_TRIED - 1} are"
    raise InputError(f"{busy} already in use on {host}; choose another with --port")


class Server(uvicorn.Server):
    def __init__(self, app: Starlette, on_started: Callable[[Services], None]) -> None:
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_graceful_shutdown=2,
        )
        super().__init__(config)
        self._app, self._on_started = app, on_started
        self._warned_at = -float(WARN_EVERY_S)

    async def serve(self, sockets: list[socket.socket] | None = None) -> None:
        """Runs the app's lifespan here, since uvicorn would turn an `InputError` into a traceback and exit status 3."""
        raise_file_limit()
        asyncio.get_running_loop().set_exception_handler(self._log_loop_error)
        async with self._app.router.lifespan_context(self._app):
            await super().serve(sockets)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        # Exempt what was imported from garbage collection. Scanning it again and again would pause every stream.
        gc.freeze()
        gc.set_threshold(10_000)
        await super().startup(sockets)
        self._on_started(self._app.state.services)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Stops with exit status 0, where uvicorn would raise the signal again. A second signal forces the exit."""
        self.force_exit, self.should_exit = self.should_exit, True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._app.state.connections.close()
        asyncio.get_running_loop().call_later(GRACE_S, self._abort_connections)
        await super().shutdown(sockets)

    def _log_loop_error(self, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        """Warns once a minute when out of files. asyncio would log a traceback for each connection that must wait."""
        if getattr(context.get("exception"), "errno", None) not in (errno.EMFILE, errno.ENFILE):
            loop.default_exception_handler(context)
        elif time.monotonic() - self._warned_at > WARN_EVERY_S:
            self._warned_at = time.monotonic()
            log.warning("The system's limit on open files (ulimit -n) is reached, so new connections must wait.")

    def _abort_connections(self) -> None:
        """The stream of a client that has stopped reading is blocked in a write, and would never end."""
        for connection in list(self.server_state.connections):
            connection.transport.abort()
