"""`alerts.sqlite`: which alerts each address has been sent, and which it is still owed.

It holds only digests and times, never an address or any text: a message is written when it is sent, from the causes
that still hold. Viewers that share a state folder share the file. Each use opens it anew, so it may be deleted at any
time.
"""

import sqlite3
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from viewer.errors import InputError
from viewer.store.connections import is_damage

FORMAT = 1
# Rows are deleted when their cause has not been seen for this long.
KEPT_S = 30 * 86400
_LOCK_WAIT_S = 5.0
_SCHEMA = (
    # A cause's fingerprint can change while it lasts, so several may stand for one alert.
    "CREATE TABLE fingerprints (fingerprint TEXT PRIMARY KEY, alert TEXT NOT NULL, seen REAL NOT NULL)",
    # `due` is the time from which any viewer may send the alert. It is null once one has.
    "CREATE TABLE deliveries (address TEXT, alert TEXT, due REAL, PRIMARY KEY (address, alert))",
)


class Outbox:
    """Every method raises `InputError` if the file cannot be used."""

    def __init__(self, state_dir: Path) -> None:
        self.path = state_dir / "alerts.sqlite"

    def identify(self, proposed: Mapping[str, str]) -> dict[str, str]:
        """The id of each fingerprint's alert: the stored one if there is one, and else the proposed one."""
        now = time.time()
        upsert = (
            "INSERT INTO fingerprints VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET seen = excluded.seen RETURNING alert"
        )
        with self._transaction() as db:
            return {key: db.execute(upsert, [key, alert, now]).fetchone()[0] for key, alert in proposed.items()}

    def add(self, address: str, alerts: Collection[str]) -> None:
        """Those that the address has been sent before are left as they are."""
        with self._transaction() as db:
            db.executemany("INSERT OR IGNORE INTO deliveries VALUES (?, ?, 0)", [(address, alert) for alert in alerts])

    def owed(self, address: str, alerts: Collection[str]) -> set[str]:
        query = "SELECT 1 FROM deliveries WHERE address = ? AND alert = ? AND due IS NOT NULL"
        with self._transaction() as db:
            return {alert for alert in alerts if db.execute(query, [address, alert]).fetchone()}

    def claim(self, address: str, alerts: Collection[str]) -> set[str]:
        """Mark those that are due as sent, and return them. Of several viewers, only one gets each."""
        upsert = "INSERT INTO deliveries VALUES (?, ?, NULL) ON CONFLICT DO UPDATE SET due = NULL WHERE due <= ?"
        with self._transaction() as db:
            return {alert for alert in alerts if db.execute(upsert, [address, alert, time.time()]).rowcount}

    def set_due(self, address: str, alerts: Collection[str], due: float | None) -> None:
        with self._transaction() as db:
            db.executemany("REPLACE INTO deliveries VALUES (?, ?, ?)", [(address, alert, due) for alert in alerts])

    def prune(self) -> None:
        with self._transaction() as db:
            db.execute("DELETE FROM fingerprints WHERE seen < ?", [time.time() - KEPT_S])
            db.execute("DELETE FROM deliveries WHERE alert NOT IN (SELECT alert FROM fingerprints)")

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # An existing file must not be opened here: closing it would release this process's SQLite locks on it.
            with suppress(FileExistsError):
                self.path.touch(mode=0o600, exist_ok=False)
            with closing(sqlite3.connect(self.path, timeout=_LOCK_WAIT_S, isolation_level=None)) as db, db:
                db.execute("BEGIN IMMEDIATE")
                self._check_format(db)
                yield db
        except (OSError, sqlite3.Error) as error:
            if is_damage(error):
                # The next use starts a new file. Repeating an alert is better than sending none.
                with suppress(OSError):
                    self.path.unlink()
            raise InputError(f"{self.path} cannot be used ({error})") from None

    def _check_format(self, db: sqlite3.Connection) -> None:
        found = db.execute("PRAGMA user_version").fetchone()[0]
        if found == 0:
            for statement in (*_SCHEMA, f"PRAGMA user_version = {FORMAT}"):
                db.execute(statement)
        elif found != FORMAT:
            raise InputError(f"{self.path} was written by a newer version of the viewer, and is left as it is")
