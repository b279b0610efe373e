"""The one way from files to the store. It knows which sources have unread data, and commits them in transactions."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Literal, NamedTuple

from viewer.agents.adapter import Rewritten
from viewer.agents.registry import ADAPTERS
from viewer.events.update import Update
from viewer.follow.files import Stamp, printable, stamp_of
from viewer.follow.mirrors import MirrorFolder
from viewer.indexer import saved_outputs
from viewer.indexer.commit import Commit
from viewer.indexer.messages import Progress
from viewer.limits import REPLAY_EVENTS
from viewer.model.machines import Contact
from viewer.model.sessions import Rewrite
from viewer.model.status import HookReport, Presence
from viewer.sources.batch import Batch, Checkpoint, Task, Truncated, read
from viewer.sources.catalog import Catalog, Source
from viewer.sources.kept_folder import KeptFolder, Places
from viewer.store.rows import as_damage
from viewer.store.store import Store

if TYPE_CHECKING:
    # `send` checks no rules, and saves memory by not loading their libraries.
    from viewer.hits.evaluate import Evaluator

# About 50 ms of work, which is how long a live session may have to wait for another.
BATCH_BYTES = 1_000_000
# Checking a family costs as much as the family is large. While the backlog is read, a family with more sessions than
# this is therefore checked once, at the end, and not after each of its logs.
LARGE_FAMILY = 20
# Grouping sessions into projects looks at all of them. While many sources are pending, it therefore waits until their
# number has grown by this share, which keeps the total work linear.
MANY_PENDING, REGROUP_SHARE = 10, 0.25
# Stored in place of the signature of a source whose files are gone.
_MISSING = "missing"


class Job(NamedTuple):
    """A task for a worker process, with the source's sessions as they were stored when it was made."""

    task: Task
    sessions: list[bytes]


class Pipeline:
    def __init__(
        self,
        store: Store,
        evaluator: "Evaluator | None",
        replay_events: int = REPLAY_EVENTS,
        publish: Callable[[Update], None] = lambda update: None,
        kept_folder: KeptFolder | None = None,
        roots: Collection[str] = (),
    ) -> None:
        """With no evaluator, new calls are left unchecked for whoever opens the index next."""
        self.store, self.evaluator = store, evaluator
        self._replay_events, self._publish = replay_events, publish
        self._places = Places([*roots], kept_folder) if kept_folder else roots
        with as_damage():
            self.catalog = Catalog(store.sources.files(), kept_folder, roots)
        # The keys of the sources with unread data. A source that must be read from its start has the reason.
        self.pending: dict[str, Rewrite | None] = {}
        # Sessions whose families wait for `check_next`, in order, each with whether it waits for the backlog too.
        self.unchecked: dict[str, bool] = {}
        # Sources that have been read, but whose families wait for the backlog.
        self._postponed: set[str] = set()
        # Sources that we have followed since they were last read. Others may have been edited anywhere.
        self._followed: set[str] = set()
        self._missing: set[str] = set()
        # Whether our code has failed on any log.
        self.has_failed = False
        self._done_at: dict[str, datetime] = {}
        # An estimate, for progress meters.
        self.bytes_read = 0

    @property
    def progress(self) -> Progress:
        total = len(self.catalog.sources)
        unfinished = len(self.pending) + len(self._postponed.difference(self.pending))
        return Progress(total, max(0, total - unfinished), begun=True)

    def modified_ns(self, key: str) -> int:
        return source.modified_ns if (source := self.catalog.sources.get(key)) else 0

    def begin(self, files: Mapping[str, Stamp]) -> None:
        """Compare the first scan with the index. The index is a cache, so it forgets logs that are gone."""
        signatures = self.store.sources.signatures()
        self._missing = {key for key, signature in signatures.items() if signature == _MISSING}
        self.catalog.update(files)
        for key, source in self.catalog.sources.items():
            if signatures.pop(key, None) == source.signature:
                self._followed.add(key)
                self._report_if_empty(source)
            else:
                self.pending[key] = None
        self.use_rules(self.evaluator)
        with self.transaction(backlog=True) as commit:
            for key in signatures:
                commit.forget(key)
        self._read_saved_outputs(set(self.store.omitted.unread_files()).intersection(map(os.path.basename, files)))

    def notice(self, stamps: Mapping[str, Stamp | None], *, afresh: bool = False) -> set[str]:
        """Take in files' current stamps. Returns the keys of the sources that changed, which are now pending."""
        changed = [path for path, stamp in stamps.items() if stamp and stamp != self.catalog.stamp_of(path)]
        keys = self.catalog.update(stamps, afresh=afresh)
        entries = self.catalog.entries
        others = [path for path in changed if path in entries and not entries[path].finding.claim]
        self._read_saved_outputs({printable(os.path.basename(path)) for path in others})
        for key in keys:
            self.pending.setdefault(key)
        return keys

    def use_rules(self, evaluator: "Evaluator | None") -> None:
        self.evaluator = evaluator
        if evaluator:
            with self.store.transaction():
                self.store.checks.use_rules(evaluator.digest)
        self.unchecked = dict.fromkeys(self.store.checks.sessions(links_only=not evaluator), False)

    def set_presence(self, present: dict[str, Presence], changed: set[str]) -> None:
        with self.transaction() as commit:
            self.store.sessions.set_presence(present)
            # Sub-agents run in their owner's process.
            commit.update.changed.update(*map(self.store.sessions.with_descendants, changed))

    def set_contacts(self, contacts: Mapping[str, Contact]) -> None:
        with self.transaction() as commit:
            self.store.machines.set_contacts(contacts)
            commit.update.everything = True

    def set_reports(self, reports: dict[str, HookReport | None]) -> None:
        with self.transaction() as commit:
            self.store.sessions.set_reports(reports)
            commit.update.changed.update(reports, *map(self.store.sessions.ancestors, reports))

    def announce_finished_turns(self) -> None:
        """Publish the sessions whose turns now count as over. No new line would make their pages say so."""
        now = datetime.now(UTC)
        if due := {session for session, time in self._done_at.items() if time <= now}:
            self._done_at = {session: time for session, time in self._done_at.items() if session not in due}
            self._publish(Update(changed=due.union(*map(self.store.sessions.ancestors, due))))

    @contextmanager
    def transaction(self, *, backlog: bool = False) -> Iterator[Commit]:
        """Commit all that is done inside, with the links and hits that follow from it, and then publish it.

        If this raises, the pipeline is ahead of the store and must be replaced.
        """
        commit, sessions = Commit(self.store, self._replay_events), self.store.sessions
        with self.store.transaction():
            yield commit
            self._check_families(commit, backlog=backlog)
            self._regroup_projects(commit)
            self.store.sources.save_files(self.catalog.unsaved)
        self.catalog.unsaved.clear()
        for key, error in commit.failures.items():
            self.has_failed = True
            # A log with no session to carry a note is listed among the files that were not read.
            if (source := self.catalog.sources.get(key)) and not sessions.of_source(key):
                self.catalog.passed_over[source.files[-1]] = f"the viewer failed while reading it ({error})"
        for source in filter(None, map(self.catalog.sources.get, commit.with_taken_ids)):
            self.catalog.passed_over[source.files[-1]] = "a session in it has an id that belongs to another machine"
        self._done_at |= commit.done_at
        # A session's page also shows the state and the hits of its sub-agents.
        commit.update.changed.update(*[sessions.ancestors(session) for session in commit.update.changed])
        if backlog:
            # Nobody is following these sessions, and a replay buffer that lacks events is filled from the store.
            commit.update.events.clear()
        self._publish(commit.update)

    def read_next(self, commit: Commit, key: str, budget: int = BATCH_BYTES) -> None:
        """Read and store the next batch of a pending source."""
        if (task := self._task(key, budget)) is None:
            self._vanish(commit, key)
        else:
            self._save(commit, task, lambda: read(task, self.store))

    def job(self, key: str) -> Job | None:
        """For a worker to read a pending source's next batch. None if its files are gone."""
        task = self._task(key, BATCH_BYTES)
        return Job(task, self.store.sessions.stored_form(key)) if task else None

    def finish(self, commit: Commit, job: Job, result: Callable[[], Batch]) -> None:
        """Store what a worker read. If finding a fork or a parent changed the sessions meanwhile, it is read again."""
        if job.sessions == self.store.sessions.stored_form(job.task.source.key):
            self._save(commit, job.task, result)

    def check_next(self, commit: Commit) -> None:
        """Check the family of the first session in `unchecked`."""
        session = next(iter(self.unchecked))
        del self.unchecked[session]
        found = self.store.sessions.get(session)
        self._check(commit, session, found.source if found else session)

    def _read_saved_outputs(self, names: set[str]) -> None:
        if names:
            saved_outputs.read_again(self.store, names, self.catalog.sources, self._places)

    def _task(self, key: str, budget: int) -> Task | None:
        if (source := self.catalog.sources.get(key)) is None:
            return None
        checkpoint = None if self.pending[key] else Checkpoint.of(self.store, key)
        return Task(source, checkpoint, key not in self._followed, self._replay_events, budget, self._places)

    def _save(self, commit: Commit, task: Task, result: Callable[[], Batch]) -> None:
        # If this fails, the source is left alone until it changes.
        source, key = task.source, task.source.key
        rewrite = self.pending.pop(key)
        with commit.isolated(key):
            try:
                batch = result()
            except Rewritten as cause:
                if rewrite:
                    raise
                self._restart(source, cause)
                return
            commit.save(source, batch, rewrite, was_missing=key in self._missing)
            commit.update.sources.add(key)
            self.bytes_read += min(task.unread_bytes, BATCH_BYTES)
            self._missing.discard(key)
            self._followed.add(key)
            if not batch.last or self.catalog.sources.get(key) != source:
                self.pending[key] = None
            else:
                self._report_if_empty(source)

    def _report_if_empty(self, source: Source) -> None:
        """A source of many sessions may give none, and then has no page on which to say so."""
        if ADAPTERS[source.agent].interleaved and not self.store.sessions.stored_form(source.key):
            self.catalog.passed_over[source.files[-1]] = "none of its records belongs to a session"

    def _restart(self, source: Source, cause: Rewritten) -> None:
        """Have a rewritten source read from its start, unless its files now turn out to hold another session."""
        how: Literal["truncated", "replaced"] = "truncated" if isinstance(cause, Truncated) else "replaced"
        changed = self.notice({path: stamp_of(path) for path in source.files}, afresh=True)
        self.pending[source.key] = None if changed else Rewrite(how=how, time=datetime.now(UTC))

    def _vanish(self, commit: Commit, key: str) -> None:
        """What was read from a deleted log stays readable until the next start.

        A database's log is forgotten at once: it goes only when it leaves the slice or is pruned, which is how a sender
        takes back what it sent by mistake.
        """
        del self.pending[key]
        sessions = self.store.sessions.of_source(key)
        is_withdrawn = any(one.mirror and MirrorFolder(one.mirror).is_from_database for one in sessions)
        if not is_withdrawn and any(one.block_count for one in sessions):
            commit.annotate(key, [], None, missing=True)
            self.store.sources.mark(key, _MISSING)
            self._missing.add(key)
        else:
            commit.forget(key)

    def _check_families(self, commit: Commit, *, backlog: bool) -> None:
        sessions, checked = self.store.sessions, set[str]()
        for session, source in commit.to_check.items():
            if session in checked:
                continue
            top = [session, *sessions.ancestors(session)][-1]
            if backlog and (top in self.unchecked or sessions.with_descendants(top, LARGE_FAMILY + 1)[LARGE_FAMILY:]):
                self.unchecked.setdefault(top, True)
                self._postponed.add(source)
            else:
                checked.update(self._check(commit, session, source))
        if not self.unchecked:
            self._postponed.clear()

    def _regroup_projects(self, commit: Commit) -> None:
        changed, grouped = self.store.projects.changes()
        if changed > (REGROUP_SHARE * grouped if len(self.pending) > MANY_PENDING else 0):
            self.store.projects.regroup()
            # One new folder can change the project or the label of any session.
            commit.update.everything = True

    def _check(self, commit: Commit, session: str, source: str) -> list[str]:
        family = []
        with commit.isolated(source):
            family = commit.check_family(session, self.evaluator)
        for member in family:
            self.unchecked.pop(member, None)
        return family
