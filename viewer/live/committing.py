"""One transaction's work: a batch, and all that follows from it for links, forks and hits."""

from collections import defaultdict
from typing import NamedTuple

from viewer.live.judging import Judge
from viewer.live.kinship import link_children, mark_forks
from viewer.model.changes import Changes
from viewer.store.rows import Rows, rows_of
from viewer.store.store import Store


class News(NamedTuple):
    changes: list[Changes]
    # Every session whose page may look different now.
    sessions: set[str]
    removed: set[str]


class Commit:
    """Use inside a transaction, and end with `finish`. A `hasty` one leaves the hits on new calls for later."""

    def __init__(self, store: Store, judge: Judge, replay_events: int, *, hasty: bool = False) -> None:
        self._store, self._judge, self._replay_events, self._hasty = store, judge, replay_events, hasty
        self._news = News([], set(), set())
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

    def apply(self, changes: Changes, rows: Rows) -> None:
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

    def touch(self, session: str) -> None:
        self._news.sessions.add(session)

    def rejudge(self, session: str) -> None:
        self._regrouped.add(session)

    def finish(self) -> News:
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
            if self._regrouped.intersection(family):
                self._judge.judge_all(store, family)
            elif not self._hasty and (times := [time for one in family for time in self.call_times.get(one, ())]):
                self._judge.judge_changes(store, family, times)
        self._news.sessions.update(done)
        return self._news

    def _save(self, changes: Changes, rows: Rows) -> None:
        # Stored as unjudged, it is judged at the next start if we never get to it.
        self.call_times[changes.session.id] += self._store.apply(
            changes, rows, "" if self._hasty else self._judge.digest
        )
        self._news.changes.append(changes)
        self.touch(changes.session.id)
