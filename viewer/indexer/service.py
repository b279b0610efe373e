"""The thread that runs the pipeline for a server: it looks for changes, and has the schedule work them off."""

import heapq
import logging
import sqlite3
import threading
import time
from collections.abc import Iterable

from viewer.config import Settings
from viewer.errors import InputError
from viewer.events.hub import EventHub
from viewer.follow.files import Stamp, printable, scan, stamp_of
from viewer.follow.tail import OutOfFiles
from viewer.follow.watch import Watcher
from viewer.hits.dismissals import COPY_WAIT_S, Dismissals
from viewer.hits.evaluate import Evaluator
from viewer.hits.reload import LoadedRules
from viewer.indexer.commit import Update
from viewer.indexer.pipeline import Pipeline
from viewer.indexer.scheduler import Scheduler
from viewer.indexer.state import IndexerState, Progress
from viewer.keep.service import Keeper
from viewer.sources.catalog import Source
from viewer.status.presence import PresenceMonitor
from viewer.store.index import Index, is_damage
from viewer.store.user_data import UserData

# Polling alone is enough: open sessions at the quick pace, recently changed ones at the slow, the rest by the scan.
QUICK_POLL_S = 0.04
SLOW_POLL_S = 0.2
RECENT_SOURCES = 50
# Recent ones that have fallen quiet are polled less often, so that an idle viewer costs next to nothing.
QUIET_POLL_S, QUIET_AFTER_S = 1.0, 10.0
RETRY_S = 2.0
# After a restart, the first requests are answered from the index before the scan competes with them.
HEAD_START_S = 0.2
GLANCE_FROM_FILES = 500
FIRST_SCAN_WAIT_S = 20

log = logging.getLogger(__name__)


class IndexerService:
    def __init__(self, settings: Settings, index: Index, hub: EventHub, rules: LoadedRules) -> None:
        self.settings = settings
        self.rulebook = rules
        self.index = index
        self.dismissals = Dismissals(UserData(settings.state_dir))
        self.hub = hub
        self._attendance = PresenceMonitor(settings.roots)
        self.progress = Progress(0, 0, begun=False)
        self.keeper = Keeper(
            settings.roots, settings.kept_folder, settings.keep_all, index.snapshot, self._sources, self.report
        )
        self._trouble: str | None = None
        self._told: str | None = None
        self._pipeline: Pipeline | None = None
        self._lookout: Watcher | None = None
        self._schedule: Scheduler | None = None
        # When sources were last seen to change, by key, the latest last.
        self._recent: dict[str, float] = {}
        self._reported: set[str] = set()
        self._wanted: set[str] = set()
        self._viewed: dict[str, str] = {}
        self._polled = dict.fromkeys((QUICK_POLL_S, SLOW_POLL_S, QUIET_POLL_S), 0.0)
        self._lock = threading.Lock()
        self._wake, self._stopped, self._damaged = threading.Event(), threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="follower", daemon=True)

    @property
    def trouble(self) -> str | None:
        return self._trouble or self.keeper.trouble

    def start(self) -> None:
        self.keeper.start()
        self._thread.start()

    @property
    def state(self) -> IndexerState:
        checking = bool((pipeline := self._pipeline) and pipeline.unjudged)
        return IndexerState(self.progress, self.trouble, self.passed_over(), checking, self.dismissals.error)

    def keep(self, session: str) -> None:
        self.keeper.keep(session)

    def unkeep(self, session: str, *, even_last: bool) -> None:
        self.keeper.unkeep(session, even_last=even_last)

    def sync_dismissals(self) -> None:
        copied = self.dismissals.expect_change()
        self.report()
        copied.wait(COPY_WAIT_S)

    def close(self) -> None:
        self._stopped.set()
        self._wake.set()
        if self._lookout:
            self._lookout.stop()
        self.keeper.stop()
        if self._thread.is_alive():
            self._thread.join(0.3)
        # A batch that is still running is abandoned: its transaction never commits.
        if not self._thread.is_alive():
            self.index.close()

    def report(self, paths: Iterable[str] = ()) -> None:
        """Say, from any thread, that these paths may have changed."""
        with self._lock:
            self._reported.update(paths)
        self._wake.set()

    def want(self, session: str) -> None:
        """Read this session's log next."""
        with self._lock:
            self._wanted.add(session)

    def is_behind(self, session: str) -> bool:
        """Whether the session's log may hold lines that the index does not have yet."""
        pipeline = self._pipeline
        return pipeline is None or session in pipeline.pending

    def report_damage(self) -> None:
        self._damaged.set()
        self._wake.set()

    def passed_over(self) -> dict[str, str]:
        found = self._lookout.listing.passed_over if self._lookout else {}
        found = found | (self._pipeline.catalog.passed_over() if self._pipeline else {})
        return {printable(path): reason for path, reason in sorted(found.items())}

    def _sources(self) -> dict[str, Source]:
        """Waits for the first scan, before which every log would seem to be gone."""
        deadline = time.monotonic() + FIRST_SCAN_WAIT_S
        while (pipeline := self._pipeline) is None:
            if self._stopped.wait(QUICK_POLL_S) or time.monotonic() > deadline:
                raise InputError("The logs are still being listed. Try again in a moment.")
        return pipeline.catalog.sources

    def _run(self) -> None:
        if not self.index.is_new:
            self._stopped.wait(HEAD_START_S)
        while not self._stopped.is_set():
            try:
                self._turn()
            except Exception as error:
                self._recover(error)
        self._abandon()

    def _turn(self) -> None:
        if self._damaged.is_set():
            log.warning("The index is damaged and will be rebuilt from the logs.")
            self._abandon()
            self.index.rebuild()
            self._damaged.clear()
        pipeline, schedule = (self._pipeline, self._schedule) if self._pipeline and self._schedule else self._begin()
        self._wake.clear()
        if self.dismissals.copy_into(pipeline.store):
            self.hub.notify_all()
        self._look(pipeline, schedule)
        worked = schedule.work()
        total = len(pipeline.catalog.sources)
        progress = Progress(total, max(0, total - len(pipeline.pending)), begun=True)
        if progress != self.progress:
            self.progress = progress
            self.hub.revision += 1
        self._trouble = None if worked or schedule.is_done else self._trouble
        if self.trouble != self._told:
            self._told = self.trouble
            self.hub.notify_all()
        if not worked:
            self._wake.wait(QUICK_POLL_S if self._viewed else SLOW_POLL_S)

    def _begin(self) -> tuple[Pipeline, Scheduler]:
        settings, listing = self.settings, scan(self.settings.places)
        if self._lookout is None:
            watched = settings.roots if settings.notifications else []
            self._lookout = Watcher(settings.places, watched, listing, self.report)
            self._lookout.start()
        evaluator = Evaluator(self.rulebook.rules, settings.history)
        pipeline = Pipeline(self.index.writer, evaluator, settings.replay_events, self._publish, settings.kept_folder)
        if len(listing.files) > GLANCE_FROM_FILES and not self.index.writer.sources.signatures():
            pipeline.glance(listing.files)
        pipeline.begin(listing.files)
        sources = pipeline.catalog.sources
        self._attendance.expect(sources.values())
        self._attendance.look()
        pipeline.attend(self._attendance.present, [])
        schedule = Scheduler(pipeline, self.index, self._wake.set)
        schedule.defer(pipeline.pending)
        self._recent = dict.fromkeys(
            heapq.nlargest(RECENT_SOURCES, sources, lambda key: sources[key].modified_ns)[::-1], time.monotonic()
        )
        self._pipeline, self._schedule = pipeline, schedule
        self.progress = Progress(len(sources), len(sources) - len(pipeline.pending), begun=True)
        self.hub.notify_all()
        self.keeper.look_at(sources)
        return pipeline, schedule

    def _publish(self, news: Update) -> None:
        self.hub.publish(news)
        self.keeper.look_at(changes.session.source for changes in news.changes)

    def _look(self, pipeline: Pipeline, schedule: Scheduler) -> None:
        with self._lock:
            paths, self._reported = self._reported, set()
            polled, self._wanted = list(self._wanted), set()
        # A file that is no log changes no session, but the home page lists it.
        self.hub.revision += bool(paths)
        self.keeper.look_at_files(paths)
        if self._due(QUICK_POLL_S):
            self._viewed = {session: self._source_of(session, pipeline) for session in self.hub.viewed()}
            polled += self._viewed.values()
        schedule.hurry(polled)
        if self._due(SLOW_POLL_S):
            everything, since = self._due(QUIET_POLL_S), time.monotonic() - QUIET_AFTER_S
            polled += [key for key, changed_at in self._recent.items() if everything or changed_at > since]
            if everything and not self.index.is_in_place():
                self.report_damage()
            if changed := self._attendance.look():
                pipeline.attend(self._attendance.present, changed)
            if self.rulebook.refresh():
                pipeline.use(Evaluator(self.rulebook.rules, self.settings.history))
                self.hub.notify_all()
        sources = pipeline.catalog.sources
        paths.update(path for key in polled if key in sources for path in sources[key].files)
        stamps: dict[str, Stamp | None] = {path: stamp_of(path) for path in paths}
        if pipeline.catalog.any_moved(stamps):
            # Find where it went now, or an archived log would seem deleted until the next scan.
            stamps |= scan(self.settings.places).files
        self._queue(pipeline.notice(stamps), pipeline, schedule)

    def _queue(self, keys: set[str], pipeline: Pipeline, schedule: Scheduler) -> None:
        sources = pipeline.catalog.sources
        self._attendance.expect(sources[key] for key in keys if key in sources)
        # A folder of old logs that was just copied in must not hold up a session that is at work.
        live = keys if len(keys) <= RECENT_SOURCES else keys & (self._recent.keys() | self._viewed.values())
        schedule.hurry(live)
        if keys - live:
            schedule.defer(keys - live)
        for key in live:
            self._recent.pop(key, None)
            self._recent[key] = time.monotonic()
        while len(self._recent) > RECENT_SOURCES * 2:
            del self._recent[next(iter(self._recent))]

    def _source_of(self, session_id: str, pipeline: Pipeline) -> str:
        if session_id in pipeline.catalog.sources:
            return session_id
        session = pipeline.store.sessions.get(session_id)
        return session.source if session else session_id

    def _due(self, every: float) -> bool:
        now = time.monotonic()
        if due := now - self._polled[every] >= every:
            self._polled[every] = now
        return due

    def _recover(self, error: Exception) -> None:
        self._abandon()
        if is_damage(error) and not self._damaged.is_set():
            self._damaged.set()
            return
        if isinstance(error, sqlite3.Error | OSError):
            cause = f"The index cannot be written ({error})"
        else:
            cause = f"Logs cannot be read ({str(error) or type(error).__name__})"
        trouble = f"{cause}, so new lines are not shown. Trying again."
        if trouble != self._trouble:
            foreseen = isinstance(error, sqlite3.Error | OSError | OutOfFiles | MemoryError)
            log.warning("%s", trouble, exc_info=None if foreseen else error)
        self._trouble = self._told = trouble
        self.hub.notify_all()
        self._stopped.wait(RETRY_S)

    def _abandon(self) -> None:
        """The next turn begins again from the checkpoints."""
        if self._schedule:
            self._schedule.close()
        self._pipeline = self._schedule = None
