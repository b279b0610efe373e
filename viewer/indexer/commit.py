"""One transaction's work: a batch, and all that follows from it for links, forks and hits."""

import math
from collections import defaultdict
from typing import NamedTuple

from viewer.hits.evaluate import Evaluator
from viewer.indexer.relations import link_children, mark_forks
from viewer.model.changes import Changes
from viewer.model.sessions import Kept, Rewrite
from viewer.sources.batch import Batch
from viewer.sources.catalog import Source
from viewer.store.rows import Rows, rows_of
from viewer.store.store import Store


class Update(NamedTuple):
    changes: list[Changes]
    # Every session whose page may look different now.
    sessions: set[str]
    removed: set[str]


class Commit:
    """Use inside a transaction, and end with `finish`. With no judge, the hits at `call_times` are left for later."""

    def __init__(self, store: Store, evaluator: Evaluator | None, replay_events: int) -> None:
        self._store, self._judge, self._replay_events = store, evaluator, replay_events
        self._news = Update([], set(), set())
        # When the calls that changed were made, by session.
        self.call_times: dict[str, list[float]] = defaultdict(list)
        self._owners: set[str] = set()
        self._openings: set[str] = set()
        self._regrouped: set[str] = set()

    def forget(self, source: str) -> None:
        for session in self._store.sessions.of_source(source):
            self._news.removed.add(session.id)
            self._regrouped.update(self._store.sessions.family(session.id))
            self._owners.update(filter(None, [session.id, session.owner]))
            self._openings.update(self._store.sessions.shared_openings(session.id))
        self._store.forget(source)

    def take(self, source: Source, stretch: Batch, rewrite: Rewrite | None = None, *, found: bool = False) -> None:
        """`found` says that the source's files had been missing."""
        if rewrite:
            self.forget(source.key)
        for changes, rows in stretch.sessions:
            changes.session.rewrite = rewrite or changes.session.rewrite
            self._apply(changes, rows)
        noted = bool(stretch.notes or source.kept)
        if noted or stretch.checkpoint.has_notes or found:
            self.annotate(source.key, stretch.notes, source.kept)
        stretch.checkpoint.has_notes, signature = noted, source.signature if stretch.last else ""
        doc = self._store.blocks.last_doc()
        self._store.sources.save(source.key, signature, doc, stretch.checkpoint.to_json(), stretch.memos)

    def annotate(self, source: str, notes: list[str], kept: Kept | None, *, missing: bool = False) -> None:
        """Say the same of all the source's sessions."""
        for session in self._store.sessions.of_source(source):
            if (session.file_notes, session.kept, session.missing) != (notes, kept, missing):
                session.file_notes, session.kept, session.missing = notes, kept, missing
                session.read_share = 1.0 if missing else session.read_share
                self._store.sessions.save(session)
                self.touch(session.id)

    def touch(self, session: str) -> None:
        self._news.sessions.add(session)

    def rejudge(self, session: str) -> None:
        self._regrouped.add(session)

    def finish(self) -> Update:
        store = self._store
        for owner in self._owners:
            link_children(store, owner)
        for opening in self._openings:
            for changes in mark_forks(store, opening, self._replay_events):
                self._save(changes, rows_of(changes))
        done: set[str] = set()
        for session in self._news.sessions | self._regrouped:
            if session in done:
                continue
            family = store.sessions.family(session)
            done.update(family)
            self._find_hits(family)
        self._news.sessions.update(done)
        return self._news

    def _find_hits(self, family: list[str]) -> None:
        regrouped = self._regrouped.intersection(family)
        if self._judge is None:
            if regrouped:
                self.call_times[family[0]] += [0, math.inf]
                self._store.sessions.mark_judged(family, "")
        elif regrouped:
            self._judge.evaluate_all(self._store, family)
        elif times := [time for one in family for time in self.call_times.get(one, ())]:
            self._judge.evaluate_changes(self._store, family, times)

    def _apply(self, changes: Changes, rows: Rows) -> None:
        session, sessions = changes.session, self._store.sessions
        if session.owner and (old := sessions.get(session.id)) != session:
            if not (old and old.parent_block and (old.hints, old.links) == (session.hints, session.links)):
                self._owners.add(session.owner)
            if not (old and old.parent) and (old or sessions.children(session.id)):
                # It brings calls that were judged without its parent's: its own, or its children's.
                self._regrouped.add(session.id)
        if changes.links:
            self._owners.update(filter(None, [session.id, session.owner]))
        self._save(changes, rows)
        if session.opening:
            self._openings.update(sessions.shared_openings(session.id))

    def _save(self, changes: Changes, rows: Rows) -> None:
        # Stored as unjudged, it is judged at the next start if we never get to it.
        judged = self._judge.digest if self._judge else ""
        self.call_times[changes.session.id] += self._store.apply(changes, rows, judged)
        self._news.changes.append(changes)
        self.touch(changes.session.id)
