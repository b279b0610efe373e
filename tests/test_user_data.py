"""`personal.sqlite`: its migrations, and copying its dismissals into an index."""

import sqlite3
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Barrier

import pytest

from tests.support.server import until
from viewer.errors import InputError
from viewer.indexer.user_data_copy import UserDataCopy
from viewer.store.connections import open_writer
from viewer.store.index import Index
from viewer.store.user_data import MIGRATIONS, READ_MARKS_LAST, Dismissal, ReadMark, UserData

OLD, NEW = Dismissal("session", "b-1", "rule"), Dismissal("session", "b-2", "rule")
FORMAT_1 = """
CREATE TABLE dismissals (session TEXT, block TEXT, rule TEXT, time TEXT, PRIMARY KEY (session, block, rule));
INSERT INTO dismissals VALUES ('session', 'b-1', 'rule', '2026-03-02T12:00:00+00:00');
PRAGMA user_version = 1;
"""
# Each fails if it is applied twice or out of order.
ADD_NOTES = ["ALTER TABLE dismissals ADD COLUMN note TEXT", "UPDATE dismissals SET note = 'second'"]
ADD_TABLE = ["CREATE TABLE notes AS SELECT note FROM dismissals"]
LATER = [*MIGRATIONS, ADD_NOTES, ADD_TABLE]


@pytest.fixture
def db(tmp_path):
    """A connection to a file as the first release wrote it."""
    with closing(sqlite3.connect(tmp_path / "personal.sqlite", isolation_level=None)) as connection:
        connection.executescript(FORMAT_1)
        yield connection


@pytest.fixture
def store(tmp_path):
    with closing(Index(tmp_path, [])) as index:
        store = open_writer(index.path)
        with closing(store.db):
            yield store


def format_of(db):
    return db.execute("PRAGMA user_version").fetchone()[0]


def test_format_1_gains_read_marks_and_keeps_its_dismissals(tmp_path, db):
    user_data = UserData(tmp_path)
    assert (user_data.read_marks(), format_of(db)) == ([], 2)
    user_data.dismiss(NEW)
    for block in ("b-1", "b-2"):
        user_data.mark_read([ReadMark("session", block)])
    assert (user_data.dismissals(), user_data.read_marks()) == ([OLD, NEW], [ReadMark("session", "b-2")])


def test_read_marks_are_deleted_once_their_turns_are_too_old_to_be_listed(tmp_path, db):
    (user_data := UserData(tmp_path)).mark_read([ReadMark("old", "b-1"), ReadMark("recent", "b-1")])
    db.execute("UPDATE read_marks SET time = time - ? WHERE session = 'old'", [READ_MARKS_LAST.total_seconds() + 1])
    user_data.mark_read([ReadMark("new", "b-1")])
    assert {mark.session for mark in user_data.read_marks()} == {"recent", "new"}


def test_each_watched_path_has_its_own_first_start(tmp_path, db):
    (user_data := UserData(tmp_path)).first_start(["/logs"])
    db.execute("UPDATE first_starts SET time = 1000")
    assert user_data.first_start(["/logs"]) == user_data.first_start(["/logs", "/added"]) == 1000
    assert user_data.first_start(["/other"]) > 1000


def test_migrations_are_applied_in_order_to_an_old_file_and_to_a_new_one(tmp_path, db):
    assert UserData(tmp_path, LATER).dismissals() == [OLD]
    assert (format_of(db), db.execute("SELECT note FROM notes").fetchall()) == (len(LATER), [("second",)])
    (fresh := UserData(tmp_path / "deleted", LATER)).dismiss(NEW)
    assert fresh.dismissals() == [NEW]
    assert [stat.S_IMODE(path.stat().st_mode) for path in (fresh.path.parent, fresh.path)] == [0o700, 0o600]


def test_a_newer_file_is_reported_and_left_alone(tmp_path, db):
    UserData(tmp_path, LATER).dismissals()
    older = UserData(tmp_path)
    before = older.path.read_bytes()
    for use in (older.dismissals, lambda: older.dismiss(NEW), lambda: older.restore(OLD)):
        with pytest.raises(InputError, match="newer version"):
            use()
    assert older.path.read_bytes() == before


def test_a_migration_that_fails_is_undone_and_those_before_it_stay(tmp_path, db):
    with pytest.raises(InputError, match="no such table"):
        UserData(tmp_path, [*MIGRATIONS, ADD_NOTES, ["DELETE FROM dismissals", "DROP TABLE absent"]]).dismissals()
    assert format_of(db) == len(MIGRATIONS) + 1
    assert UserData(tmp_path, LATER).dismissals() == [OLD]


def test_a_migration_that_is_killed_is_undone(tmp_path, db):
    endless = "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers) SELECT max(n) FROM numbers"
    # The large value does not fit in SQLite's cache, so the file itself is changed before the kill.
    statements = ["DELETE FROM dismissals", "CREATE TABLE notes AS SELECT zeroblob(5000000) AS note", endless]
    script = (
        "import pathlib, sys; from viewer.store.user_data import MIGRATIONS, UserData;"
        " UserData(pathlib.Path(sys.argv[1]), [*MIGRATIONS, sys.argv[2:]]).dismissals()"
    )
    with subprocess.Popen([sys.executable, "-c", script, tmp_path, *statements]) as process:
        try:
            until(lambda: (tmp_path / "personal.sqlite").stat().st_size > 1_000_000)
        finally:
            process.kill()
    assert UserData(tmp_path, LATER).dismissals() == [OLD]


def test_viewers_that_start_together_apply_each_migration_once(tmp_path, db):
    hits, barrier = [Dismissal("session", f"b-{number}", "other") for number in range(4)], Barrier(4)

    def dismiss(hit):
        barrier.wait()
        UserData(tmp_path, LATER).dismiss(hit)

    with ThreadPoolExecutor(len(hits)) as pool:
        list(pool.map(dismiss, hits))
    assert (set(UserData(tmp_path, LATER).dismissals()), format_of(db)) == ({OLD, *hits}, len(LATER))


def test_reading_needs_no_write_lock(tmp_path, db):
    first_start = UserData(tmp_path).first_start(["/logs"])
    db.execute("BEGIN IMMEDIATE")
    assert (UserData(tmp_path).dismissals(), UserData(tmp_path).first_start(["/logs"])) == ([OLD], first_start)


def test_dismissals_reach_the_index_once_a_lock_is_released(tmp_path, db, store):
    UserData(tmp_path).first_start(["/logs"])
    dismissals = UserDataCopy(UserData(tmp_path), ["/logs"])
    db.execute("BEGIN EXCLUSIVE")
    assert dismissals.copy_into(store)
    assert "locked" in dismissals.error
    # The file does not change, so nothing but a retry can notice.
    db.rollback()
    until(lambda: dismissals.copy_into(store))
    assert (dismissals.error, store.hits.is_dismissed(OLD)) == (None, True)
    assert not dismissals.copy_into(store)
