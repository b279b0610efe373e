"""The one pipeline from files to the store. The server and the commands all run it, one step at a time."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Literal

from viewer.agents.adapter import Rewritten
from viewer.follow.files import Stamp, stamp_of
from viewer.limits import REPLAY_EVENTS
from viewer.live.catalog import Catalog, Source
from viewer.live.committing import Commit, News
from viewer.live.judging import Judge
from viewer.live.reading import Checkpoint, Reading, Stretch, Truncated
from viewer.model.sessions import Rewrite
from viewer.model.status import Presence
from viewer.store.store import Store

_MISSING = "missing"


class Pipeline:
    def __init__(
        self,
        store: Store,
        judge: Judge,
        replay_events: int = REPLAY_EVENTS,
        publish: Callable[[News], None] = lambda news: None,
    ) -> None:
        self.store, self.judge = store, judge
        self.catalog = Catalog(store.sources.files())
        # The keys of the sources that have work to do, each with its job once that has begun.
        self.pending: dict[str, Generator[None, None, None] | None] = {}
        self.unjudged: list[str] = []
        self._replay_events, self._publish = replay_events, publish
        # Sources that have not changed behind our back, and those that the running job found to be others now.
        self._watched: set[str] = set()
        self._regrouped: set[str] = set()
        self._missing: set[str] = set()

    def begin(self, files: Mapping[str, Stamp]) -> None:
        """Take in the first listing. The index is a cache, so what it holds of logs that are gone is dropped."""
        signatures = self.store.sources.signatures()
        self._missing = {key for key, signature in signatures.items() if signature == _MISSING}
        self.catalog.update(files)
        for key, source in self.catalog.sources.items():
            if signatures.pop(key, None) != source.signature:
                self.pending[key] = None
            else:
                self._watched.add(key)
        with self._committing() as commit:
            for key in signatures:
                commit.forget(key)
        self.use(self.judge)

    def notice(self, stamps: Mapping[str, Stamp | None]) -> set[str]:
        keys = self.catalog.update(stamps)
        for key in keys:
            self.requeue(key)
        return keys

    def requeue(self, key: str) -> None:
        self.drop(key)
        self.pending[key] = None

    def drop(self, key: str) -> None:
        if job := self.pending.pop(key, None):
            job.close()

    def give_up(self, key: str, note: str) -> None:
        """Leave a source alone until it changes, and say so on its sessions."""
        self.drop(key)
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

    def use(self, judge: Judge) -> None:
        self.judge = judge
        self.unjudged = self.store.sessions.not_judged_by(judge.digest)[::-1]

    def step(self, key: str) -> None:
        """Read and commit one batch of a pending source."""
        job = self.pending[key] = self.pending[key] or self._job(key)
        try:
            next(job)
        except StopIteration:
            del self.pending[key]
            for other in self._regrouped:
                self.requeue(other)
            self._regrouped.clear()

    def judge_next(self) -> None:
        """Find one family's hits again, from the stored calls, after the rules changed."""
        with self._committing() as commit:
            commit.rejudge(self.unjudged[-1])
        family = set(self.store.sessions.family(self.unjudged.pop()))
        if len(family) > 1:
            self.unjudged = [session for session in self.unjudged if session not in family]

    def drain(self) -> None:
        while self.pending:
            self.step(next(iter(self.pending)))
        while self.unjudged:
            self.judge_next()

    def _job(self, key: str) -> Generator[None, None, None]:
        if source := self.catalog.sources.get(key):
            stored = self.store.sources.checkpoint(key)
            try:
                yield from self._read(source, stored and Checkpoint.from_json(stored))
            except Rewritten as cause:
                yield from self._read_again(source, cause)
        else:
            self._vanish(key)

    def _read_again(self, source: Source, cause: Rewritten) -> Iterator[None]:
        # The file may hold another session now.
        self._regrouped = self.catalog.update({path: stamp_of(path) for path in source.files}, afresh=True)
        if not self._regrouped:
            how: Literal["truncated", "replaced"] = "truncated" if isinstance(cause, Truncated) else "replaced"
            yield from self._read(source, None, Rewrite(how=how, time=datetime.now(UTC)))
        else:
            self._regrouped.add(source.key)

    def _read(self, source: Source, checkpoint: Checkpoint | None, rewrite: Rewrite | None = None) -> Iterator[None]:
        reading = Reading(source, checkpoint, self.store, self._replay_events, wary=source.key not in self._watched)
        for stretch in reading.stretches():
            self._commit(source, stretch, rewrite)
            self._watched.add(source.key)
            rewrite = None
            if not stretch.last:
                yield

    def _commit(self, source: Source, stretch: Stretch, rewrite: Rewrite | None) -> None:
        with self._committing() as commit:
            if rewrite:
                commit.forget(source.key)
            for draft in stretch.batch.drafts.values():
                draft.session.rewrite = rewrite or draft.session.rewrite
                commit.apply(draft.changes)
            if stretch.notes or stretch.checkpoint.noted or source.key in self._missing:
                self._annotate(commit, source.key, stretch.notes)
            stretch.checkpoint.noted = bool(stretch.notes)
            signature = source.signature if stretch.last else ""
            self.store.sources.save(source.key, signature, stretch.checkpoint.to_json(), stretch.batch.memos)
        self._missing.discard(source.key)

    def _vanish(self, key: str) -> None:
        """What was read from a deleted log stays readable until the next start."""
        with self._committing() as commit:
            if any(session.block_count for session in self.store.sessions.of_source(key)):
                self._annotate(commit, key, [], missing=True)
                self.store.sources.mark(key, _MISSING)
                self._missing.add(key)
            else:
                commit.forget(key)

    def _annotate(self, commit: Commit, key: str, notes: list[str], *, missing: bool = False) -> None:
        """Say the same of all the source's sessions."""
        for session in self.store.sessions.of_source(key):
            session.file_notes, session.missing = notes, missing
            session.read_share = 1.0 if missing else session.read_share
            self.store.sessions.save(session)
            commit.touch(session.id)

    @contextmanager
    def _committing(self) -> Iterator[Commit]:
        commit = Commit(self.store, self.judge, self._replay_events)
        with self.store.transaction():
            yield commit
            news = commit.finish()
            self.store.sources.save_files(self.catalog.unsaved)
        self.catalog.unsaved.clear()
        self._publish(news)
