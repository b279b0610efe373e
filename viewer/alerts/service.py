"""Watches the queue, and hands its alerts to a sender for each address. With no address, it starts no thread."""

import logging
import sqlite3
import threading
import time
from contextlib import suppress

from viewer.alerts.address import Address
from viewer.alerts.messages import Composer
from viewer.alerts.outbox import Outbox
from viewer.alerts.sender import AddressState, Sender
from viewer.alerts.tracker import Alert, Tracker
from viewer.config import Settings
from viewer.errors import InputError
from viewer.events.hub import EventHub
from viewer.indexer.client import Indexer
from viewer.render.secrets import masks_for
from viewer.status.queue import QueueCache

POLL_S = 0.25
# The queue is read after each change. It is also read this often, since time alone can change a status.
WORKING_MAX_AGE_S, IDLE_MAX_AGE_S = 2.0, 30.0
RETRY_S = 2.0

log = logging.getLogger(__name__)


class Alerts:
    def __init__(self, settings: Settings) -> None:
        """Raises `InputError` for an address that cannot be used."""
        # Why no alerts are sent to any address.
        self.trouble: str | None = None
        self._outbox, self._composer = Outbox(settings.state_dir), Composer(settings)
        self._tracker = Tracker(settings.alerts, self._outbox)
        self._senders = [
            Sender(number, Address(url, number), self._outbox, self._composer)
            for number, url in enumerate(dict.fromkeys(settings.alerts.addresses), 1)
        ]
        self._closed = threading.Event()

    @property
    def addresses(self) -> list[AddressState]:
        return [sender.state for sender in self._senders]

    def start(self, queue: QueueCache, events: EventHub, indexer: Indexer) -> None:
        for sender in self._senders:
            sender.start()
        if self._senders:
            threading.Thread(target=self._run, args=[queue, events, indexer], name="alerts", daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        for sender in self._senders:
            sender.close()

    def rules_changed(self) -> None:
        """Call it before the new rules are applied. Their hits on earlier calls are history."""
        self._tracker.rules_changed()

    def send_test(self) -> None:
        """Returns at once. `addresses` has the results."""
        for sender in self._senders:
            sender.send_test()

    def _run(self, queue: QueueCache, events: EventHub, indexer: Indexer) -> None:
        # The next use of the outbox reports any trouble.
        with suppress(InputError):
            self._outbox.prune()
        while not self._closed.is_set():
            try:
                self._watch(queue, events, indexer)
            except Exception as error:
                self._report(error)
                self._closed.wait(RETRY_S)

    def _watch(self, queue: QueueCache, events: EventHub, indexer: Indexer) -> None:
        alerts: list[Alert] = []
        revision, stale_at = -1, 0.0
        while not self._closed.wait(POLL_S):
            if not (progress := indexer.state.progress).begun:
                # The index is from an earlier run, or is being rebuilt.
                alerts = []
            elif revision != events.revision or time.monotonic() >= stale_at:
                revision, current = events.revision, queue.current()
                stale_at = time.monotonic() + (WORKING_MAX_AGE_S if current.working else IDLE_MAX_AGE_S)
                if alerts := self._tracker.update(current):
                    with indexer.index.snapshot() as store:
                        self._composer.masks = masks_for(store, None)
                if progress.done < progress.total:
                    _read_first(indexer, alerts)
            for sender in self._senders:
                sender.offer(alerts)
            self.trouble = None

    def _report(self, error: Exception) -> None:
        """Nothing is sent meanwhile, since it is not known which causes still hold."""
        for sender in self._senders:
            sender.offer([])
        trouble = f"No alerts are being sent: {error}."
        if trouble != self.trouble and not self._closed.is_set():
            log.warning("%s", trouble, exc_info=None if isinstance(error, InputError | sqlite3.Error) else error)
        self.trouble = trouble


def _read_first(indexer: Indexer, alerts: list[Alert]) -> None:
    """A log in the backlog may say that the cause has cleared, so have the logs of causes just seen read next."""
    for source in {alert.item.session.source for alert in alerts if time.monotonic() - alert.seen_at < POLL_S}:
        indexer.want(source)
