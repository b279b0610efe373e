"""Which files are agents' databases, and what may be read from them. Sender and mirror both go by this."""

import os

from viewer.agents.adapter import Database, RowStream
from viewer.agents.container import is_member
from viewer.agents.registry import ADAPTERS
from viewer.sources.record_copy import TABLE

_COMPANIONS = ("-wal", "-shm", "-journal")
# A session in a container is mirrored as a database of its own.
_RECORD_COPY = Database("", (RowStream(TABLE, TABLE, "key", "record"),))


def database_at(path: str) -> Database | None:
    if is_member(path):
        return _RECORD_COPY
    databases = filter(None, (adapter.database for adapter in ADAPTERS.values()))
    return next((one for one in databases if one.file_name == os.path.basename(path)), None)


def main_file(path: str) -> str:
    """For a file that SQLite keeps beside an agent's database, that database. Any other path is returned unchanged."""
    shortened = (path.removesuffix(suffix) for suffix in _COMPANIONS)
    return next(filter(database_at, shortened), path)


def tables_of(database: Database) -> list[str]:
    """Those that its adapter reads."""
    return sorted({stream.table for stream in database.streams})


def keys_of(database: Database, table: str) -> set[str]:
    """The columns by which its adapter looks for rows."""
    return {stream.key for stream in database.streams if stream.table == table}
