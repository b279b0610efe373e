"""Recognising the history that older versions of Gemini CLI log again, under new ids, when they trim old outputs."""

from datetime import datetime, timedelta
from typing import Any

from msgspec import Struct

from viewer.agents.adapter import Adapter
from viewer.agents.gemini import tools
from viewer.agents.records import Json
from viewer.model.ids import digest

# The copies are written all at once, so a pause of this length ends them.
_PAUSE = timedelta(seconds=1)


class Replay(Struct):
    running: bool = False
    time: datetime | None = None
    # The order of the latest message that a copy was matched with.
    order: int = 0

    def is_copy(self, adapter: Adapter[Any], native: str, message: Json, *, opens_history: bool) -> bool:
        """Called once for each new message id. `opens_history` says that a history could begin with this message."""
        if adapter.time and self.time and adapter.time - self.time > _PAUSE:
            self.running = False
        if opens_history and adapter.main.session.block_count and not self.running:
            self.running, self.order = True, 0
        self.time = adapter.time
        if message.get("type") == "user":
            return self._is_copied_prompt(adapter, native, tools.texts_in(message.get("content")))
        # A real reply has a plain string as its content, and names its model.
        self.running &= isinstance(message.get("content"), list) and not (message.get("model") or message.get("tokens"))
        return self.running

    def _is_copied_prompt(self, adapter: Adapter[Any], native: str, texts: list[str]) -> bool:
        """Texts are compared one by one, because neighbouring messages are merged in the copy."""
        batch = adapter.batch
        earlier = {key: batch.recall(key) or "" for key in map(_key, texts)}
        if not (self.running and earlier and all(earlier.values())):
            for key, orders in earlier.items():
                batch.remember(key, f"{orders} {adapter.main.session.last_order + 1}")
            return False
        # A later rewind names the copy, and must find the original.
        orders_of_last = [int(order) for order in earlier[_key(texts[-1])].split()]
        self.order = next((order for order in orders_of_last if order > self.order), orders_of_last[-1])
        batch.remember(f"message {native}", str(self.order))
        return True


def was_said(adapter: Adapter[Any], words: str) -> bool:
    return bool(adapter.batch.recall(_key(words)))


def _key(words: str) -> str:
    return f"said {digest(words)}"
