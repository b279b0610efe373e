"""Keeps the ledger and the budgets up to date, in a thread of the server. No live line waits for it."""

import logging
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from viewer.config import Settings
from viewer.errors import InputError
from viewer.events.hub import EventHub
from viewer.follow.files import printable
from viewer.status.causes import Cause
from viewer.store.connections import Readers
from viewer.store.usage_ledger import Ledger
from viewer.store.usage_sums import Selection, Sums
from viewer.usage.budgets import PASSED_IS_RECENT, BudgetCheck, Budgets
from viewer.usage.recording import record

RECORD_EVERY_S = 2.0

log = logging.getLogger(__name__)


class UsageService:
    def __init__(self, settings: Settings, index: Readers, events: EventHub) -> None:
        self._settings, self._index, self._events = settings, index, events
        self._ledger, self._budgets = Ledger(settings.state_dir), Budgets(settings)
        self.served = Selection(roots=[printable(root) for root in settings.roots])
        self.has_budget = bool(settings.daily_budget or settings.session_budget)
        self.budget_check = BudgetCheck()
        # Why nothing is being recorded.
        self.trouble: str | None = None
        self._lock, self._closed = threading.RLock(), threading.Event()
        threading.Thread(target=self._run, name="usage", daemon=True).start()

    @contextmanager
    def sums(self) -> Iterator[Sums]:
        """Over a ledger that has all that the index has. Raises `InputError` if the ledger cannot be used."""
        with self._lock:
            self._record()
            with self._ledger.reading() as db:
                yield Sums(db)

    def causes(self) -> list[Cause]:
        now = datetime.now(UTC)
        return [
            cause for cause in self.budget_check.causes if cause.since and abs(now - cause.since) < PASSED_IS_RECENT
        ]

    def close(self) -> None:
        """Records what is left, since its logs may be gone by the next start."""
        self._closed.set()
        with suppress(InputError, sqlite3.Error):
            self._record()

    def _record(self) -> None:
        with self._lock, self._index.snapshot() as store:
            record(store, self._ledger, self._settings.kept_folder)

    def _run(self) -> None:
        revision = -1
        while not self._closed.wait(RECORD_EVERY_S):
            if revision == self._events.revision and not self.trouble:
                continue
            revision, before = self._events.revision, (self.budget_check, self.trouble)
            try:
                self._update()
                self.trouble = None
            except Exception as error:
                self._report(error)
            if before != (self.budget_check, self.trouble):
                self._events.notify_all()

    def _update(self) -> None:
        if not self.has_budget:
            self._record()
            return
        with self.sums() as sums:
            self.budget_check = self._budgets.check(sums, self.served)

    def _report(self, error: Exception) -> None:
        """An error of SQLite's is the index's, which the indexer reports and repairs."""
        trouble = f"Usage is not being recorded: {error}."
        if trouble != self.trouble and not self._closed.is_set() and not isinstance(error, sqlite3.Error):
            log.warning("%s", trouble, exc_info=None if isinstance(error, InputError) else error)
        self.trouble = trouble
