"""Copies the user's dismissals and read marks from `personal.sqlite` into the index, whichever viewer made them."""

import threading
import time
from collections.abc import Sequence

from viewer.errors import InputError
from viewer.follow.files import stamp_of
from viewer.store.store import Store
from viewer.store.user_data import UserData

COPY_WAIT_S = 5
RETRY_S = 1.0


class UserDataCopy:
    def __init__(self, user_data: UserData, roots: Sequence[str]) -> None:
        self.user_data, self._roots = user_data, roots
        # Why the last attempt to read them failed. The index then keeps the copy that it had.
        self.error: str | None = None
        # The store, and the file's stamp, at the last attempt.
        self._attempted: object = None
        self._copied: object = None
        self._retry_at = 0.0
        self._waiting: list[threading.Event] = []

    def expect_change(self) -> threading.Event:
        """From any thread: the event is set once the index has all that was stored before this call."""
        self._waiting.append(copied := threading.Event())
        return copied

    def copy_into(self, store: Store) -> bool:
        """For the index's writer to call often. Returns whether the copy or `error` may have changed."""
        waiting, current = self._waiting[:], (store, stamp_of(str(self.user_data.path)))
        # A failure such as a lock can end without any change to the file, so it is retried on a timer.
        due = time.monotonic() >= self._retry_at if self.error else bool(waiting)
        if current == self._attempted and not due:
            return False
        try:
            first_start = self.user_data.first_start(self._roots)
            dismissals, marks = self.user_data.dismissals(), self.user_data.read_marks()
        except InputError as error:
            earlier, self.error = self.error, str(error)
            self._attempted, self._retry_at = current, time.monotonic() + RETRY_S
            return self.error != earlier
        # Hooks' decisions change the file too, at every call under --enforce.
        content = (store, dismissals, marks, first_start)
        if has_changed := due or content != self._copied or self.error is not None:
            with store.transaction():
                store.hits.set_dismissed(dismissals)
                store.turns.set_read(marks, first_start)
        self._attempted, self._copied, self.error = current, content, None
        del self._waiting[: len(waiting)]
        for copied in waiting:
            copied.set()
        return has_changed
