"""The indexer's main loop: look for changes, let the scheduler work, report the state, and recover from errors."""

import logging
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Collection
from contextlib import closing

from viewer.errors import InputError
from viewer.events.update import Update
from viewer.follow.files import scan
from viewer.follow.mirrors import without_mirrors
from viewer.follow.tail import OutOfFiles
from viewer.hits.evaluate import Evaluator
from viewer.indexer.messages import HEARTBEAT_S, IndexerState, Options
from viewer.indexer.pipeline import Pipeline
from viewer.indexer.polling import ACTIVE_EVERY_S, ACTIVE_S, RECENT_EVERY_S, VIEWED_EVERY_S, Interval, Poller
from viewer.indexer.scans import MOST_SCANS, Words
from viewer.indexer.scheduler import Scheduler
from viewer.indexer.user_data_copy import COPY_WAIT_S, UserDataCopy
from viewer.keep.service import Keeper
from viewer.model.machines import Contact
from viewer.model.status import HookReport, Presence
from viewer.rules.loader import Loader
from viewer.sources.catalog import Source
from viewer.sources.kept_folder import KeptFolder, Places
from viewer.status.machines import MachineReports
from viewer.status.presence import PresenceMonitor
from viewer.status.waits import WaitRecorder
from viewer.store.connections import Readers, is_damage, open_writer
from viewer.store.index import inodes_of, path_for
from viewer.store.rows import Damaged
from viewer.store.user_data import UserData

RETRY_S = 2.0
CATALOG_WAIT_S = 30.0

log = logging.getLogger(__name__)


class IndexerService:
    """`run` takes the calling thread. The other public methods are the server's requests, from other threads."""

    def __init__(
        self, options: Options, inodes: list[int | None], rules: Loader, send: Callable[[Update | IndexerState], None]
    ) -> None:
        self._options, self._inodes, self._send = options, inodes, send
        self._wake, self._stopped, self._has_catalog = threading.Event(), threading.Event(), threading.Event()
        self._index, self._kept_folder = (
            Readers(path_for(options.state_dir, options.roots)),
            KeptFolder(options.state_dir),
        )
        self._places = Places(options.roots, self._kept_folder)
        # The server reports each change to a mirror.
        notified = without_mirrors(options.roots, options.state_dir)
        self._poller = Poller(self._places, notified if options.notifications else [], self._wake)
        self._presence, self._machines = PresenceMonitor(options.roots), MachineReports()
        self.set_machine, self.look_at = self._machines.set, self._poller.report
        # What the store has of these two.
        self._present: dict[str, Presence] = {}
        self._contacts: dict[str, Contact] = {}
        self._user_data = UserDataCopy(UserData(options.state_dir), options.roots)
        self._keeper = Keeper(
            options.roots, self._kept_folder, options.keep_all, self._index.snapshot, self._sources, self._poller.report
        )
        self.keep, self.unkeep = self._keeper.keep, self._keeper.unkeep
        self._catalog_sources: dict[str, Source] = {}
        self._viewed: set[str] = set()
        self._wanted: list[str] = []
        self._searches = deque[Words](maxlen=MOST_SCANS)
        self._reports: deque[tuple[str, HookReport | None]] = deque()
        self._state, self._heartbeat = IndexerState(), Interval(HEARTBEAT_S)
        self._trouble: str | None = None
        self.use_rules(rules)

    def use_rules(self, rules: Loader) -> None:
        self._evaluator = Evaluator(rules.compile(), self._options.history)
        self._wake.set()

    def set_viewed(self, sessions: set[str]) -> None:
        self._viewed = sessions
        self._wake.set()

    def report_status(self, session: str, report: HookReport | None) -> None:
        self._reports.append((session, report))
        self._wake.set()

    def want(self, session: str) -> None:
        self._wanted.append(session)

    def look_for(self, words: Words) -> None:
        self._searches.append(words)
        self._wake.set()

    def sync_user_data(self) -> None:
        copied = self._user_data.expect_change()
        self._wake.set()
        copied.wait(COPY_WAIT_S)

    def stop(self) -> None:
        self._stopped.set()
        self._wake.set()

    def run(self) -> None:
        """Returns after `stop`. Raises if the index is damaged; after another error in reading it begins again."""
        self._poller.watcher.start()
        self._keeper.start()
        while not self._stopped.is_set():
            try:
                self._check_index()
                with closing((store := open_writer(self._index.path)).db):
                    replay_events = self._options.replay_events
                    kept_folder, roots = self._kept_folder, self._options.roots
                    self._follow(Pipeline(store, self._evaluator, replay_events, self._publish, kept_folder, roots))
            except Exception as error:
                if is_damage(error):
                    raise
                self._report_failure(error)
                self._stopped.wait(RETRY_S)
        self._keeper.stop()
        self._index.disconnect()

    def _follow(self, pipeline: Pipeline) -> None:
        """Begin at the checkpoints, and work until the service is stopped."""
        self._begin(pipeline)
        self._report_state(pipeline, {}, {})
        waits = WaitRecorder(pipeline.store)
        presence_poll, index_poll = Interval(ACTIVE_EVERY_S), Interval(RECENT_EVERY_S)
        with closing(Scheduler(pipeline, self._index, self._wake)) as scheduler:
            while not self._stopped.is_set():
                self._wake.clear()
                if index_poll.has_passed():
                    self._check_index()
                if presence_poll.has_passed():
                    self._presence.look(pipeline.store, pipeline.pending)
                    self._store_presence(pipeline)
                waits.record(self._present)
                if self._reports:
                    pipeline.set_reports(dict(self._reports.popleft() for _ in range(len(self._reports))))
                if pipeline.evaluator is not self._evaluator:
                    pipeline.use_rules(self._evaluator)
                if self._user_data.copy_into(pipeline.store):
                    self._send(Update(everything=True))
                viewed = {session: _source_of(session, pipeline) for session in self._viewed}
                self._poll(pipeline, scheduler, viewed.values())
                worked = scheduler.step()
                pipeline.announce_finished_turns()
                self._trouble = None
                self._report_state(pipeline, viewed, scheduler.scans.finished)
                if not worked:
                    self._wake.wait(VIEWED_EVERY_S if viewed else ACTIVE_EVERY_S)

    def _begin(self, pipeline: Pipeline) -> None:
        files = scan(self._places).files
        pipeline.begin(files)
        sources = self._catalog_sources = pipeline.catalog.sources
        self._has_catalog.set()
        self._poller.begin(pipeline.catalog)
        self._presence.begin(sources, pipeline.store, pipeline.pending)
        self._store_presence(pipeline, afresh=True)
        with pipeline.transaction():
            pipeline.store.sessions.clear_reports()
        self._keeper.look_at(sources)
        # After a failure, this scan takes in side files that no poll will report as changed.
        self._keeper.look_at_files(files)
        self._send(Update(everything=True))

    def _store_presence(self, pipeline: Pipeline, *, afresh: bool = False) -> None:
        contacts, before = self._machines.contacts, self._present
        present = self._present = self._machines.joined_with(self._presence.present, pipeline.store)
        if afresh or present != before:
            changed = {one for one in present.keys() | before.keys() if present.get(one) != before.get(one)}
            pipeline.set_presence(present, set() if afresh else changed)
        if afresh or contacts != self._contacts:
            self._contacts = contacts
            pipeline.set_contacts(contacts)

    def _poll(self, pipeline: Pipeline, scheduler: Scheduler, viewed: Collection[str]) -> None:
        stamps = self._poller.poll(pipeline.catalog, viewed)
        changed = pipeline.notice(stamps)
        self._keeper.look_at_files(stamps)
        old = {key for key in changed if _is_old_copy(pipeline.catalog.sources.get(key))}
        live, wanted, self._wanted = self._poller.mark_live(changed - old), self._wanted, []
        scheduler.prioritise([*live, *viewed, *wanted])
        scheduler.enqueue(changed - live)
        scheduler.scans.notice(changed)
        while self._searches:
            scheduler.scans.begin(self._searches.popleft())

    def _check_index(self) -> None:
        if inodes_of(self._index.path) != self._inodes:
            raise Damaged("its files were deleted or replaced")

    def _sources(self) -> dict[str, Source]:
        """For the keeper, which must not take a log that has not been found yet for one that is gone."""
        if not self._has_catalog.wait(CATALOG_WAIT_S):
            raise InputError("The viewer is still looking for logs. Try again in a moment.")
        return self._catalog_sources

    def _publish(self, update: Update) -> None:
        self._send(update)
        self._keeper.look_at(update.sources)
        self._presence.notice(update.sources)

    def _report_state(self, pipeline: Pipeline, viewed: dict[str, str], looked_for: dict[Words, int]) -> None:
        pending = pipeline.pending
        self._set_state(
            IndexerState(
                progress=pipeline.progress,
                trouble=self._trouble or self._keeper.trouble,
                unread_files=self._poller.watcher.listing.passed_over | pipeline.catalog.passed_over,
                checking=bool(pipeline.unchecked),
                user_data_error=self._user_data.error,
                up_to_date=frozenset(session for session, key in viewed.items() if pending and key not in pending),
                looked_for=looked_for,
            )
        )

    def _report_failure(self, error: Exception) -> None:
        if isinstance(error, sqlite3.Error | OSError):
            cause = f"The index cannot be written ({error})"
        else:
            cause = f"Logs cannot be read ({str(error) or type(error).__name__})"
        trouble = f"{cause}, so new lines are not shown. Trying again."
        if trouble != self._trouble:
            foreseen = isinstance(error, sqlite3.Error | OSError | OutOfFiles | MemoryError)
            log.warning("%s", trouble, exc_info=None if foreseen else error)
        self._trouble = trouble
        self._set_state(self._state._replace(trouble=trouble))

    def _set_state(self, state: IndexerState) -> None:
        if self._heartbeat.has_passed() or state != self._state:
            self._state = state
            self._send(state)


def _is_old_copy(source: Source | None) -> bool:
    """Another machine's old logs arrive one by one, so each would look like a live one."""
    return bool(source and source.mirror and time.time() - source.modified_ns / 1e9 > ACTIVE_S)


def _source_of(session_id: str, pipeline: Pipeline) -> str:
    if session_id in pipeline.catalog.sources:
        return session_id
    session = pipeline.store.sessions.get(session_id)
    return session.source if session else session_id
