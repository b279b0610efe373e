"""What one transaction writes: batches, and what follows from them for forks, sub-agents and hits."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from viewer.events.update import Update
from viewer.follow.tail import OutOfFiles
from viewer.indexer.ownership import set_owner, update_owned
from viewer.indexer.relations import link_children, link_keys, mark_forks, may_change_forks
from viewer.model.changes import Changes
from viewer.model.sessions import Kept, Rewrite, Session
from viewer.sources.batch import Batch
from viewer.sources.catalog import Source
from viewer.store.checks import Span
from viewer.store.rows import Rows, rows_of
from viewer.store.store import Store

if TYPE_CHECKING:
    # `send` checks no rules, and saves memory by not loading their libraries.
    from viewer.hits.evaluate import Evaluator

log = logging.getLogger(__name__)


class Commit:
    """Use it inside a transaction. `update` collects what to announce once that has been committed."""

    def __init__(self, store: Store, replay_events: int) -> None:
        self.update = Update()
        # The sessions whose families now need `check_family`, each with the key of the source that caused it.
        self.to_check: dict[str, str] = {}
        # The keys of the sources on which our code failed, each with the type of the error.
        self.failures: dict[str, str] = {}
        # The keys of the sources with a session that is left out, because its id is another machine's.
        self.with_taken_ids: set[str] = set()
        # The sessions whose turns will count as over unless more is logged, each with the time.
        self.done_at: dict[str, datetime] = {}
        self._store, self._replay_events = store, replay_events

    def save(self, source: Source, batch: Batch, rewrite: Rewrite | None, *, was_missing: bool) -> None:
        """Store a batch with the checkpoint that follows it. After a rewrite it replaces all that the source had."""
        store, openings = self._store, self._remove(source.key) if rewrite else set()
        batch = batch._replace(sessions=[one for one in batch.sessions if self._claim_id(one[0].session)])
        saved = [changes for changes, _ in batch.sessions]
        # A note of an earlier failure is removed below. What failed may have been the check, so that is run again.
        noted = {changes.session.id: source.key for changes in saved if changes.session.file_notes}
        self.to_check |= noted
        for changes, rows in batch.sessions:
            session, old = changes.session, store.sessions.get(changes.session.id)
            session.rewrite = rewrite or session.rewrite
            set_owner(store, session)
            self._note_relations(old, changes)
            self._apply(changes, rows)
            for moved in [] if old else update_owned(store, session):
                self.update.changed.add(moved.id)
                self._relink(moved.owner or "", moved.source)
                self._recheck(moved.id, moved.source, Span())
            if (done_at := session.done_at) and done_at > datetime.now(UTC):
                self.done_at[session.id] = done_at
            shared = store.relations.shared_openings(session.id) if session.opening else []
            openings.update(opening for opening in shared if may_change_forks(store, opening, old, changes, rows))
        saved += self._mark_forks(openings)
        has_notes = bool(batch.notes or source.kept)
        if has_notes or batch.checkpoint.has_notes or was_missing or noted:
            self.annotate(source.key, batch.notes, source.kept)
        batch.checkpoint.has_notes, signature = has_notes, source.signature if batch.last else ""
        store.sources.save(source.key, signature, store.blocks.last_doc(), batch.checkpoint.to_json(), batch.memos)
        self._announce(saved)

    def forget(self, source: str) -> None:
        """Remove a source and all that was read from it."""
        self._announce(self._mark_forks(self._remove(source)))

    def annotate(self, source: str, notes: list[str], kept: Kept | None, *, missing: bool = False) -> None:
        """Record the state of a source's files on each of its sessions."""
        for session in self._store.sessions.of_source(source):
            if (session.file_notes, session.kept, session.missing) != (notes, kept, missing):
                session.file_notes, session.kept, session.missing = notes, kept, missing
                session.read_share = 1.0 if missing else session.read_share
                self._store.sessions.save(session)
                self.update.changed.add(session.id)

    def check_family(self, session: str, evaluator: "Evaluator | None") -> list[str]:
        """Link the sub-agents of a session's family and update its hits, as far as needed. Returns the family."""
        store, family = self._store, self._store.sessions.family(session)
        if moved := [child for owner in store.checks.take_unlinked(family) for child in link_children(store, owner)]:
            self.update.changed.update(moved)
            family = store.sessions.family(session)
        if evaluator and (span := store.checks.take_unchecked(family)):
            self.update.changed |= evaluator.update_hits(store, family, span)
        return family

    @contextmanager
    def isolated(self, source: str) -> Iterator[None]:
        """If our code fails on one log, roll back that part and say so on its sessions, so that the others go on."""
        try:
            with self._store.savepoint():
                yield
        except (sqlite3.Error, OutOfFiles):
            # These say nothing about the log, so the whole transaction is tried again.
            raise
        except Exception as error:
            log.error("Reading the log of session %s failed", source, exc_info=not isinstance(error, MemoryError))
            self.failures[source] = type(error).__name__
            note = f"The viewer failed while reading this log ({type(error).__name__})."
            for session in self._store.sessions.of_source(source):
                session.file_notes, session.read_share = [note], 1.0
                self._store.sessions.save(session)
                self.update.changed.add(session.id)

    def _claim_id(self, session: Session) -> bool:
        """Whether the session may have its id. The catalog settles that for logs, but not for the sessions inside them.

        An id that derives from a log's own goes with that log. Any other stays with the machine that has it.
        """
        if not (holder := self._store.machines.foreign_source(session.id, session.machine)):
            return True
        if wins := not session.machine or session.id.startswith(f"{session.source}-"):
            self.forget(holder)
        self.with_taken_ids.add(holder if wins else session.source)
        return wins

    def _remove(self, source: str) -> set[str]:
        """Returns the openings whose forks must be marked again."""
        store, openings = self._store, set[str]()
        for session in store.sessions.of_source(source):
            self.update.removed.add(session.id)
            self.update.changed.update([session.id, *store.sessions.ancestors(session.id)])
            openings.update(store.relations.shared_openings(session.id))
            # Its family may fall in two: the part above it, and the part below.
            for part in filter(None, {session.id, session.owner}):
                self._relink(part, source)
                self._recheck(part, source, Span())
        store.forget(source)
        return openings

    def _note_relations(self, old: Session | None, changes: Changes) -> None:
        session = changes.session
        if changes.links:
            self._relink(session.id, session.source)
        if not session.owner or session.owner == session.id:
            return
        if changes.links or not old or link_keys(old) != link_keys(session):
            self._relink(session.owner, session.source)
        if not session.parent:
            # It joins its owner's family now. Linking may then find that a sibling started it.
            session.parent = session.owner
            if old or self._store.sessions.with_descendants(session.id, 2)[1:]:
                # Its calls, or its children's, were checked without the calls of the family that it joins.
                self._recheck(session.id, session.source, Span())

    def _apply(self, changes: Changes, rows: Rows) -> None:
        self.update.changed.add(changes.session.id)
        if times := self._store.apply(changes, rows):
            self._recheck(changes.session.id, changes.session.source, Span(min(times), max(times)))
        if rows.secrets:
            # The pages of its whole family must now mask them.
            self.update.changed.update(self._store.sessions.family(changes.session.id))

    def _mark_forks(self, openings: set[str]) -> list[Changes]:
        saved = []
        for opening in openings:
            for changes in mark_forks(self._store, opening, self._replay_events):
                self._apply(changes, rows_of(changes))
                saved.append(changes)
        return saved

    def _announce(self, saved: list[Changes]) -> None:
        """Called last, so that no event of a part that was rolled back is sent."""
        for changes in saved:
            self.update.events.append((changes.session.id, changes.session.epoch, list(changes.events)))

    def _relink(self, owner: str, source: str) -> None:
        self._store.checks.add_unlinked(owner)
        self.to_check[owner] = source

    def _recheck(self, session: str, source: str, span: Span) -> None:
        self._store.checks.add_unchecked(session, span)
        self.to_check[session] = source
