"""Comparing a database's rows with what the other side has. The file is never sent: other tables hold credentials.

Rows can change in place, so every row that the adapter reads is compared after each change.
"""

import sqlite3
import tempfile
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import IO, Any

import msgspec
from cachetools import LRUCache

from viewer.agents.adapter import Database
from viewer.follow.database import WAL_SUFFIX, contents_of, query, wait_until_visible
from viewer.follow.files import Stamp, stamp_of
from viewer.limits import MESSAGE_BYTES
from viewer.remote.databases import tables_of
from viewer.remote.file_changes import CHUNK_BYTES, modified_ns_of
from viewer.remote.frames import read_message, write_message
from viewer.remote.inventory import Held
from viewer.remote.messages import CHANGES, GROUP_ROWS, Rows, Snapshot, wire_path

ROW_BYTES = MESSAGE_BYTES - 2 * CHUNK_BYTES
_REMEMBERED_GROUPS = 256
_KEYS_PER_STREAM = 2**56


class RowChanges:
    """The changes of one database."""

    def __init__(self, path: str, database: Database) -> None:
        self._path, self._streams, self._tables = path, database.streams, tables_of(database)
        # Whether a row was left out because of its size, or of its key.
        self.has_huge_row = self.has_bad_key = False
        # By a group's checksum, those of its rows, so that only the rows that differ are sent again.
        self._row_checksums: LRUCache[tuple[str, int, int | None], dict[int, int]] = LRUCache(_REMEMBERED_GROUPS)

    def all(self, stamp: Stamp, held: Held | None) -> Iterator[Rows | Snapshot]:
        """Raises `OSError` if it cannot be read. The rows wait in a temporary file, so that no lock is held long."""
        wal, generation = stamp_of(self._path + WAL_SUFFIX), stamp.inode % 2**63
        state = " ".join(map(str, contents_of(stamp) + contents_of(wal)))
        if held is None or held.generation != generation:
            held = Held(generation=generation)
        if held.stamp == state:
            return
        wait_until_visible(self._path, stamp, wal)
        with tempfile.SpooledTemporaryFile(CHUNK_BYTES) as spool:
            tables = query(self._path, dict.fromkeys(self._tables), partial(self._compare, held, spool))
            spool.seek(0)
            while isinstance(rows := read_message(spool, CHANGES), Rows):
                yield rows
        modified_ns = max(map(modified_ns_of, filter(None, [stamp, wal])))
        path = wire_path(self._path)
        yield Snapshot(path=path, generation=generation, tables=tables, modified_ns=modified_ns, stamp=state)

    def _compare(self, held: Held, spool: IO[bytes], db: sqlite3.Connection) -> dict[str, list[str]]:
        spool.seek(0)
        spool.truncate()
        db.text_factory, tables, self.has_huge_row = partial(bytes.decode, errors="replace"), {}, False
        self.has_bad_key = False
        for table in self._tables:
            columns = tables[table] = [column[0] for column in db.execute(f"SELECT * FROM {table} LIMIT 0").description]
            known = dict(held.groups.get(table, {}))
            message = partial(
                Rows, path=wire_path(self._path), generation=held.generation, table=table, columns=columns
            )
            for group, rows in groupby(self._numbered_rows(db, table), lambda row: row[0] // GROUP_ROWS):
                for fields in self._differences(table, columns, group, list(rows), known.pop(group, None)):
                    write_message(spool, message(group=group, **fields))
            for group in known:
                write_message(spool, message(group=group, present=[], rows={}, checksum=0))
        return tables

    def _numbered_rows(self, db: sqlite3.Connection, table: str) -> Iterator[tuple[Any, ...]]:
        """Each row starts with the rowid for its copy, made of its stream and key. The original may have no rowid."""
        for number, stream in enumerate(one for one in self._streams if one.table == table):
            for key, *values in db.execute(f"SELECT {stream.key}, * FROM {table} WHERE {stream.where} ORDER BY 1"):
                if isinstance(key, int) and 0 <= key < _KEYS_PER_STREAM:
                    yield number * _KEYS_PER_STREAM + key, *values
                else:
                    self.has_bad_key = True

    def _differences(
        self, table: str, columns: list[str], group: int, rows: list[tuple[Any, ...]], known: int | None
    ) -> Iterator[dict[str, Any]]:
        """The fields of the messages for one group, each of a limited size."""
        seed, checksums, sizes = zlib.crc32(" ".join(columns).encode()), {}, {}
        for row in rows:
            if len(data := msgspec.msgpack.encode(row)) > ROW_BYTES:
                self.has_huge_row = True
            else:
                checksums[row[0]], sizes[row[0]] = zlib.crc32(data, seed), len(data)
        if (checksum := zlib.crc32(msgspec.msgpack.encode(checksums))) == known:
            return
        before = self._row_checksums.get((table, group, known), {})
        self._row_checksums[table, group, checksum] = checksums
        changed: dict[int, list[Any]] = {}
        for rowid, *values in rows:
            if sum(sizes[one] for one in changed) > CHUNK_BYTES:
                yield {"present": list(checksums), "rows": changed, "checksum": None}
                changed = {}
            if rowid in checksums and checksums[rowid] != before.get(rowid):
                changed[rowid] = values
        yield {"present": list(checksums), "rows": changed, "checksum": checksum}
