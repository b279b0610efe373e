"""Reading the next batch of a source, starting from its checkpoint."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec import to_builtins

from viewer.agents.adapter import Claim
from viewer.agents.adapter import Rewritten as Rewritten
from viewer.agents.draft import BatchBuilder
from viewer.agents.records import Json, Record
from viewer.agents.registry import ADAPTERS
from viewer.follow.files import Stamp, printable
from viewer.follow.tail import READ_ERRORS, cause_of
from viewer.model.changes import Changes, Committed
from viewer.model.omitted import SAVED_OUTPUT
from viewer.model.sessions import Skipped
from viewer.sources.catalog import Source
from viewer.sources.file_times import FileTimes, from_ns
from viewer.sources.formats import has_reader, reader_for
from viewer.sources.reader import FileCursor, Progress, ReadRequest
from viewer.sources.reader import Truncated as Truncated
from viewer.sources.saved_output import SavedOutputs
from viewer.store.rows import Rows, as_damage, rows_of
from viewer.store.store import Store


@dataclass
class Checkpoint:
    agent: str
    claim: Claim
    # One for each file that has been opened. A place's `file` is an index into this list.
    cursors: list[FileCursor] = field(default_factory=list)
    state: Json = field(default_factory=dict)
    # Whether the source's sessions have notes about its files, to be removed when their cause is gone.
    has_notes: bool = False
    # The sessions whose activity was cut back to the files' last write, and so moves with it. By id, their native ids.
    ahead: dict[str, str] = field(default_factory=dict)
    # The folder that the files are in, if they are another machine's.
    mirror: str | None = None
    # The kept copy of its first file, beside which its saved outputs are kept too.
    copy: str | None = None

    def to_json(self) -> Any:
        return [self.agent, self.claim, self.cursors, self.state, self.has_notes, self.ahead, self.mirror, self.copy]

    @classmethod
    def of(cls, store: Store, source: str) -> "Checkpoint | None":
        with as_damage():
            if not (stored := store.sources.checkpoint(source)):
                return None
            agent, claim, files, *rest = stored
            cursors = [FileCursor(path, Stamp(*stamp), *position) for path, stamp, *position in files]
            return cls(agent, Claim(*claim), cursors, *rest)


class Task(NamedTuple):
    """A request for the next batch of a source. It can be sent to another process."""

    source: Source
    checkpoint: Checkpoint | None
    # Compare every byte that was read before, because the files may have changed while nothing watched them.
    verify_all: bool
    replay_events: int
    budget_bytes: int
    # The folders from which output that the agent saved may be read.
    places: Iterable[str] = ()

    @property
    def unread_bytes(self) -> int:
        """An estimate for scheduling. It can be 0 although a database has new rows."""
        cursors = self.checkpoint.cursors if self.checkpoint else []
        return max(0, self.source.size - sum(cursor.read_bytes for cursor in cursors))


class Batch(NamedTuple):
    """What was read, and the checkpoint that follows it, to be committed together."""

    sessions: list[tuple[Changes, Rows]]
    memos: dict[str, str]
    checkpoint: Checkpoint
    # Whether the batch reaches the end of the source.
    last: bool
    # Problems with the source's files.
    notes: list[str]


def read(task: Task, committed: Committed | None) -> Batch:
    """Raises `Rewritten` if the files no longer hold what the checkpoint says was read."""
    return _SourceReader(task, committed).read()


class _SourceReader:
    """Passes the records of each file's reader to the adapter until the budget is used up."""

    def __init__(self, task: Task, committed: Committed | None) -> None:
        source = self._source = task.source
        self._saved = SavedOutputs(ADAPTERS[source.agent], source.files[0], source.claim.native_id, task.places)
        mirror = source.mirror.path if source.mirror else None
        self._checkpoint = task.checkpoint or Checkpoint(source.agent, source.claim, mirror=mirror)
        # A checkpoint is of no use to another adapter or another reader.
        if (self._checkpoint.agent, self._checkpoint.claim.whole) != (source.agent, source.claim.whole):
            raise Rewritten
        if self._checkpoint.mirror != mirror:
            raise Rewritten
        stamps = dict(zip(source.files, source.stamps, strict=True))
        self._request = ReadRequest(stamps, task.budget_bytes, task.verify_all)
        # With no checkpoint, whatever the store has of this source is about to be dropped.
        builder = BatchBuilder(
            source.key, source.agent, source.suffix, committed if task.checkpoint else None, task.replay_events
        )
        self._times = FileTimes.of(source.stamps)
        self._adapter = ADAPTERS[source.agent](builder, source.claim, self._checkpoint.state, self._times.horizon)
        # A fresh read would now accept a time that was left out.
        if (postdated := self._adapter.state.first_postdated) and postdated < self._times.horizon:
            raise Rewritten

    def read(self) -> Batch:
        paths, notes, waiting_bytes = self._paths(), [], 0
        for file, path in enumerate(paths):
            try:
                used_bytes, share, waiting_bytes = self._read_file(file, path)
            except FileNotFoundError:
                break
            except READ_ERRORS as error:
                notes.append(f"{printable(path)} cannot be read to its end: {cause_of(error)}")
                # Interleaved files do not depend on each other, but each needs a cursor to keep its number.
                if self._adapter.interleaved and file < len(self._checkpoint.cursors):
                    continue
                break
            if share < 1:
                return self._batch(min(0.99, (file + share) / len(paths)), 0, notes)
            self._request = self._request._replace(budget_bytes=self._request.budget_bytes - used_bytes)
        return self._batch(1.0, waiting_bytes, notes)

    def _paths(self) -> list[str]:
        """The files to read, in the order of their cursors."""
        cursors, adapter = self._checkpoint.cursors, type(self._adapter)
        stamps = {path: stamp for path, stamp in self._request.stamps.items() if has_reader(adapter, path)}
        if len(cursors) > len(stamps):
            raise Truncated
        if not adapter.interleaved:
            return list(stamps)
        # Rotation renames a file, so a cursor finds its file by inode first.
        by_inode = {stamp.inode: path for path, stamp in stamps.items()}
        known = [by_inode.get(cursor.stamp.inode, cursor.path) for cursor in cursors]
        if len(stamps.keys() & set(known)) < len(cursors):
            raise Rewritten
        return known + sorted(stamps.keys() - set(known))

    def _read_file(self, file: int, path: str) -> Progress:
        cursors, adapter = self._checkpoint.cursors, self._adapter
        cursor = cursors[file] if file < len(cursors) else None
        reader = reader_for(type(adapter), self._source.claim, path, file, cursor)
        superseded = file < len(cursors) - 1 and not adapter.interleaved
        adapter.file = printable(os.path.basename(path))
        try:
            return reader.read(self._request, _out_of_order if superseded else adapter.feed)
        finally:
            if reader.cursor:
                cursors[file : file + 1] = [reader.cursor]

    def _batch(self, share: float, waiting_bytes: int, notes: list[str]) -> Batch:
        source, adapter = self._source, self._adapter
        home, drafts = adapter.home(), adapter.batch.drafts.values()
        self._set_activity()
        path = source.path if home else source.claim.native_id
        for draft in drafts:
            self._read_saved_outputs(draft.changes)
            draft.session.version_of = draft.session.id.removesuffix(source.suffix) if source.is_version else None
            draft.session.path = printable(source.mirror.original_of(path) if source.mirror else path)
        if home:
            home.session.hints = source.hints
            home.session.other_versions = [source.key + suffix for suffix in source.versions]
            home.session.read_share, home.session.waiting_bytes = share, waiting_bytes
            if adapter.retention:
                written = from_ns(source.modified_ns)
                home.session.expires = min(adapter.state.retained_from or written, written) + adapter.retention
        self._checkpoint.claim, self._checkpoint.state = source.claim, to_builtins(adapter.state, str_keys=True)
        self._checkpoint.copy = next(iter(source.copies), None)
        sessions = [(draft.changes, rows_of(draft.changes)) for draft in drafts]
        return Batch(sessions, adapter.batch.memos, self._checkpoint, share == 1, [*source.notes, *notes])

    def _read_saved_outputs(self, changes: Changes) -> None:
        for block in changes.blocks.values():
            if block.output_file:
                changes.omitted[block.order, SAVED_OUTPUT] = self._saved.for_search(block.output_file)

    def _set_activity(self) -> None:
        builder, suffix = self._adapter.batch, self._source.suffix
        for session_id, native_id in self._checkpoint.ahead.items():
            builder.draft(session_id.removesuffix(suffix), native_id)
        sessions = [draft.session for draft in builder.drafts.values()]
        for session in sessions:
            if mirror := self._source.mirror:
                session.machine, session.mirror = mirror.machine, mirror.path
                session.clock_ahead = self._source.clock_ahead
            self._times.set_activity(session)
        cut = [one for one in sessions if one.updated != (one.last_logged and one.our_time(one.last_logged))]
        self._checkpoint.ahead = {one.id: one.native_id for one in cut}


def _out_of_order(item: Record | Skipped) -> None:
    """A new record in an earlier file belongs before what was read from a later one, so the source is read again."""
    raise Rewritten
