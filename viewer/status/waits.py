"""Records the waits that agents' processes show, since their logs do not tell a wait from a slow call."""

import time
from collections.abc import Mapping

from viewer.model.status import Presence
from viewer.store.store import Store

# An open wait is saved this often, so that most of it is kept if the viewer is stopped.
SAVE_EVERY_S = 10.0


class WaitRecorder:
    def __init__(self, store: Store) -> None:
        self._store, self._saved_at = store, 0.0
        self._waiting: dict[str, float] = {}
        with store.transaction():
            store.waits.begin()

    def record(self, present: Mapping[str, Presence]) -> None:
        """Call this after each look at the processes. It writes nothing while no session waits."""
        now = time.time()
        waiting = {
            session: self._start(session, presence, now)
            for session, presence in present.items()
            if presence.alive and presence.status == "waiting"
        }
        if waiting != self._waiting or (waiting and now - self._saved_at >= SAVE_EVERY_S):
            with self._store.transaction():
                self._store.waits.record(waiting, now)
            self._waiting, self._saved_at = waiting, now

    def _start(self, session: str, presence: Presence, now: float) -> float:
        said = presence.since.timestamp() if presence.since else now
        return said if said < now else self._waiting.get(session, now)
