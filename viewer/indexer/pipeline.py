"""The one pipeline from files to the store. The server and the commands all run it, one step at a time."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from msgspec import structs

from viewer.agents.adapter import Rewritten
from viewer.follow.files import Stamp, stamp_of
from viewer.hits.evaluate import Evaluator
from viewer.indexer.commit import Commit, Update
from viewer.limits import REPLAY_EVENTS
from viewer.model.sessions import Rewrite, Session, Tokens
from viewer.model.status import Presence
from viewer.sources.batch import Batch, Checkpoint, Task, Truncated, read
from viewer.sources.catalog import Catalog, Source
from viewer.sources.kept_folder import KeptFolder
from viewer.store.rows import as_damage
from viewer.store.store import Store

BATCH_BYTES = 4_000_000
GLANCED_FILES, GLANCED_BYTES = 20, 50_000
# Signatures that no files have.
_MISSING, _GLANCED = "missing", "glanced"


class Job(NamedTuple):
    task: Task
    rewrite: Rewrite | None
    # What the task takes the source's sessions to be, by id, if it is done elsewhere while the store goes on.
    sessions: dict[str, Session] | None = None


class Pipeline:
    def __init__(
        self,
        store: Store,
        evaluator: Evaluator,
        replay_events: int = REPLAY_EVENTS,
        publish: Callable[[Update], None] = lambda news: None,
        kept_folder: KeptFolder | None = None,
    ) -> None:
        self.store, self.evaluator = store, evaluator
        with as_damage():
            self.catalog = Catalog(store.sources.files(), kept_folder)
        # The keys of the sources that have work to do, each with what happened to it if it must be read anew.
        self.pending: dict[str, Rewrite | None] = {}
        self.unjudged: list[str] = []
        # The times of calls that were stored in haste and are still to be judged, by session, oldest first.
        self.debts: dict[str, list[float]] = {}
        self.replay_events, self._publish, self._kept_folder = replay_events, publish, kept_folder
        self._glanced: dict[str, Source] = {}
        # Sources that have not changed behind our back.
        self._watched: set[str] = set()
        self._missing: set[str] = set()
        # News that waits for a shared transaction to commit.
        self._held: list[Update] | None = None
        self._hasty = False

    def glance(self, files: Mapping[str, Stamp]) -> None:
        """Before `begin`, on an empty index: list the newest logs, as looking into all the others takes time."""
        newest = heapq.nlargest(GLANCED_FILES, files.items(), key=lambda item: item[1].modified_ns)
        early = Pipeline(self.store, self.evaluator, self.replay_events, self._publish, self._kept_folder)
        for key in early.notice(dict(newest)):
            # Whatever is wrong with the log will be met again, and told, in its proper turn.
            with suppress(Exception), early.together(hasty=False):
                early.step(key, GLANCED_BYTES)
                self.store.sources.mark(key, _GLANCED)
        self._glanced = early.catalog.sources

    def begin(self, files: Mapping[str, Stamp]) -> None:
        """Take in the first listing. The index is a cache, so what it holds of logs that are gone is dropped."""
        signatures = self.store.sources.signatures()
        self._missing = {key for key, signature in signatures.items() if signature == _MISSING}
        glanced = [key for key, signature in signatures.items() if signature == _GLANCED]
        self.catalog.update(files)
        sources = self.catalog.sources
        for key, source in sources.items():
            if signatures.pop(key, None) != source.signature:
                self.pending[key] = None
            else:
                self._watched.add(key)
        with self._committing() as commit:
            # A glance may have seen only some of a source's files, or a copy in the place of the log.
            mistaken = [key for key in glanced if self._glanced.get(key) != sources.get(key)]
            for key in [*signatures, *mistaken]:
                commit.forget(key)
        self.use(self.evaluator)

    def notice(self, stamps: Mapping[str, Stamp | None], *, afresh: bool = False) -> set[str]:
        keys = self.catalog.update(stamps, afresh=afresh)
        for key in keys:
            self.pending.setdefault(key)
        return keys

    def give_up(self, key: str, note: str) -> None:
        """Leave a source alone until it changes, and say so on its sessions."""
        self.pending.pop(key, None)
        with self._committing() as commit:
            for session in self.store.sessions.of_source(key):
                session.file_notes, session.read_share = [note], 1.0
                self.store.sessions.save(session)
                commit.touch(session.id)

    def attend(self, present: dict[str, Presence], changed: Iterable[str]) -> None:
        with self._committing() as commit:
            self.store.sessions.set_presence(present)
            for session in changed:
                commit.touch(session)

    def use(self, evaluator: Evaluator) -> None:
        self.evaluator, self.debts = evaluator, {}
        self.unjudged = self.store.sessions.not_judged_by(evaluator.digest)[::-1]

    @contextmanager
    def together(self, *, hasty: bool) -> Iterator[None]:
        """The steps inside share one transaction, because a commit costs more than a line does."""
        held: list[Update] = []
        self._held, self._hasty = held, hasty and not self.unjudged
        try:
            with self.store.transaction():
                yield
        finally:
            self._held, self._hasty = None, False
        for news in held:
            self._publish(news)

    def step(self, key: str, most_bytes: int = BATCH_BYTES) -> None:
        """Read and commit one stretch of a pending source."""
        if job := self.job(key, most_bytes):
            self.finish(job, lambda: read(job.task, self.store))

    def job(self, key: str, most_bytes: int) -> Job | None:
        """None if the source's files are gone, which is then dealt with."""
        if (source := self.catalog.sources.get(key)) is None:
            self._vanish(key)
            del self.pending[key]
            return None
        rewrite = self.pending[key]
        checkpoint = None if rewrite else Checkpoint.of(self.store, key)
        task = Task(source, checkpoint, key not in self._watched, self.replay_events, most_bytes)
        return Job(task, rewrite)

    def for_elsewhere(self, job: Job) -> Job:
        return job._replace(sessions=_as_read(self.store.sessions.of_source(job.task.source.key)))

    def job_after(self, job: Job, stretch: Batch, most_bytes: int) -> Job | None:
        """The next job, to be begun before `stretch` is committed. It is of use only if it `is_current` afterwards."""
        # Without a checkpoint, the store may still hold what an earlier log of this name left there.
        if stretch.last or job.sessions is None or job.task.checkpoint is None:
            return None
        task = job.task._replace(checkpoint=replace(stretch.checkpoint), verify_all=False, budget_bytes=most_bytes)
        return Job(task, None, job.sessions | _as_read(changes.session for changes, _ in stretch.sessions))

    def is_current(self, job: Job) -> bool:
        """Whether the store is as the job takes it to be. Finding a fork or a parent, for one, changes a session."""
        key, start = job.task.source.key, job.task.checkpoint
        if start and not ((stored := Checkpoint.of(self.store, key)) and stored.cursors == start.cursors):
            return False
        return key in self.pending and job.sessions == _as_read(self.store.sessions.of_source(key))

    def finish(self, job: Job, result: Callable[[], Batch]) -> None:
        source = job.task.source
        try:
            stretch = result()
        except Rewritten as cause:
            if job.rewrite:
                raise
            self._read_again(source, cause)
            return
        if job.sessions is not None:
            if not self.is_current(job):
                return
            if job.task.checkpoint:
                self._take_totals(stretch)
        with self._committing() as commit:
            commit.take(source, stretch, job.rewrite, found=source.key in self._missing)
        self._missing.discard(source.key)
        self._watched.add(source.key)
        self.pending[source.key] = None
        if stretch.last and self.catalog.sources.get(source.key) == source:
            del self.pending[source.key]

    def only_grown(self, keys: Iterable[str]) -> list[Source]:
        """Those of which nothing is known but that they have changed since we last read them."""
        return [
            source
            for key in keys
            if (source := self.catalog.sources.get(key))
            and key in self._watched
            and key not in self._missing
            and key in self.pending
            and not self.pending[key]
        ]

    def written(self, key: str, news: Update, call_times: Mapping[str, list[float]]) -> None:
        """Another process has read a source to its end, and committed that in haste."""
        del self.pending[key]
        self._owe(call_times)
        self._publish(news)

    def doubt(self, keys: Iterable[str]) -> None:
        """Another process may or may not have committed something of these sources."""
        self.use(self.evaluator)
        self._publish(Update([], {session.id for key in keys for session in self.store.sessions.of_source(key)}, set()))

    def judge_next(self) -> None:
        """Find one family's hits again, from the stored calls, after the rules changed."""
        with self._committing() as commit:
            commit.rejudge(self.unjudged[-1])
        family = set(self.store.sessions.family(self.unjudged.pop()))
        if len(family) > 1:
            self.unjudged = [session for session in self.unjudged if session not in family]

    def settle_next(self) -> None:
        oldest = next(iter(self.debts))
        family = self.store.sessions.family(oldest)
        times = [at for one in {oldest, *family} & self.debts.keys() for at in self.debts.pop(one)]
        with self._committing() as commit:
            commit.call_times[family[0]] = times
            commit.touch(family[0])
            self.store.sessions.mark_judged(family, self.evaluator.digest)

    def drain(self, report: Callable[[int], None] = lambda read: None) -> None:
        """Do all that is to be done, on this thread. `report` is told about how many bytes have been read."""
        done = 0
        while self.pending:
            key = next(iter(self.pending))
            end = done + (source.size if (source := self.catalog.sources.get(key)) else 0)
            while key in self.pending:
                self.step(key)
                report(done := min(end, done + BATCH_BYTES))
        while self.unjudged:
            self.judge_next()

    def _take_totals(self, stretch: Batch) -> None:
        """Tokens are added up as they are stored, so a stretch that was read ahead has old totals."""
        stored = self.store.sessions.by_id(changes.session.id for changes, _ in stretch.sessions)
        for changes, _ in stretch.sessions:
            if known := stored.get(changes.session.id):
                changes.session.tokens = known.tokens

    def _read_again(self, source: Source, cause: Rewritten) -> None:
        # The file may hold another session now.
        if not self.notice({path: stamp_of(path) for path in source.files}, afresh=True):
            how: Literal["truncated", "replaced"] = "truncated" if isinstance(cause, Truncated) else "replaced"
            self.pending[source.key] = Rewrite(how=how, time=datetime.now(UTC))

    def _vanish(self, key: str) -> None:
        """What was read from a deleted log stays readable until the next start."""
        with self._committing() as commit:
            if any(session.block_count for session in self.store.sessions.of_source(key)):
                commit.annotate(key, [], None, missing=True)
                self.store.sources.mark(key, _MISSING)
                self._missing.add(key)
            else:
                commit.forget(key)

    def _owe(self, call_times: Mapping[str, list[float]]) -> None:
        for session, times in call_times.items():
            self.debts.setdefault(session, []).extend(times)

    @contextmanager
    def _committing(self) -> Iterator[Commit]:
        commit = Commit(self.store, None if self._hasty else self.evaluator, self.replay_events)
        with self.store.transaction() if self._held is None else self.store.savepoint():
            yield commit
            news = commit.finish()
            self.store.sources.save_files(self.catalog.unsaved)
        self.catalog.unsaved.clear()
        if self._hasty:
            self._owe(commit.call_times)
        if self._held is None:
            self._publish(news)
        else:
            self._held.append(news)


def _as_read(sessions: Iterable[Session]) -> dict[str, Session]:
    """Without what no adapter looks at."""
    return {session.id: structs.replace(session, tokens=Tokens(), presence=None) for session in sessions}
