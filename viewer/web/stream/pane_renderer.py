"""Drawing the panes of the open sessions, each in its turn, in the time that blocks leave."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar, cast

from starlette.concurrency import run_in_threadpool

from viewer.services import Services
from viewer.web.stream.batcher import Batcher
from viewer.web.stream.pane_cache import PaneCache, PaneSender, SessionPanes, Sidebar, marked, message_of

TICK_S = 0.1
# While blocks keep coming, the rest after a drawing is this many times the processor time that it took.
REST, LONGEST_REST_S = 9, 0.5
QUIET_S = 0.03


P = TypeVar("P", bound=PaneCache)


class View:
    """One client's panes."""

    def __init__(self, session: str, own: SessionPanes, sidebar: Sidebar, hurry: Callable[[], None]) -> None:
        self._session, self._own, self._sidebar, self._hurry = session, own, sidebar, hurry
        self._sender = PaneSender()

    @property
    def is_drawn(self) -> bool:
        return bool(self._own.parts and self._sidebar.parts)

    def touch(self) -> None:
        if not self._own.dirty:
            self._own.dirty = True
            self._hurry()

    def message(self) -> str:
        if error := self._own.error or self._sidebar.error:
            raise error
        changed = self._sender.changed
        return message_of(changed(self._own.parts) | marked(changed(self._sidebar.parts), self._session))


class PaneRenderer:
    """For the event loop's thread."""

    def __init__(self, services: Services, courier: Batcher) -> None:
        self._services, self._courier = services, courier
        # By session, with the sidebar under None. The one that has waited longest is first.
        self._pictures: dict[str | None, PaneCache] = {}
        self._task: asyncio.Task[None] | None = None
        self._changed = asyncio.Event()

    @contextmanager
    def viewing(self, session: str, wake: Callable[[], None]) -> Iterator[View]:
        with (
            self._watching(None, Sidebar(self._services), wake) as sidebar,
            self._watching(session, SessionPanes(self._services, session), wake) as own,
        ):
            self._task = self._task or asyncio.create_task(self._run())
            self._changed.set()
            yield View(session, own, sidebar, self._changed.set)

    @contextmanager
    def _watching(self, key: str | None, new: P, wake: Callable[[], None]) -> Iterator[P]:
        if key not in self._pictures or self._pictures[key].error:
            self._pictures.pop(key, None)
            self._pictures = {key: new, **self._pictures}
        picture = self._pictures[key]
        picture.watchers.add(wake)
        try:
            yield cast(P, picture)
        finally:
            picture.watchers.remove(wake)
            if not picture.watchers and self._pictures.get(key) is picture:
                del self._pictures[key]

    async def _run(self) -> None:
        while self._pictures:
            self._changed.clear()
            for key in (key for key, one in self._pictures.items() if not one.error and one.is_due()):
                picture = self._pictures[key] = self._pictures.pop(key)
                took = await run_in_threadpool(_draw, picture)
                for wake in picture.watchers:
                    wake()
                await self._rest(took)
                break
            else:
                with suppress(TimeoutError):
                    async with asyncio.timeout(TICK_S):
                        await self._changed.wait()
        self._task = None

    async def _rest(self, took: float) -> None:
        until, trips = time.monotonic() + min(took * REST, LONGEST_REST_S), None
        while trips != self._courier.trips and (left := until - time.monotonic()) > 0:
            trips = self._courier.trips
            await asyncio.sleep(min(left, max(QUIET_S, took)))


def _draw(picture: PaneCache) -> float:
    began = time.thread_time()
    try:
        picture.draw()
    except Exception as error:
        # It ends only the streams that show this picture.
        picture.error = error
    return time.thread_time() - began
