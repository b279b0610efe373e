"""Reading an agent's SQLite database while another process writes it."""

from contextlib import closing

import pytest

from tests.support.database import Writer
from tests.support.logs import Log
from tests.support.reading import session_in
from viewer.follow.database import query
from viewer.follow.files import scan, stamp_of
from viewer.sources.batch import Rewritten, Task, read
from viewer.sources.catalog import Catalog


@pytest.fixture
def writer(logs):
    with closing(Writer(logs)) as running:
        yield running


def texts(folder):
    session = session_in(folder)
    assert not session["notes"]
    return [block["text"] for block in session["blocks"]]


def task_for(folder, checkpoint=None, budget_bytes=10**6):
    catalog = Catalog({})
    catalog.update(scan([str(folder)]).files)
    (source,) = catalog.sources.values()
    return Task(source, checkpoint, False, 20, budget_bytes)


def texts_in(batch):
    return [block.text for changes, _ in batch.sessions for block in changes.blocks.values()]


def contents(folder):
    return {path.name: path.read_bytes() for path in (folder / "state").iterdir()}


@pytest.mark.parametrize("state", ["open", "emptied wal", "closed", "crashed", "wal without shm", "rollback journal"])
def test_every_row_is_read_and_no_file_is_added_or_changed(logs, state):
    with closing(Writer(logs, "DELETE" if state == "rollback journal" else "WAL")) as writer:
        writer.say("in the database")
        writer.sql("PRAGMA wal_checkpoint(TRUNCATE)")
        writer.say("in the wal")
        if state == "emptied wal":
            writer.sql("PRAGMA wal_checkpoint(TRUNCATE)")
        elif state == "closed":
            writer.disconnect()
        elif state in ("crashed", "wal without shm"):
            writer.close()
        if state == "wal without shm":
            (logs / "state/dialog.sqlite-shm").unlink()
        before = contents(logs)
        assert texts(logs) == ["in the database", "in the wal"]
        assert contents(logs) == before


def test_a_read_that_overlaps_a_checkpoint_is_repeated(writer):
    writer.say("first")
    writer.disconnect()
    counts = []

    def count(db):
        counts.append(db.execute("SELECT count(*) FROM dialogue").fetchone()[0])
        if len(counts) == 1:
            writer.connect()
            writer.say("second")
            writer.disconnect()
        return counts[-1]

    assert query(str(writer.path), {"dialogue": None}, count) == 2
    assert writer.files() == ["sqlite"]


def test_a_writer_that_closes_during_a_read_loses_nothing_and_removes_its_files_next_time(writer, logs):
    writer.say("first")

    def interrupt(db):
        db.execute("SELECT * FROM dialogue").fetchall()
        writer.say("second")
        writer.disconnect()

    query(str(writer.path), {"dialogue": None}, interrupt)
    assert texts(logs) == ["first", "second"]
    writer.connect()
    writer.say("third")
    writer.disconnect()
    assert writer.files() == ["sqlite"]


def test_a_commit_is_read_although_it_was_still_being_synced_when_the_wal_changed(writer, logs):
    writer.say("first")
    checkpoint, wal = read(task_for(logs), None).checkpoint, f"{writer.path}-wal"
    for number in range(20):
        # The row and its index entry take one page each.
        grown = stamp_of(wal).size + 2 * 4096
        writer.send(writer.insertion(str(number)))
        while stamp_of(wal).size < grown + 2 * 24:
            assert writer.process.poll() is None
        batch = read(task_for(logs, checkpoint), None)
        assert texts_in(batch) == [str(number)]
        checkpoint = batch.checkpoint
        writer.wait()


def test_a_large_database_is_read_in_batches_and_then_only_its_new_rows(writer, logs):
    said = [f"{number:03}" + "x" * 2000 for number in range(200)]
    writer.say(*said[:150])
    writer.say(*said[150:], stream="progress")
    writer.disconnect()
    task, found, unread = task_for(logs, budget_bytes=50_000), [], []
    while not unread or task.unread_bytes:
        unread.append(task.unread_bytes)
        batch = read(task, None)
        assert len(texts_in(batch)) < 30
        found += texts_in(batch)
        task = task._replace(checkpoint=batch.checkpoint)
    assert (found, batch.last) == (said, True)
    assert unread == sorted(set(unread), reverse=True)
    writer.connect()
    writer.say("new")
    task = task_for(logs, batch.checkpoint)
    assert 0 < task.unread_bytes < 20_000
    assert texts_in(read(task, None)) == ["new"]


def test_deleting_the_last_row_starts_the_source_again(writer, logs):
    writer.say("first", "second")
    checkpoint = read(task_for(logs), None).checkpoint
    writer.sql("DELETE FROM dialogue WHERE seq > 9")
    with pytest.raises(Rewritten):
        read(task_for(logs, checkpoint), None)


def test_a_view_cannot_lead_the_reader_to_an_undeclared_table(writer, logs):
    writer.say("secret")
    writer.sql("ALTER TABLE dialogue RENAME TO keys; CREATE VIEW dialogue AS SELECT * FROM keys")
    batch = read(task_for(logs), None)
    assert not batch.sessions
    assert "prohibited" in batch.notes[0]


def test_a_damaged_database_does_not_hide_a_log_that_appears_later(logs):
    (logs / "state").mkdir()
    (logs / "state/dialog.sqlite").write_text("not a database" * 100)
    checkpoint = read(task_for(logs), None).checkpoint
    Log(logs / "logs/chat.jsonl").raw({"ts": "2026-03-02T12:00:00Z", "direction": "in", "chat_id": 1, "text": "Hi"})
    batch = read(task_for(logs, checkpoint), None)
    assert texts_in(batch) == ["Hi"]
    assert "not a database" in batch.notes[0]
