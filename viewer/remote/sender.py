"""Produces the stream of changes for the logs under some roots, starting from what the other side already has."""

import heapq
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from viewer.agents.adapter import Claim
from viewer.agents.container import is_member
from viewer.follow.files import Stamp, printable, stamp_of
from viewer.follow.tail import cause_of
from viewer.indexer.pipeline import Pipeline
from viewer.indexer.polling import ACTIVE_EVERY_S, Poller
from viewer.remote.databases import database_at, main_file
from viewer.remote.file_changes import FileChanges, stamp_text
from viewer.remote.inventory import Inventory, record
from viewer.remote.local_status import LocalStatus
from viewer.remote.member_changes import MemberChanges
from viewer.remote.messages import Change, Delete, FileChange, Status, wire_path
from viewer.remote.project_filter import ProjectFilter
from viewer.remote.row_changes import ROW_BYTES, RowChanges
from viewer.remote.selection import Selection
from viewer.store.connections import temporary_store

# How many files are recognised between two looks for live lines.
_RECOGNISED_AT_ONCE = 20
# A write this soon after another may leave a file's stamp as it was, so such a file is compared once more.
_CLOCK_TICK_NS = 20_000_000
# A database is left alone for this many times the processor time that comparing it took.
_DATABASE_PAUSE_FACTOR = 4
_LISTED_UNREAD = 1_000
_BAD_KEY = "a row in it has a key that is not a usable whole number, and is left out"
_HUGE_ROW = f"a row in it is over the limit of {ROW_BYTES // 2**20} MB, and is left out"


class Sender:
    """A transport delivers all of each `step` in order, and calls `wait` in between. One thread must do both.

    A change counts as delivered once it is yielded. After a failure, make a new sender from a fresh inventory.
    """

    def __init__(
        self,
        roots: list[str],
        inventory: Inventory,
        *,
        notifications: bool = True,
        projects: ProjectFilter | None = None,
    ) -> None:
        self._inventory, self._wake = inventory, threading.Event()
        self._pipeline = Pipeline(temporary_store(), None, roots=roots)
        self._catalog = self._pipeline.catalog
        self._selection, self._local = Selection(self._catalog, projects), LocalStatus(self._pipeline, roots)
        self._poller = Poller(roots, roots if notifications else [], self._wake)
        self._files, self._databases = FileChanges(), dict[str, RowChanges]()
        self._members = MemberChanges()
        # Files that the catalog has not looked at yet, the newest last.
        self._unrecognised = sorted(self._poller.watcher.listing.files, key=self._listed_time)
        # Files to compare: a heap with the newest first, and those that must wait, each with its monotonic time.
        self._queue: list[tuple[int, str]] = []
        self._later: dict[str, float] = {}
        # Wire paths that may have to be deleted. They wait for the queue, so that a moved log is never missing.
        self._doubtful = set(inventory)
        self._failures: dict[str, str] = {}
        self._status: Status | None = None
        self._has_caught_up = False
        self._poller.watcher.start()

    @property
    def is_idle(self) -> bool:
        """Whether the other side has all that was there at the last step."""
        return not (self.has_work or self._later or self._doubtful)

    def step(self) -> Iterator[Change]:
        """A short piece of work. The most recently written file always comes first."""
        self._wake.clear()
        self._find_changes()
        for change in self._next_changes():
            record(self._inventory, change)
            yield change
        if source := self._local.step():
            sessions = self._pipeline.store.sessions.of_source(source.key)
            self._enqueue(self._selection.add_scratchpads(source, sessions))
        self._has_caught_up |= not (self._queue or self._unrecognised)
        if (status := self._current_status()) != self._status:
            self._status = status
            yield status

    def wait(self) -> None:
        """Returns when there may be something to send, and at least five times a second."""
        if not self.has_work:
            self._wake.wait(min([ACTIVE_EVERY_S, *(due - time.monotonic() for due in self._later.values())]))

    def claim_of(self, path: str) -> Claim | None:
        entry = self._catalog.entries.get(path)
        return entry.finding.claim if entry else None

    def close(self) -> None:
        self._poller.watcher.stop()
        self._pipeline.store.db.close()

    @property
    def has_work(self) -> bool:
        return bool(self._queue or self._unrecognised or self._pipeline.pending)

    def _listed_time(self, path: str) -> int:
        stamp = self._poller.watcher.listing.files.get(path) or self._catalog.stamp_of(path)
        return stamp.modified_ns if stamp else 0

    def _find_changes(self) -> None:
        stamps = self._poller.poll(self._catalog, ())
        # Old files are recognised only when all newer ones have been sent.
        while self._unrecognised and not self._queue and len(stamps) < _RECOGNISED_AT_ONCE:
            path = self._unrecognised.pop()
            stamps[path] = stamp_of(path)
        if stamps:
            self._take_in(stamps)
        self._enqueue(self._selection.poll_scratchpads())
        for path in [path for path, due in self._later.items() if due <= time.monotonic()]:
            del self._later[path]
            heapq.heappush(self._queue, (-time.time_ns(), path))

    def _take_in(self, stamps: Mapping[str, Stamp | None]) -> None:
        is_first = not self._catalog.entries
        keys = self._pipeline.notice(stamps)
        members = sorted(filter(is_member, self._catalog.unsaved), key=self._listed_time)
        # No index of the sender's outlives it, so the catalog need not be saved.
        self._catalog.unsaved.clear()
        self._local.notice(keys)
        # A container lists all its sessions at once. The older ones wait, as older files do.
        self._unrecognised += members[:-_RECOGNISED_AT_ONCE]
        paths = {*stamps, *members[-_RECOGNISED_AT_ONCE:]}
        claims = (
            entry.finding.claim for path in filter(is_member, paths) if (entry := self._catalog.entries.get(path))
        )
        keys = keys.union(claim.id for claim in claims if claim)
        sources = [self._catalog.sources[key] for key in keys if key in self._catalog.sources]
        sources = [source for source in sources if source.files[0] in paths or not is_member(source.files[0])]
        recent = time.time_ns() - 60 * 10**9
        self._poller.mark_live({source.key for source in sources if is_first or source.modified_ns > recent})
        self._enqueue([*paths, *(path for source in sources for path in self._selection.add(source))])

    def _enqueue(self, paths: Iterable[str]) -> None:
        for path in set(map(main_file, paths)):
            held = self._inventory.get(wire_path(path))
            if (stamp := self._selection.stamp_of(path)) is None:
                self._files.forget(path)
                self._failures.pop(path, None)
                self._doubtful.update([wire_path(path)] if held else [])
            elif not (held and held.stamp == stamp_text(stamp)) and not (path in self._later and database_at(path)):
                heapq.heappush(self._queue, (-min(stamp.modified_ns, time.time_ns()), path))

    def _next_changes(self) -> Iterator[FileChange]:
        if self._queue:
            priority, path = heapq.heappop(self._queue)
            self._failures.pop(path, None)
            try:
                yield from self._changes_of(path, priority)
            except FileNotFoundError:
                self._poller.report([path])
            except OSError as error:
                self._failures[path] = f"it cannot be read ({cause_of(error)})"
        if self._doubtful and not (self._queue or self._unrecognised or self._pipeline.pending):
            selected = {wire_path(path) for path in self._selection.paths()}
            doubtful, self._doubtful = self._doubtful, set()
            for wire in sorted(doubtful.intersection(self._inventory) - selected):
                yield Delete(path=wire, generation=self._inventory[wire].generation)

    def _changes_of(self, path: str, priority: int) -> Iterator[FileChange]:
        held = self._inventory.get(wire_path(path))
        if (stamp := self._selection.stamp_of(path)) is None:
            return
        if is_member(path):
            yield from self._members.all(path, stamp, held)
            if self._members.has_huge_row:
                self._failures[path] = _HUGE_ROW
        elif database := database_at(path):
            rows, began = self._databases.setdefault(path, RowChanges(path, database)), time.thread_time()
            for change in rows.all(stamp_of(path) or stamp, held):
                yield change
                self._later[path] = time.monotonic() + (time.thread_time() - began) * _DATABASE_PAUSE_FACTOR
            if rows.has_huge_row or rows.has_bad_key:
                self._failures[path] = _HUGE_ROW if rows.has_huge_row else _BAD_KEY
        elif append := self._files.next(path, held):
            if not append.stamp:
                heapq.heappush(self._queue, (priority, path))
            elif abs(time.time_ns() - append.modified_ns) < _CLOCK_TICK_NS:
                self._later[path] = time.monotonic() + _CLOCK_TICK_NS / 1e9
            yield append

    def _current_status(self) -> Status:
        passed_over = self._poller.watcher.listing.passed_over | self._catalog.passed_over
        # Nothing says which project such a file is in, and even its name is not to be shared.
        unread = ({} if self._selection.projects else passed_over) | self._selection.refused | self._failures
        present = {session: one for session, one in self._local.present.items() if self._selection.includes(session)}
        listed = {printable(path): reason for path, reason in islice(unread.items(), _LISTED_UNREAD)}
        return Status.model_construct(presence=present, unread=listed, behind=not self._has_caught_up)
