"""Sessions whose records are changed and deleted in place. A record's place has its number, from 1, as `line`."""

import errno
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from viewer.agents.adapter import Adapter
from viewer.agents.container import Records, Version, session_of
from viewer.agents.records import Json, Record, first_object
from viewer.follow.files import stamp_of
from viewer.model.blocks import Block, Place
from viewer.model.sessions import Skipped
from viewer.sources.reader import Feed, FileCursor, Progress, Reader, ReadRequest, Truncated
from viewer.sources.record_copy import NumberedRecord, read_copy

T = TypeVar("T")


class RecordChanges(NamedTuple):
    records: list[NumberedRecord]
    # The cursor for the next call: the version of each record that has been given so far.
    versions: list[Version]
    # The number of changed records that the budget had no room for.
    left: int


def read_member(adapter: type[Adapter[Any]], path: str, run: Callable[[Records], T]) -> T:
    """Call `run` with a member's records, from its container or, if the path is a file, from that copy."""
    if stamp_of(path):
        return read_copy(path, run)
    container = os.path.dirname(path)
    for kind in adapter.containers:
        if kind.is_at(container):
            return kind(container).read(session_of(path), run)
    raise FileNotFoundError(errno.ENOENT, "it is gone", path)


def changes_since(records: Records, known: Sequence[Version], budget_bytes: int) -> RecordChanges:
    """The records that are new or differ from the known versions, in order.

    Raises `Truncated` if something was deleted or has moved. The caller then starts again with no versions.
    """
    current = records.versions()
    if has_lost(known, current):
        raise Truncated
    changed = [number for number, one in enumerate(current) if number >= len(known) or known[number] != one]
    found, versions = list[NumberedRecord](), list(known)
    for number in changed:
        found.append(NumberedRecord(number, current[number], records.fetch(current[number].key)))
        versions[number : number + 1] = [current[number]]
        if (budget_bytes := budget_bytes - len(found[-1].data)) <= 0:
            break
    return RecordChanges(found, versions, len(changed) - len(found))


def has_lost(earlier: Sequence[Version], later: Sequence[Version]) -> bool:
    pairs = zip(earlier, later, strict=False)
    return len(later) < len(earlier) or any(old.key != new.key or new.pieces < old.pieces for old, new in pairs)


class MemberReader(Reader):
    """The adapter gets a record again whenever it has changed."""

    def read(self, request: ReadRequest, feed: Feed) -> Progress:
        stamp, known = request.stamps[self.path], self._known()
        changes = self._read(lambda records: changes_since(records, known, request.budget_bytes))
        for number, _, data in changes.records:
            # A place has no length, so that a block does not change whenever its record grows.
            place = Place(self.file, number + 1, 0, 0)
            try:
                item: Record | Skipped = Record(first_object(data)[0], place)
            except ValueError as error:
                item = Skipped(place, message=str(error))
            feed(item)
        share = len(changes.versions) / (len(changes.versions) + changes.left) if changes.left else 1.0
        self.cursor = FileCursor(self.path, stamp, int(stamp.size * share), changes.versions)
        return Progress(sum(len(one.data) for one in changes.records), share)

    def raw(self, place: Place) -> Iterator[bytes]:
        if 1 <= place.line <= len(known := self._known()):
            yield self._read(lambda records: records.fetch(known[place.line - 1].key))

    def lines(self, start: Place, width: int) -> Iterator[tuple[Place, bytes]]:
        for line, version in enumerate(self._known(), 1):
            if line >= start.line:
                data = self._read(lambda records, key=version.key: records.fetch(key))  # type: ignore[misc]
                yield Place(self.file, line, 0, len(data)), data[:width]

    def excerpt(self, block: Block, record: Json) -> list[Json]:
        return self.adapter.excerpt(block, record)

    def _known(self) -> list[Version]:
        return list(map(Version._make, self.cursor.position)) if self.cursor else []

    def _read(self, run: Callable[[Records], T]) -> T:
        return read_member(self.adapter, self.path, run)
