"""Listening, and stopping within a second whatever the clients do."""

import asyncio
import errno
import gc
import logging
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import Any

import uvicorn

from viewer.errors import InputError
from viewer.limits import PORT
from viewer.services import Services
from viewer.web.app import create_app
from viewer.web.file_limit import allow_more_files

PORTS_TRIED = 50
GRACE_S = 0.2
WARN_EVERY_S = 60

log = logging.getLogger(__name__)


def listen(host: str, port: int | None) -> socket.socket:
    """A port that was asked for is used or refused. Otherwise the first free one will do."""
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
    def __init__(self, services: Services) -> None:
        config = uvicorn.Config(
            create_app(services),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_graceful_shutdown=2,
        )
        super().__init__(config)
        self._services, self._warned_at = services, -float(WARN_EVERY_S)
        self._wake: Callable[[], object] = tuple
        allow_more_files()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().set_exception_handler(self._complain)
        # Looking for cycles among all that was imported would stop every stream for a moment, again and again.
        gc.freeze()
        gc.set_threshold(10_000)
        await super().startup(sockets)

    async def main_loop(self) -> None:
        """uvicorn's own wakes ten times a second, which is a third of what an idle viewer costs."""
        stopped, loop = asyncio.Event(), asyncio.get_running_loop()
        self._wake = lambda: loop.is_closed() or loop.call_soon_threadsafe(stopped.set)
        while not await self.on_tick(0):
            with suppress(TimeoutError):
                await asyncio.wait_for(stopped.wait(), 1)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        # uvicorn would raise the signal again afterwards. Being told to stop is how a server ends, not a failure.
        self.force_exit, self.should_exit = self.should_exit, True
        self._wake()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._services.events.close()
        asyncio.get_running_loop().call_later(GRACE_S, self._abort)
        await super().shutdown(sockets)

    def _complain(self, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        """asyncio would print a traceback for each connection that it cannot accept yet."""
        if getattr(context.get("exception"), "errno", None) not in (errno.EMFILE, errno.ENFILE):
            loop.default_exception_handler(context)
        elif time.monotonic() - self._warned_at > WARN_EVERY_S:
            self._warned_at = time.monotonic()
            log.warning("The system's limit on open files (ulimit -n) is reached, so new connections must wait.")

    def _abort(self) -> None:
        """A client that stopped reading never lets its stream end."""
        for connection in list(self.server_state.connections):
            connection.transport.abort()
