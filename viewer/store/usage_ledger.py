"""`usage.sqlite`: one row for each request to a model, which stays when its log is deleted.

It is user data like `personal.sqlite`: shared by all indexes, migrated in place and never replaced.
It holds token counts and no list prices, so a newer price table applies to old requests too.
"""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from viewer.errors import InputError
from viewer.store.table import IN_LIST, Table, listed
from viewer.store.user_data import Migration, UserData

FILE_NAME = "usage.sqlite"
# Totals are kept by the quarter of an hour, since a day starts on one in every time zone.
QUARTER_S = 900
_CURSORS_LAST_S = 90 * 86400
_MAX_DEPTH = 50

# Parts of the first migration, and so never to be changed.
_ADD_1 = """
    INSERT INTO totals VALUES (
        new.session, CAST(new.at AS INTEGER) / 900 * 900, new.model, new.tier, new.bracket, new.logged NOT NULL, 1,
        new.input, new.output, new.cache_read, new.cache_write, new.cache_write_1h, new.logged
    ) ON CONFLICT (session, at, model, tier, bracket, is_logged) DO UPDATE SET
        requests = requests + 1, input = input + new.input, output = output + new.output,
        cache_read = cache_read + new.cache_read, cache_write = cache_write + new.cache_write,
        cache_write_1h = cache_write_1h + new.cache_write_1h, logged = logged + new.logged;"""
_OLD_GROUP_1 = """(session, at, model, tier, bracket, is_logged)
    = (old.session, CAST(old.at AS INTEGER) / 900 * 900, old.model, old.tier, old.bracket, old.logged NOT NULL)"""
_SUBTRACT_1 = f"""
    DELETE FROM totals WHERE {_OLD_GROUP_1} AND requests = 1;
    UPDATE totals SET
        requests = requests - 1, input = input - old.input, output = output - old.output,
        cache_read = cache_read - old.cache_read, cache_write = cache_write - old.cache_write,
        cache_write_1h = cache_write_1h - old.cache_write_1h, logged = logged - old.logged
    WHERE {_OLD_GROUP_1};"""
_COUNTS_1 = """input INTEGER NOT NULL, output INTEGER NOT NULL, cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL, cache_write_1h INTEGER NOT NULL, logged REAL"""

# Only ever append to the list, as in `user_data.py`.
MIGRATIONS: Sequence[Migration] = (
    [
        # `name` is the session's public id, and `parent` another's. `top` is the `id` of its topmost recorded ancestor.
        # `logged_costs` is JSON: for each model, the agent's running total as [dollars, weight of its tokens].
        """CREATE TABLE sessions (
            id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, parent TEXT, top INTEGER, agent TEXT NOT NULL,
            machine TEXT, title TEXT NOT NULL, folder TEXT NOT NULL, in_repository INTEGER NOT NULL,
            remote TEXT NOT NULL, is_fork INTEGER NOT NULL, logged_costs TEXT
        )""",
        "CREATE INDEX sessions_by_top ON sessions (top)",
        "CREATE INDEX sessions_by_parent ON sessions (parent) WHERE parent IS NOT NULL",
        # Where the session's log has been seen. A viewer shows the sessions that were under its paths.
        "CREATE TABLE places (session INTEGER, path TEXT, PRIMARY KEY (session, path)) WITHOUT ROWID",
        # The last columns are those of the index's `usage`. `key` is the same in every log that holds the request.
        f"""CREATE TABLE requests (
            key TEXT NOT NULL UNIQUE, session INTEGER NOT NULL, at REAL NOT NULL, model TEXT NOT NULL,
            tier TEXT NOT NULL, bracket INTEGER NOT NULL, {_COUNTS_1}
        )""",
        "CREATE INDEX requests_by_session ON requests (session)",
        # It follows from `requests` alone, so a migration may build it again in another shape.
        f"""CREATE TABLE totals (
            session INTEGER, at INTEGER, model TEXT, tier TEXT, bracket INTEGER, is_logged INTEGER,
            requests INTEGER NOT NULL, {_COUNTS_1}, PRIMARY KEY (session, at, model, tier, bracket, is_logged)
        ) WITHOUT ROWID""",
        "CREATE INDEX totals_by_time ON totals (at)",
        f"CREATE TRIGGER request_added AFTER INSERT ON requests BEGIN {_ADD_1} END",
        f"CREATE TRIGGER request_changed AFTER UPDATE ON requests BEGIN {_SUBTRACT_1} {_ADD_1} END",
        f"CREATE TRIGGER request_removed AFTER DELETE ON requests BEGIN {_SUBTRACT_1} END",
        # How far each index has been recorded. Without its row, an index is recorded again, which changes nothing.
        "CREATE TABLE cursors (source TEXT PRIMARY KEY, request INTEGER, session INTEGER, repeats INTEGER, time REAL)",
    ],
)

_COUNTS = ("input", "output", "cache_read", "cache_write", "cache_write_1h", "logged")
_REQUEST = ("session", "at", "model", "tier", "bracket", *_COUNTS)


class Serials(NamedTuple):
    """The last request and session of an index that have been recorded."""

    request: int = 0
    session: int = 0
    # Requests up to this one were recorded before the user last forgot some.
    repeats: int = 0


class SessionRow(NamedTuple):
    name: str
    parent: str | None
    agent: str
    machine: str | None
    title: str
    folder: str
    in_repository: bool
    remote: str
    is_fork: bool
    logged_costs: str | None


class Ledger(UserData):
    """Every method raises `InputError` if the file cannot be used."""

    def __init__(self, state_dir: Path, migrations: Sequence[Migration] = MIGRATIONS) -> None:
        super().__init__(state_dir, migrations)
        self.path = state_dir / FILE_NAME

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._transaction(write=False) as db:
            db.execute("PRAGMA cache_size = -16000")
            yield db

    @contextmanager
    def writing(self) -> Iterator["Entries"]:
        with self._transaction(write=True) as db:
            yield Entries(db)

    def copy_to(self, folder: Path) -> "Ledger":
        """The original is only read, even if its format is an older one."""
        copy = Ledger(folder, self._migrations)
        if self.path.exists():
            try:
                with closing(sqlite3.connect(self.path)) as source, closing(sqlite3.connect(copy.path)) as target:
                    source.row_factory = sqlite3.Row
                    self._format(source)
                    source.backup(target)
            except sqlite3.Error as error:
                raise InputError(f"{self.path} cannot be used ({error}), and is left as it is") from None
        return copy


class Entries(Table):
    @property
    def db(self) -> sqlite3.Connection:
        return self._db

    def cursor(self, source: str) -> Serials:
        row = self._db.execute("SELECT request, session, repeats FROM cursors WHERE source = ?", [source]).fetchone()
        return Serials(*row or ())

    def set_cursor(self, source: str, serials: Serials) -> None:
        self._db.execute("DELETE FROM cursors WHERE time < ?", [time.time() - _CURSORS_LAST_S])
        self._db.execute("REPLACE INTO cursors VALUES (?, ?, ?, ?, ?)", [source, *serials, time.time()])

    def save_sessions(self, rows: Sequence[SessionRow], places: Sequence[tuple[str, str]]) -> dict[str, int]:
        """Returns their ids by name."""
        self._insert(
            f"INSERT INTO sessions ({', '.join(SessionRow._fields)})",
            rows,
            _upsert("name", SessionRow._fields[1:], "top = NULL"),
        )
        self._find_tops()
        ids = dict(
            self._db.execute(f"SELECT name, id FROM sessions WHERE name {IN_LIST}", [listed(row.name for row in rows)])
        )
        self._insert("INSERT OR IGNORE INTO places", [(ids[name], path) for name, path in places])
        return ids

    def save_requests(self, rows: Sequence[Sequence[object]], forks: list[str]) -> None:
        """Each row is a key and the columns after it. A request stays with the session that had it first.

        It moves only from one of the `forks`, which an index has since found to hold copies, or to a log that has more
        of its output.
        """
        ids = ",".join(map(str, self._column(f"SELECT id FROM sessions WHERE name {IN_LIST}", listed(forks))))
        may_replace = f"(session = excluded.session OR output < excluded.output OR session IN ({ids}))"
        self._insert("INSERT INTO requests", rows, f"{_upsert('key', _REQUEST)} AND {may_replace}")

    def forget(self, sessions: list[int], since: float, until: float, model: str | None) -> int:
        """Returns how many requests were deleted. Those whose logs remain are recorded again."""
        self._db.execute("PRAGMA secure_delete = ON")
        query = f"DELETE FROM requests WHERE session {IN_LIST} AND at >= ? AND at < ? AND model = coalesce(?, model)"
        deleted = self._db.execute(query, [listed(sessions), since, until, model]).rowcount
        families = "SELECT top FROM sessions WHERE id IN (SELECT session FROM totals)"
        self._db.execute(f"DELETE FROM sessions WHERE top NOT IN ({families})")
        self._db.execute("DELETE FROM places WHERE session NOT IN (SELECT id FROM sessions)")
        self._db.execute("UPDATE cursors SET repeats = max(repeats, request), request = 0, session = 0")
        return deleted

    def _find_tops(self) -> None:
        """After sessions were added or changed. A parent may be recorded after its sub-agents."""
        if not self._db.execute("UPDATE sessions SET top = id WHERE top IS NULL").rowcount:
            return
        above = "(SELECT top FROM sessions above WHERE above.name = sessions.parent)"
        for _ in range(_MAX_DEPTH):
            if not self._db.execute(
                f"UPDATE sessions SET top = {above} WHERE parent IS NOT NULL AND top != {above}"
            ).rowcount:
                break


def _upsert(key: str, columns: Sequence[str], *more: str) -> str:
    """A row that is the same is not written."""
    old, new = f"({', '.join(columns)})", f"({', '.join(f'excluded.{name}' for name in columns)})"
    return f" ON CONFLICT ({key}) DO UPDATE SET {', '.join([f'{old} = {new}', *more])} WHERE {old} IS NOT {new}"
