"""Reading one source from its checkpoint, a stretch at a time."""

import os
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from msgspec import to_builtins

from viewer.agents.adapter import Claim, Rewritten
from viewer.agents.draft import BatchBuilder
from viewer.agents.records import Json, document_of, records_of
from viewer.agents.registry import ADAPTERS
from viewer.follow.files import Stamp, printable
from viewer.follow.tail import READ_ERRORS, Position, Tail, open_tail
from viewer.model.changes import Changes, Committed
from viewer.sources.catalog import Source
from viewer.store.rows import Rows, as_damage, rows_of
from viewer.store.store import Store

# When a larger file grows, only the end of what was read is compared, so that cost follows the change.
CHECKED_BYTES = 256 * 1024


class FileCursor(NamedTuple):
    path: str
    stamp: Stamp
    position: Position


@dataclass
class Checkpoint:
    agent: str
    claim: Claim
    cursors: list[FileCursor] = field(default_factory=list)
    state: Json = field(default_factory=dict)
    # Whether its sessions carry notes, which go when their cause does.
    has_notes: bool = False

    def to_json(self) -> Any:
        return [self.agent, self.claim, self.cursors, self.state, self.has_notes]

    @classmethod
    def of(cls, store: Store, source: str) -> "Checkpoint | None":
        with as_damage():
            if not (stored := store.sources.checkpoint(source)):
                return None
            agent, claim, cursors, *rest = stored
            return cls(
                agent, Claim(*claim), [FileCursor(path, Stamp(*at), Position(*to)) for path, at, to in cursors], *rest
            )


class Task(NamedTuple):
    """Reading the next stretch of a source. It can be sent to another process."""

    source: Source
    checkpoint: Checkpoint | None
    # Check every byte of a changed file, not just the last ones: we were not watching when it changed.
    verify_all: bool
    replay_events: int
    budget_bytes: int

    @property
    def unread_bytes(self) -> int:
        cursors = self.checkpoint.cursors if self.checkpoint else []
        return self.source.size - sum(mark.position.offset for mark in cursors)


class Batch(NamedTuple):
    """What was read, and the checkpoint that follows it, to be committed together."""

    sessions: list[tuple[Changes, Rows]]
    memos: dict[str, str]
    checkpoint: Checkpoint
    last: bool
    # Trouble with the source's files.
    notes: list[str]


class Truncated(Rewritten):
    pass


def read(task: Task, past: Committed | None) -> Batch:
    """Raises `Rewritten` if the files no longer hold what the checkpoint says was read."""
    return _Reading(task, past).stretch()


class _Reading:
    def __init__(self, task: Task, past: Committed | None) -> None:
        source = self._source = task.source
        self._checkpoint = task.checkpoint or Checkpoint(source.agent, source.claim)
        self._verify_all, self._bytes_left, self._waiting_bytes = task.verify_all, task.budget_bytes, 0
        if (self._checkpoint.agent, self._checkpoint.claim.whole) != (source.agent, source.claim.whole):
            raise Rewritten
        # With no checkpoint, whatever the store has of this source is about to be dropped.
        batch = BatchBuilder(
            source.key, source.agent, source.suffix, past if task.checkpoint else None, task.replay_events
        )
        self._adapter = ADAPTERS[source.agent](batch, source.claim, self._checkpoint.state)

    def stretch(self) -> Batch:
        source, notes = self._source, []
        for index, path in self._turns():
            try:
                if os.path.basename(path) == self._adapter.database:
                    self._rows(index, path)
                    continue
                with open_tail(path) as tail:
                    if tail.stamp.inode != source.stamps[source.files.index(path)].inode:
                        # Another file has just taken its name. The catalog will find that, and what became of ours.
                        break
                    if source.claim.whole:
                        self._document(tail)
                    elif not self._lines(tail, index, path):
                        return self._stretch(min(0.99, (index + tail.share_read) / len(source.files)), [])
            except FileNotFoundError:
                break
            except READ_ERRORS as error:
                notes.append(
                    f"{printable(path)} cannot be read to its end: {getattr(error, 'strerror', None) or error}"
                )
                break
        return self._stretch(1.0, notes)

    def _turns(self) -> list[tuple[int, str]]:
        """The files to read, each with the index of its mark."""
        source, cursors = self._source, self._checkpoint.cursors
        if len(cursors) > len(source.files):
            raise Truncated
        if not self._adapter.interleaved:
            return list(enumerate(source.files))
        # A rotation renames a file, so it is known by its inode first.
        stamps = dict(zip(source.files, source.stamps, strict=True))
        # A database changes with no change to its file. Its write-ahead log is in the source only to wake us.
        stamps = {path: stamp for path, stamp in stamps.items() if not path.endswith("-wal")}
        by_inode = {stamp.inode: path for path, stamp in stamps.items()}
        known = [by_inode.get(mark.stamp.inode, mark.path) for mark in cursors]
        if len(stamps.keys() & set(known)) < len(cursors):
            raise Rewritten
        done = {
            mark.path
            for mark in cursors
            if stamps.get(mark.path) == mark.stamp and mark.position.offset == mark.stamp.size
        }
        paths = known + sorted(stamps.keys() - set(known))
        return [(index, path) for index, path in enumerate(paths) if path not in done]

    def _lines(self, tail: Tail, index: int, path: str) -> bool:
        """Returns whether it got to the file's end."""
        cursors, adapter = self._checkpoint.cursors, self._adapter
        if index < len(cursors):
            self._resume(tail, cursors[index])
        passed = index < len(cursors) - 1 and not adapter.interleaved
        adapter.file = printable(os.path.basename(path))
        # A packed log is unpacked from its start for each stretch, so they must grow with it.
        stop = tail.offset + max(self._bytes_left, tail.offset // 16 if tail.compressed else 0)
        try:
            for item in records_of(tail, index):
                if passed:
                    # A later file has been read, and this record belongs before it.
                    raise Rewritten
                adapter.feed(item)
                if tail.offset >= stop and (tail.compressed or tail.offset < tail.stamp.size):
                    return False
        finally:
            self._mark(tail, index, path)
        self._bytes_left, self._waiting_bytes = stop - tail.offset, tail.waiting_bytes
        return True

    def _rows(self, index: int, path: str) -> None:
        cursors, stamp = self._checkpoint.cursors, self._source.stamps[self._source.files.index(path)]
        if index < len(cursors) and cursors[index].stamp.inode != stamp.inode:
            raise Rewritten
        cursors[index : index + 1] = [FileCursor(path, stamp, Position(-1))]
        self._adapter.file = os.path.basename(path)
        for item in self._adapter.new_rows(path, index):
            self._adapter.feed(item)

    def _document(self, tail: Tail) -> None:
        if document := document_of(tail):
            self._adapter.feed(document)
        else:
            self._waiting_bytes = tail.stamp.size
        self._mark(tail, 0, self._source.files[0])

    def _resume(self, tail: Tail, mark: FileCursor) -> None:
        appended = tail.stamp.may_extend(mark.stamp) and not self._verify_all and mark.position.offset > CHECKED_BYTES
        trusted = tail.stamp == mark.stamp or appended
        if not tail.resume(mark.position, thorough=not trusted):
            shorter = tail.stamp.inode == mark.stamp.inode and tail.stamp.size < mark.stamp.size
            raise Truncated if shorter else Rewritten

    def _mark(self, tail: Tail, index: int, path: str) -> None:
        self._checkpoint.cursors[index : index + 1] = [FileCursor(path, tail.stamp, tail.position)]

    def _stretch(self, share: float, notes: list[str]) -> Batch:
        source, adapter = self._source, self._adapter
        home, drafts = adapter.home(), adapter.batch.drafts.values()
        for draft in drafts:
            draft.session.path = printable(source.files[-1]) if home else source.claim.native_id
        if home:
            home.session.hints = source.hints
            home.session.read_share, home.session.waiting_bytes = share, self._waiting_bytes
            if adapter.retention:
                home.session.expires = datetime.fromtimestamp(0, UTC) + adapter.retention + _since_1970(source)
        self._checkpoint.claim, self._checkpoint.state = source.claim, to_builtins(adapter.state, str_keys=True)
        sessions = [(draft.changes, rows_of(draft.changes)) for draft in drafts]
        return Batch(sessions, adapter.batch.memos, self._checkpoint, share == 1, [*source.notes, *notes])


def _since_1970(source: Source) -> timedelta:
    """A file can be given any time, and a `datetime` cannot."""
    return timedelta(seconds=min(max(0, source.modified_ns // 10**9), 2**36))
