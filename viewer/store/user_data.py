"""What users make. Unlike an index it cannot be rebuilt, so it is kept apart, shared by all indexes, and never
replaced. docs/architecture.md lists its format versions."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from viewer.errors import InputError

FORMAT = 1

_SCHEMA = "CREATE TABLE dismissals (session TEXT, block TEXT, rule TEXT, time TEXT, PRIMARY KEY (session, block, rule))"


class Dismissal(NamedTuple):
    session: str
    block: str
    rule: str


class UserData:
    """Every method raises `InputError` if the file cannot be used."""

    def __init__(self, state_dir: Path) -> None:
        self.path = state_dir / "personal.sqlite"

    def dismissals(self) -> list[Dismissal]:
        if not self.path.exists():
            return []
        with self._opened() as db:
            return [Dismissal(*row) for row in db.execute("SELECT session, block, rule FROM dismissals")]

    def dismiss(self, hit: Dismissal) -> None:
        with self._opened() as db:
            db.execute("INSERT OR IGNORE INTO dismissals VALUES (?, ?, ?, ?)", [*hit, datetime.now(UTC).isoformat()])

    def restore(self, hit: Dismissal) -> None:
        with self._opened() as db:
            db.execute("DELETE FROM dismissals WHERE session = ? AND block = ? AND rule = ?", hit)

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            if not self.path.exists():
                os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))
            with closing(sqlite3.connect(self.path, isolation_level=None)) as db, db:
                db.execute("BEGIN IMMEDIATE")
                version = db.execute("PRAGMA user_version").fetchone()[0]
                if version > FORMAT:
                    raise InputError(f"{self.path} was written by a newer version of the viewer, and is left as it is")
                if version == 0:
                    db.execute(_SCHEMA)
                    db.execute(f"PRAGMA user_version = {FORMAT}")
                yield db
        except (OSError, sqlite3.Error) as error:
            raise InputError(f"{self.path} cannot be used ({error}), and is left as it is") from None
