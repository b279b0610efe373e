"""Writing rows into the mirror's own copy of an agent's database. The other machine supplies values, never SQL."""

import sqlite3
from collections.abc import Iterable
from contextlib import closing

from viewer.agents.adapter import Database
from viewer.follow.database import file_lock
from viewer.remote.databases import keys_of, tables_of
from viewer.remote.messages import GROUP_ROWS, BadMessage, Rows, Snapshot

_ROWID_NAMES = {"rowid", "oid", "_rowid_"}


def check(database: Database, change: Rows | Snapshot) -> None:
    tables = change.tables if isinstance(change, Snapshot) else {change.table: change.columns}
    if not tables.keys() <= set(tables_of(database)):
        raise BadMessage("a table that the viewer does not read")
    for columns in tables.values():
        if len({column.lower() for column in columns} - _ROWID_NAMES) != len(columns):
            raise BadMessage("a table whose columns clash")
    if isinstance(change, Rows) and any(len(row) != len(change.columns) for row in change.rows.values()):
        raise BadMessage("a row that does not fit its table")


def write(path: str, database: Database, changes: Iterable[Rows], snapshot: Snapshot) -> None:
    """In one transaction, so that a reader sees a state that the original had."""
    with file_lock, closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript("PRAGMA synchronous = OFF; BEGIN IMMEDIATE")
        for table, columns in snapshot.tables.items():
            _prepare(db, table, columns, keys_of(database, table))
        for rows in changes:
            # If the columns have changed since, every group has been sent again.
            if rows.columns == snapshot.tables.get(rows.table):
                _write_group(db, rows)
        db.execute("COMMIT")


def _prepare(db: sqlite3.Connection, table: str, columns: list[str], keys: set[str]) -> None:
    if [name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", [table])] != columns:
        db.execute(f'DROP TABLE IF EXISTS "{table}"')
        db.execute(f'CREATE TABLE "{table}" ({_quoted(columns)})')
        for key in keys.intersection(columns):
            db.execute(f'CREATE INDEX "{table} by {key}" ON "{table}" ("{key}")')


def _write_group(db: sqlite3.Connection, rows: Rows) -> None:
    first = rows.group * GROUP_ROWS
    db.execute(
        f'DELETE FROM "{rows.table}" WHERE rowid BETWEEN ? AND ? AND rowid NOT IN ({_marks(len(rows.present))})',
        [first, first + GROUP_ROWS - 1, *rows.present],
    )
    db.executemany(
        f'REPLACE INTO "{rows.table}" (rowid, {_quoted(rows.columns)}) VALUES ({_marks(len(rows.columns) + 1)})',
        [(rowid, *values) for rowid, values in rows.rows.items()],
    )


def _quoted(names: list[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def _marks(count: int) -> str:
    return ", ".join("?" * count)
