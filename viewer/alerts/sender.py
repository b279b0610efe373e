"""Sends alerts to one address, on a thread of its own, so that an address that hangs delays nothing else."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from viewer.alerts.address import Address, Message
from viewer.alerts.messages import Composer
from viewer.alerts.outbox import Outbox
from viewer.alerts.tracker import Alert
from viewer.errors import InputError

# A cause that clears within this time sends nothing.
GRACE_S = 2.0
# How much longer an alert waits for others that are still in their grace period, to share a message with them.
COMBINE_S = 1.5
FIRST_RETRY_S, LAST_RETRY_S = 2.0, 60.0
# See `_owed_again_if_unanswered`. The lease is longer than Apprise's timeouts.
UNANSWERED_S, LEASE_S = 2.0, 10.0

log = logging.getLogger(__name__)


class AddressState(NamedTuple):
    number: int
    name: str
    # Why the latest message failed, and since when messages have been failing.
    error: str | None = None
    failing_since: datetime | None = None
    last_sent: datetime | None = None
    # Alerts whose cause still holds, and which the address has not been sent.
    pending: int = 0
    test: Literal["sending", "sent", "failed"] | None = None


class Sender:
    def __init__(self, number: int, address: Address, outbox: Outbox, composer: Composer) -> None:
        self._address, self._outbox, self._composer = address, outbox, composer
        self._state = AddressState(number, address.name)
        self._alerts: list[Alert] = []
        # Whether the address is still owed each alert that this run has seen.
        self._is_owed: dict[str, bool] = {}
        self._retry_at, self._retry_s = 0.0, FIRST_RETRY_S
        self._wake, self._closed, self._testing = threading.Event(), threading.Event(), threading.Event()

    @property
    def state(self) -> AddressState:
        test = "sending" if self._testing.is_set() else self._state.test
        return self._state._replace(pending=len(self._pending()), test=test)

    def start(self) -> None:
        threading.Thread(target=self._run, name="alert-sender", daemon=True).start()

    def close(self) -> None:
        """Does not wait for a message that is being sent."""
        self._closed.set()
        self._wake.set()

    def send_test(self) -> None:
        self._testing.set()
        self._wake.set()

    def offer(self, alerts: list[Alert]) -> None:
        """Take all the alerts whose causes hold now. New ones go into the outbox, and are sent when they are due."""
        if unseen := {alert.id: alert for alert in alerts if alert.id not in self._is_owed}:
            self._outbox.add(self._address.id, [alert.id for alert in unseen.values() if not alert.is_history])
            owed = self._outbox.owed(self._address.id, unseen)
            self._is_owed.update({alert: alert in owed for alert in unseen})
            if owed:
                # The address may work again, so a new alert does not wait for a distant retry.
                self._retry_at = min(self._retry_at, time.monotonic() + GRACE_S)
        self._alerts = alerts
        if self._pending():
            self._wake.set()

    def _pending(self) -> list[Alert]:
        return [alert for alert in self._alerts if self._is_owed[alert.id]]

    def _run(self) -> None:
        while self._wake.wait() and not self._closed.is_set():
            self._wake.clear()
            try:
                if self._testing.is_set():
                    self._test()
                if due := self._due():
                    self._deliver(due)
            except InputError as error:
                self._record(str(error))

    def _test(self) -> None:
        is_sent = self._send(self._composer.test())
        self._state = self._state._replace(test="sent" if is_sent else "failed")
        self._testing.clear()

    def _due(self) -> list[Alert]:
        now, pending = time.monotonic(), self._pending()
        due = [alert for alert in pending if now - alert.seen_at >= GRACE_S]
        expects_more = len(due) < len(pending) and all(now - alert.seen_at < GRACE_S + COMBINE_S for alert in due)
        return [] if expects_more or now < self._retry_at else due

    def _deliver(self, alerts: list[Alert]) -> None:
        """They are marked as sent first, so that a viewer that is killed just after sending does not repeat them."""
        address, ids = self._address, {alert.id for alert in alerts}
        claimed = self._outbox.claim(address.id, ids)
        if items := [alert.item for alert in alerts if alert.id in claimed]:
            with self._owed_again_if_unanswered(claimed):
                is_sent = self._send(self._composer.message(items, address.max_chars))
            self._is_owed.update(dict.fromkeys(claimed, not is_sent))
            self._outbox.set_due(address.id, claimed, None if is_sent else 0)
        # Another viewer has sent these, or is trying to.
        if others := ids - claimed:
            self._is_owed.update(dict.fromkeys(others - self._outbox.owed(address.id, others), False))

    @contextmanager
    def _owed_again_if_unanswered(self, alerts: set[str]) -> Iterator[None]:
        """If the viewer ends while an address hangs, the message has probably not arrived. The next run sends it."""

        def mark() -> None:
            with suppress(InputError):
                self._outbox.set_due(self._address.id, alerts, time.time() + LEASE_S)

        timer = threading.Timer(UNANSWERED_S, mark)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()

    def _send(self, message: Message) -> bool:
        error = self._address.send(message)
        self._record(error)
        return error is None

    def _record(self, error: str | None) -> None:
        """Note an attempt's result, and set the time of the next one."""
        state, now = self._state, datetime.now(UTC)
        if error is None:
            self._state = state._replace(error=None, failing_since=None, last_sent=now, test=None)
            self._retry_at, self._retry_s = 0.0, FIRST_RETRY_S
            return
        if error != state.error:
            log.warning("Alerts to %s (address %d) are failing: %s.", state.name, state.number, error)
        self._state = state._replace(error=error, failing_since=state.failing_since or now, test=None)
        self._retry_at, self._retry_s = time.monotonic() + self._retry_s, min(2 * self._retry_s, LAST_RETRY_S)
