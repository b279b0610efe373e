"""Clients share a rendering of new blocks only if it has all that they are owed."""

import asyncio
import threading
from contextlib import contextmanager
from types import SimpleNamespace

from tests.support.reading import tailing
from tests.support.server import PATIENCE_S
from viewer.events.hub import EventHub
from viewer.web.stream.block_renderer import BlockRenderer
from viewer.web.stream.feeds import Feed


def test_a_client_that_reconnects_does_not_get_a_rendering_from_before_a_line(log, logs, tmp_path):
    rendered, released, feed = threading.Event(), threading.Event(), Feed("json", log.id, None)

    @contextmanager
    def slow_snapshot():
        with tail.index.snapshot() as store:
            yield store
        rendered.set()
        released.wait(PATIENCE_S)

    async def reconnect():
        renderer = BlockRenderer(SimpleNamespace(index=SimpleNamespace(snapshot=slow_snapshot), events=EventHub(20)))
        with renderer.subscribe(log.id, asyncio.Event()) as channel:
            abandoned = asyncio.create_task(renderer.render(feed, channel))
            await asyncio.to_thread(rendered.wait, PATIENCE_S)
            abandoned.cancel()
        log.say("Written while nobody listened")
        tail.look()
        with renderer.subscribe(log.id, asyncio.Event()) as channel:
            asyncio.get_running_loop().call_soon(released.set)
            return await renderer.render(feed, channel)

    log.prompt("Hello")
    with tailing(logs, tmp_path / "state") as tail:
        tail.look()
        text, _ = asyncio.run(reconnect())
    assert "Written while nobody listened" in text
