"""A viewer's queries. It needs only the right to read."""

import time
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from psycopg.abc import Params

from viewer.remote.postgres.schema import CHANNEL, SILENCE_S, Connection

# The most that one query fetches of a file, apart from a single message that is larger.
_FETCHED_CHANGES, _FETCHED_BYTES = 200, 256 * 1024
_IS_RECENT = "(%(days)s::int IS NULL OR {} > now() - make_interval(days => %(days)s))"
_MACHINES = f"""
    SELECT id, name, host, state, state = 'running' AND seen > now() - make_interval(secs => {SILENCE_S}), seen,
        clock_ahead, head, removals, status_number, now()
    FROM machines WHERE {_IS_RECENT.format("seen")}
"""
_FILES = f"""
    SELECT id, head, path, generation, size, checksum, stamp, extract(epoch FROM now() - modified)::float8, deleted
    FROM files WHERE machine = %(machine)s AND head > %(after)s AND {_IS_RECENT.format("modified")}
"""
_CHANGES = f"""
    SELECT number, message FROM (
        SELECT number, message, sum(octet_length(message)) OVER (ORDER BY number) - octet_length(message) AS before
        FROM changes WHERE machine = %s AND file = %s AND number > %s ORDER BY number LIMIT {_FETCHED_CHANGES}
    ) AS next WHERE before < {_FETCHED_BYTES} ORDER BY number
"""
_POSITION = "SELECT number FROM changes WHERE machine = %s AND file = %s AND position = %s ORDER BY number DESC LIMIT 1"
_SEES_OTHERS = """
    SELECT NOT row_security_active('machines') OR EXISTS (
        SELECT FROM pg_policy, unnest(polroles) AS role WHERE polrelid = 'machines'::regclass AND polname <> 'own'
        AND CASE WHEN role = 0 THEN true ELSE pg_has_role(role, 'USAGE') END
    )
"""


class MachineRow(NamedTuple):
    id: UUID
    name: str
    host: str
    state: str
    is_connected: bool
    seen: datetime
    clock_ahead: int
    head: int
    removals: int
    status_number: int
    # The database's clock, by which `seen` and `clock_ahead` are measured.
    now: datetime


class FileRow(NamedTuple):
    id: int
    head: int
    path: str
    generation: int
    size: int
    checksum: int
    stamp: str
    # How long ago it was written.
    age_s: float
    deleted: bool


class Reader:
    def __init__(self, db: Connection, days: int | None) -> None:
        """With `days`, it leaves out the machines and files that have not been written for that long."""
        self._db, self._days = db, days
        self._asked_at: float | None = None
        db.execute(f"LISTEN {CHANNEL}")

    @property
    def is_stalled(self) -> bool:
        """Whether a query has had no answer for long. Any thread may ask."""
        return (asked_at := self._asked_at) is not None and time.monotonic() - asked_at > SILENCE_S

    def sees_other_roles(self) -> bool:
        return bool(self._rows(_SEES_OTHERS)[0][0])

    def notified(self, timeout: float) -> set[str]:
        """The ids of machines that have changed, as text. It waits for the first, and any role can have sent them."""
        return {notice.payload for notice in self._db.notifies(timeout=timeout, stop_after=1)}

    def machines(self, only: Collection[UUID] | None = None) -> list[MachineRow]:
        query = _MACHINES if only is None else f"{_MACHINES} AND id = ANY(%(ids)s)"
        return [MachineRow(*row) for row in self._rows(query, {"days": self._days, "ids": list(only or ())})]

    def files(self, machine: UUID, after: int) -> list[FileRow]:
        """Those with a change whose number is higher."""
        return [FileRow(*row) for row in self._rows(_FILES, {"machine": machine, "after": after, "days": self._days})]

    def changes(self, machine: UUID, file: int, after: int) -> Sequence[tuple[int, bytes]]:
        """The numbers and messages of the next few."""
        return self._rows(_CHANGES, [machine, file, after])

    def number_at(self, machine: UUID, file: int, position: int) -> int | None:
        return next((number for (number,) in self._rows(_POSITION, [machine, file, position])), None)

    def status(self, machine: UUID) -> bytes | None:
        return next((status for (status,) in self._rows("SELECT status FROM machines WHERE id = %s", [machine])), None)

    def _rows(self, query: str, values: Params | None = None) -> list[tuple[Any, ...]]:
        self._asked_at = time.monotonic()
        try:
            return self._db.execute(query, values, binary=True).fetchall()
        finally:
            self._asked_at = None
