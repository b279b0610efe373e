"""`send --database`: delivers the stream of changes to PostgreSQL, and reconnects."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing

from viewer.model.ids import digest
from viewer.remote.file_changes import CHUNK_BYTES
from viewer.remote.inventory import Inventory
from viewer.remote.messages import Append, Status, plain_path
from viewer.remote.postgres.address import Address, DatabaseFailure
from viewer.remote.postgres.schema import HEARTBEAT_S
from viewer.remote.postgres.writer import Outgoing, Writer
from viewer.remote.sender import Sender

# The pause before the next attempt doubles from the first value to the second.
RETRY_S, LONGEST_RETRY_S = 0.25, 10.0
# With `once`, how many attempts in a row may fail.
_ATTEMPTS = 5
# A transaction takes in more changes for this long, or up to this size, so that old logs need few round trips.
_BATCH_S, _BATCH_BYTES = 0.03, 4 * CHUNK_BYTES


class DatabaseSender:
    def __init__(
        self, address: Address, machine: str, make_sender: Callable[[Inventory], Sender], report: Callable[[str], None]
    ) -> None:
        """`report` gets a sentence for the user whenever something starts or stops working."""
        self._address, self._machine, self._make_sender, self._report = address, machine, make_sender, report
        self._id, self._has_claimed = uuid.uuid4(), False
        self._failures, self._trouble = 0, ""
        self._unread: Mapping[str, str] = {}
        self.stopped = threading.Event()
        # After a run with `once`, how many files the database has that this machine still holds.
        self.files = 0

    def run(self, *, once: bool) -> None:
        """Until `stopped` is set or, with `once`, all is stored. Raises `InputError` if trying again cannot help."""
        while not self.stopped.is_set():
            try:
                with self._address.connect() as db:
                    writer = Writer(db, self._machine, self._id, takes_over=not self._has_claimed)
                    self._has_claimed = True
                    self._send(writer, once)
                return
            except DatabaseFailure as failure:
                self._failures += 1
                if once and self._failures == _ATTEMPTS:
                    raise
                if failure.cause != self._trouble:
                    self._trouble = failure.cause
                    self._report(f"{failure}. Trying again.")
            self.stopped.wait(min(LONGEST_RETRY_S, RETRY_S * 2 ** min(self._failures - 1, 10)))

    def _send(self, writer: Writer, once: bool) -> None:
        with closing(self._make_sender(writer.inventory)) as sender:
            written_at = -HEARTBEAT_S
            while not self.stopped.is_set():
                for batch in self._batches(sender):
                    if batch or time.monotonic() - written_at >= HEARTBEAT_S:
                        writer.write(batch)
                        written_at = time.monotonic()
                if self._trouble:
                    self._report(f"the database {self._address.label} is in use again")
                self._failures, self._trouble = 0, ""
                if once and sender.is_idle:
                    writer.write(state="finished")
                    self.files = len(writer.inventory)
                    return
                sender.wait()
            writer.write(state="stopped")

    def _batches(self, sender: Sender) -> Iterator[list[Outgoing]]:
        batch, size, end = list[Outgoing](), 0, time.monotonic() + _BATCH_S
        while True:
            for change in sender.step():
                if isinstance(change, Status):
                    self._report_unread(change.unread)
                    batch.append(Outgoing(change))
                    continue
                batch.append(Outgoing(change, _identity(sender, plain_path(change.path))))
                size += len(change.data) if isinstance(change, Append) else CHUNK_BYTES // 4
                if size >= _BATCH_BYTES:
                    yield batch
                    batch, size = [], 0
            if not sender.has_work or time.monotonic() > end:
                yield batch
                return

    def _report_unread(self, unread: Mapping[str, str]) -> None:
        for path in unread.keys() - self._unread.keys():
            self._report(f"{path} is not sent: {unread[path]}")
        self._unread = unread


def _identity(sender: Sender, path: str) -> str | None:
    claim = sender.claim_of(path)
    return digest(claim.id, claim.part) if claim else None
