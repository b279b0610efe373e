"""Comparing one session of a container with what the other side has. Each of its records is sent as a row."""

import tempfile
import zlib
from collections.abc import Iterator
from functools import partial
from typing import IO, Any

import msgspec
from cachetools import LRUCache

from viewer.agents.container import Records, Version, agent_of
from viewer.agents.registry import ADAPTERS
from viewer.follow.files import Stamp
from viewer.remote.file_changes import CHUNK_BYTES, modified_ns_of, stamp_text
from viewer.remote.frames import read_message, write_message
from viewer.remote.inventory import Held
from viewer.remote.messages import CHANGES, GROUP_ROWS, Rows, Snapshot, wire_path
from viewer.remote.row_changes import ROW_BYTES
from viewer.sources.member_reader import read_member
from viewer.sources.record_copy import COLUMNS, TABLE

# Records are only ever replaced one by one, so there is no second generation.
_GENERATION = 1
_REMEMBERED_GROUPS = 256
# What the mirror gets in place of a record that is too large. Its page then lists it as unreadable.
_LEFT_OUT = b"left out"


class MemberChanges:
    def __init__(self) -> None:
        # By a group's checksum, the versions of its records, so that only those that differ are sent again.
        self._versions: LRUCache[int | None, list[Version]] = LRUCache(_REMEMBERED_GROUPS)
        # Whether the last session had a record that was left out because of its size.
        self.has_huge_row = False

    def all(self, path: str, stamp: Stamp, held: Held | None) -> Iterator[Rows | Snapshot]:
        """Raises `OSError` if it cannot be read. The rows wait in a temporary file, so that no lock is held long."""
        if held and held.stamp == stamp_text(stamp):
            return
        known = held.groups.get(TABLE, {}) if held else {}
        with tempfile.SpooledTemporaryFile(CHUNK_BYTES) as spool:
            read_member(ADAPTERS[agent_of(path)], path, partial(self._compare, path, known, spool))
            spool.seek(0)
            while isinstance(rows := read_message(spool, CHANGES), Rows):
                yield rows
        yield Snapshot(
            path=wire_path(path),
            generation=_GENERATION,
            tables={TABLE: list(COLUMNS)},
            modified_ns=modified_ns_of(stamp),
            stamp=stamp_text(stamp),
        )

    def _compare(self, path: str, known: dict[int, int | None], spool: IO[bytes], records: Records) -> None:
        spool.seek(0)
        spool.truncate()
        versions, self.has_huge_row = records.versions(), False
        message = partial(Rows, path=wire_path(path), generation=_GENERATION, table=TABLE, columns=list(COLUMNS))
        for group in sorted({*known, *range(-(-len(versions) // GROUP_ROWS))}):
            first = group * GROUP_ROWS
            for fields in self._differences(records, first, versions[first : first + GROUP_ROWS], known.get(group)):
                write_message(spool, message(group=group, **fields))

    def _differences(
        self, records: Records, first: int, versions: list[Version], known: int | None
    ) -> Iterator[dict[str, Any]]:
        """The fields of the messages for one group, each of a limited size."""
        if (checksum := zlib.crc32(msgspec.msgpack.encode(versions))) == known:
            return
        before, present = (
            dict(enumerate(self._versions.get(known, []), first)),
            list(range(first, first + len(versions))),
        )
        self._versions[checksum] = versions
        rows: dict[int, list[Any]] = {}
        for number, version in zip(present, versions, strict=True):
            if sum(len(row[-1]) for row in rows.values()) > CHUNK_BYTES:
                yield {"present": present, "rows": rows, "checksum": None}
                rows = {}
            if version != before.get(number):
                data = records.fetch(version.key)
                self.has_huge_row |= len(data) > ROW_BYTES
                rows[number] = [*version, _LEFT_OUT if len(data) > ROW_BYTES else data]
        yield {"present": present, "rows": rows, "checksum": checksum}
