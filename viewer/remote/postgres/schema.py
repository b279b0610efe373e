"""Creates the schema, and brings an older format up to date. Format N is made by `migrations/N.sql`."""

import hashlib
from pathlib import Path
from typing import Any

import psycopg

from viewer.errors import InputError
from viewer.remote.inventory import Held

Connection = psycopg.Connection[tuple[Any, ...]]

FORMAT = 1
# A notification's payload is a machine's id. Every role can listen, so it says nothing else.
CHANNEL = "session_viewer"
# A sender writes at least this often, and counts as unreachable after the second time.
HEARTBEAT_S, SILENCE_S = 3.0, 10.0
_MIGRATIONS = Path(__file__).with_name("migrations")
_MIGRATION_LOCK = int.from_bytes(b"sessview")


def prepare(db: Connection) -> None:
    """Raises `InputError` if the format is newer, or this role may not change it."""
    if _format_of(db) == FORMAT:
        return
    # The lock is taken before the transaction begins, so that the transaction sees another process's migration.
    db.execute("SELECT pg_advisory_lock(%s)", [_MIGRATION_LOCK])
    if (found := _format_of(db)) > FORMAT:
        raise InputError(f"it has format {found}, and this session-viewer knows only up to {FORMAT}; upgrade it")
    try:
        with db.transaction():
            for number in range(found + 1, FORMAT + 1):
                db.execute((_MIGRATIONS / f"{number}.sql").read_bytes())
    except psycopg.errors.InsufficientPrivilege:
        state = "its tables are of an older format" if found else "it has no tables yet"
        raise InputError(f"{state}; its owner must run `session-viewer database init`") from None
    db.execute("SELECT pg_advisory_unlock(%s)", [_MIGRATION_LOCK])


def position_of(held: Held) -> int:
    """The value of `changes.position`. It is stored, so it must never be worked out differently."""
    text = f"{held.generation} {held.size} {held.checksum} {held.stamp}"
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], signed=True)


def _format_of(db: Connection) -> int:
    if not db.execute("SELECT FROM pg_views WHERE (schemaname, viewname) = ('session_viewer', 'format')").rowcount:
        return 0
    return int(db.execute("SELECT version FROM session_viewer.format").fetchall()[0][0])
