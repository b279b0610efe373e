"""Keeping the index's copy of the user's dismissals current, whichever viewer made them."""

import threading

from viewer.errors import InputError
from viewer.follow.files import stamp_of
from viewer.store.store import Store
from viewer.store.user_data import UserData

COPY_WAIT_S = 5


class Dismissals:
    def __init__(self, user_data: UserData) -> None:
        self.user_data = user_data
        self.error: str | None = None
        self._copied: object = None
        self._waiting: list[threading.Event] = []

    def expect_change(self) -> threading.Event:
        """From any thread: the event is set once the index has all that is stored by now."""
        self._waiting.append(copied := threading.Event())
        return copied

    def copy_into(self, store: Store) -> bool:
        """For the index's writer. Returns whether it had anything to do."""
        waiting, seen = self._waiting[:], (store, stamp_of(str(self.user_data.path)))
        if seen == self._copied and not waiting:
            return False
        try:
            dismissals, self.error = self.user_data.dismissals(), None
            with store.transaction():
                store.hits.set_dismissed(dismissals)
        except InputError as error:
            self.error = str(error)
        self._copied = seen
        del self._waiting[: len(waiting)]
        for copied in waiting:
            copied.set()
        return True
