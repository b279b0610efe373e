"""Clients of a session's streams, light enough to run by the hundred. Each reconnects as a browser does."""

import asyncio
import json
import re
import socket
import time
from contextlib import suppress

from tests.support.server import PATIENCE_S

# It gets the newest page, where no id would get only the buffer.
FOREIGN = "evt_000.0"
_ARTICLE = re.compile(r'<article [^>]*?data-block="([^"]+)".*?</article>', re.DOTALL)
_PANE = re.compile(r'<hx-partial hx-target="#([\w-]+)" hx-swap="innerMorph">(.*?)</hx-partial>', re.DOTALL)
_MARK = re.compile(r"mark[0-9]+")


async def eventually(condition, patience=PATIENCE_S):
    """`condition` may block, as it runs on another thread."""
    deadline = time.monotonic() + patience
    while not (result := await asyncio.to_thread(condition)):
        assert time.monotonic() < deadline, "the condition never came true"
        await asyncio.sleep(0.02)
    return result


class Client(asyncio.Protocol):
    def __init__(self, server, session, *, narrow=False):
        self.server, self.session, self._narrow = server, session, narrow
        self.cursor, self.blocks, self.faults = FOREIGN, {}, []
        # When each mark in a block was first seen, and when its call was first seen to have ended.
        self.seen = {}
        self.transport, self.connections, self._bytes_left = None, 0, None
        self._task = asyncio.create_task(self._stay_connected())

    def drop(self, after_bytes=0):
        """Hang up now, or in the middle of what comes next."""
        self._bytes_left = after_bytes
        if self.transport and not after_bytes:
            self.transport.abort()

    async def close(self):
        self._task.cancel()
        self.drop()
        await asyncio.wait([self._task])

    async def _stay_connected(self):
        loop = asyncio.get_running_loop()
        while True:
            with suppress(OSError), socket.socket() as line:
                line.setblocking(False)
                if self._narrow:
                    line.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
                await loop.sock_connect(line, ("127.0.0.1", self.server.port))
                self._lost = asyncio.Event()
                await loop.create_connection(lambda: self, sock=line.dup())
                line.close()
                await self._lost.wait()
            await asyncio.sleep(0.05)

    def connection_made(self, transport):
        self.transport, self._rest, self._answered, self._bytes_left = transport, b"", False, None
        self.connections += 1
        # The answer to HTTP/1.0 is not cut into chunks.
        head = f"GET {self.route.format(self.session)} HTTP/1.0\r\nHost: localhost\r\nLast-Event-ID: {self.cursor}"
        transport.write(f"{head}\r\n\r\n".encode())

    def connection_lost(self, error):
        self.transport = None
        self._lost.set()

    def data_received(self, data):
        if self._bytes_left is not None:
            data, self._bytes_left = data[: self._bytes_left], max(0, self._bytes_left - len(data))
            if not self._bytes_left:
                self.transport.abort()
        self._rest += data
        if not self._answered:
            if b"\r\n\r\n" not in self._rest:
                return
            if self._rest.startswith(b"HTTP/1.1 404"):
                self.cursor, self.blocks = FOREIGN, {}
            self._answered, self._rest = True, self._rest.partition(b"\r\n\r\n")[2]
        *messages, self._rest = self._rest.split(b"\n\n")
        for message in messages:
            head, found, body = f"\n{message.decode()}".partition("\ndata: ")
            if found:
                fields = dict(line.split(": ", 1) for line in head.split("\n")[1:])
                self._take(fields.get("event"), body.replace("\ndata: ", "\n"))
                self.cursor = fields.get("id", self.cursor)

    def _note(self, text, ended):
        if mark := _MARK.search(text):
            now = time.monotonic()
            self.seen.setdefault(mark[0], now)
            if ended:
                self.seen.setdefault(f"{mark[0]} ended", now)


class JsonClient(Client):
    route = "/api/sessions/{}/events"

    def _take(self, event, data):
        if event == "clear_all":
            self.blocks = {}
        elif event in ("add_block", "update_block"):
            block = json.loads(data)
            if event == "add_block" and block["id"] in self.blocks:
                self.faults.append(f"{block['id']} was added twice")
            self.blocks[block["id"]] = block
            self._note(data, block.get("outcome") == "ok")

    def fresh(self):
        found = self.server.get(f"/api/sessions/{self.session}/blocks", limit=100_000)
        return {block["id"]: block for block in found["blocks"]} if found else {}


class PageClient(Client):
    route = "/sessions/{}/stream"

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.paintings, self._pane_messages = 0, []

    def _take(self, event, data):
        if event is None and 'hx-target="#blocks"' in data[:100]:
            if 'data-mode="reset"' in data[:200]:
                self.blocks = {}
            for article in _ARTICLE.finditer(data):
                self.blocks[article[1]] = article[0]
                self._note(article[0], 'data-outcome="ok"' in article[0])
        elif event is None:
            self.paintings += 1
            self._pane_messages.append(data)

    def fresh(self):
        blocks, query = {}, ""
        while found := list(_ARTICLE.finditer(self.server.http.get(f"/sessions/{self.session}/blocks{query}").text)):
            blocks |= {article[1]: article[0] for article in found}
            query = "?before=" + re.search(r'data-order="([0-9]+)"', found[0][0])[1]
        return blocks

    def stale_panes(self):
        """The names of those that differ from a reload's."""
        panes = {name: html for message in self._pane_messages[:] for name, html in _PANE.findall(message)}
        page = self.server.http.get(f"/sessions/{self.session}").text
        return [name for name in {"head", "tools", "hits", "sidebar", *panes} if panes.get(name, "\0") not in page]
