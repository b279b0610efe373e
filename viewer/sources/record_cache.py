"""A short-lived cache through which concurrent requests share one large record and what is made from it."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

T = TypeVar("T")

# Smaller values are cheap enough for each request to make its own.
LARGE_BYTES = 1024 * 1024
IDLE_S = 3.0


class RecordCache:
    """Holds the values of one record at a time, and drops them when they have not been used for `IDLE_S`."""

    def __init__(self) -> None:
        # Held while a value is made, so that other requests wait for that value and make no second one.
        self._lock = threading.RLock()
        self._record: object = None
        self._values: dict[Hashable, Any] = {}
        self._expiry: threading.Timer | None = None

    def get(self, record: object, name: Hashable, size: int, make: Callable[[], T]) -> T:
        """The value called `name` of a record. `size` is about how many bytes it takes to make."""
        if size < LARGE_BYTES:
            return make()
        with self._lock:
            if record != self._record:
                self._record, self._values = record, {}
            values = self._values
            try:
                if name not in values:
                    values[name] = make()
                return cast(T, values[name])
            finally:
                self._restart_timer()

    def _restart_timer(self) -> None:
        if self._expiry:
            self._expiry.cancel()
        self._expiry = threading.Timer(IDLE_S, self._expire)
        self._expiry.daemon = True
        self._expiry.start()

    def _expire(self) -> None:
        with self._lock:
            # The timer may have been replaced while it waited for the lock.
            if threading.current_thread() is self._expiry:
                self._record, self._values = None, {}
