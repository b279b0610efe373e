"""All the tables, through one connection."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from viewer.model.blocks import Block
from viewer.model.changes import Changes
from viewer.model.sessions import Session
from viewer.store.blocks import Blocks
from viewer.store.calls import Calls
from viewer.store.checks import Checks
from viewer.store.history import History
from viewer.store.hits import Hits
from viewer.store.machines import Machines
from viewer.store.omitted import OmittedTexts
from viewer.store.outline import Outline
from viewer.store.projects import Projects
from viewer.store.relations import Relations
from viewer.store.rows import Rows
from viewer.store.search import Search
from viewer.store.secrets import Secrets
from viewer.store.sessions import Sessions
from viewer.store.sources import Sources
from viewer.store.touches import Touches
from viewer.store.turns import Turns
from viewer.store.usage import Requests
from viewer.store.waits import Waits

_PER_SESSION = (
    "blocks",
    "calls",
    "touches",
    "usage",
    "usage_totals",
    "skipped",
    "links",
    "anchors",
    "hits",
    "incomplete",
    "secrets",
    "omitted",
    "secret_moves",
)


class Store:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self.sources = Sources(db)
        self.sessions = Sessions(db)
        self.projects = Projects(db)
        self.relations = Relations(db)
        self.checks = Checks(db)
        self.blocks = Blocks(db)
        self.omitted = OmittedTexts(db)
        self.calls = Calls(db)
        self.usage = Requests(db)
        self.hits = Hits(db)
        self.touches = Touches(db)
        self.turns = Turns(db)
        self.secrets = Secrets(db)
        self.search = Search(db)
        self.outline = Outline(db)
        self.history = History(db)
        self.waits = Waits(db)
        self.machines = Machines(db)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.db.execute("BEGIN IMMEDIATE")
        with self.db:
            yield

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """A part of a transaction that is rolled back alone if it fails."""
        self.db.execute("SAVEPOINT part")
        try:
            yield
        except Exception:
            # A full disk ends the whole transaction.
            if self.db.in_transaction:
                self.db.execute("ROLLBACK TO part")
            raise
        self.db.execute("RELEASE part")

    def apply(self, changes: Changes, rows: Rows) -> list[float]:
        """Returns the times of the calls that changed."""
        session = changes.session
        self.blocks.save(rows)
        self.omitted.save(rows)
        self.touches.save(session.id, rows)
        self.secrets.save(session.id, rows)
        session.tokens = session.tokens.plus(self.usage.save(session.id, changes.usage.values()))
        if changes.first_model:
            self.usage.name_model(session.id, changes.first_model)
        self.sessions.save(session)
        self.sessions.add_skipped(session.id, changes.skipped)
        self.relations.add_links(changes.links)
        self.relations.add_anchors(session.id, changes.anchors)
        return self.calls.save(session.id, rows)

    def forget(self, source: str) -> None:
        """Remove a source and all that was read from it."""
        for table in _PER_SESSION:
            self.db.execute(
                f"DELETE FROM {table} WHERE session IN (SELECT id FROM sessions WHERE source = ?)", [source]
            )
        self.db.execute("DELETE FROM sessions WHERE source = ?", [source])
        self.projects.note_removal()
        self.sources.remove(source)

    # The `Committed` protocol: what adapters may ask about earlier batches.

    def session(self, session: str) -> Session | None:
        return self.sessions.get(session)

    def block(self, session: str, block: str) -> Block | None:
        return self.blocks.get(session, block)

    def blocks_from(self, session: str, order: int) -> list[Block]:
        return self.blocks.after(session, order - 1)

    def memo(self, source: str, key: str) -> str | None:
        return self.sources.memo(source, key)
