"""Fetching new blocks for all the streams that wait for some, in one trip to another thread."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from starlette.concurrency import run_in_threadpool

from viewer.store.index import Index
from viewer.web.stream.feeds import BlockFeed, Parcels


class Batcher:
    """A stalled client asks for nothing, so it costs nothing. Only `call` may be used from another thread."""

    def __init__(self, index: Index) -> None:
        self.trips = 0
        self._index, self._loop = index, asyncio.get_running_loop()
        self._orders: dict[BlockFeed, asyncio.Future[str | None]] = {}
        self._task: asyncio.Task[None] | None = None
        self._calls: set[Callable[[], None]] = set()
        self._rung = False

    def call(self, function: Callable[[], None]) -> None:
        """Have the event loop call it soon. Waking the loop once for each client would cost more than serving them."""
        self._calls.add(function)
        if not self._rung:
            self._rung = True
            with suppress(RuntimeError):
                self._loop.call_soon_threadsafe(self._answer)

    async def fetch(self, feed: BlockFeed) -> str:
        order = self._orders[feed] = asyncio.Future[str | None]()
        self._task = self._task or self._loop.create_task(self._run())
        text = await order
        # Catching up can take long, and the others must not wait for it.
        return await run_in_threadpool(self._fetch_alone, feed) if text is None else text

    def _answer(self) -> None:
        self._rung = False
        while self._calls:
            self._calls.pop()()

    async def _run(self) -> None:
        while orders := self._orders:
            self._orders = {}
            self.trips += 1
            results = await run_in_threadpool(self._fetch_all, list(orders))
            for order, result in zip(orders.values(), results, strict=True):
                if order.cancelled():
                    continue
                if isinstance(result, Exception):
                    order.set_exception(result)
                else:
                    order.set_result(result)
            # Let them send it before the next trip competes with them.
            await asyncio.sleep(0)
        self._task = None

    def _fetch_alone(self, feed: BlockFeed) -> str:
        with self._index.snapshot() as store:
            return feed.events(Parcels(store))

    def _fetch_all(self, feeds: list[BlockFeed]) -> list[str | Exception | None]:
        try:
            with self._index.snapshot() as store:
                parcels = Parcels(store)
                return [_events_or_error(feed, parcels) for feed in feeds]
        except Exception as error:
            return [error] * len(feeds)


def _events_or_error(feed: BlockFeed, parcels: Parcels) -> str | Exception | None:
    try:
        return None if feed.is_far_behind(parcels) else feed.events(parcels)
    except Exception as error:
        return error
