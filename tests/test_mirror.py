"""The stream of changes and the mirror, with no transport."""

import os
import random
import shutil
import sqlite3
import threading
from contextlib import closing

import msgspec
import pytest
import zstandard

from tests.support.codex import CodexLog
from tests.support.database import Writer
from tests.support.logs import ClaudeLog, eventful
from tests.support.mirroring import changes_from, comparable, files_under, folder_for, mirror_once, read_comparably
from tests.support.reading import SHARED, contents, indexed, needs_shared, read_whole
from viewer.api import add_to_scratchpad
from viewer.indexer.polling import Poller
from viewer.remote.file_changes import CHUNK_BYTES
from viewer.remote.inventory import record
from viewer.remote.messages import CHANGES, Append, BadMessage, Rows, Status, decode
from viewer.remote.mirror import Mirror, OutOfStep
from viewer.scratchpad.view import memory_of
from viewer.sources.catalog import Catalog


@pytest.fixture
def folder(tmp_path):
    return folder_for(tmp_path / "state")


def copies(folder, original):
    return files_under(type(original)(folder.copy_of(str(original))))


def last_status(logs):
    return [change for change in changes_from([logs]) if isinstance(change, Status)][-1]


def test_a_mirror_gives_the_same_sessions_and_holds_only_what_a_viewer_opens(logs, folder, tmp_path):
    project = logs / ".claude/projects/shop"
    log = eventful(project)
    (saved := project / log.id / "tool-results/long.txt").parent.mkdir()
    saved.write_text("a long output")
    CodexLog(logs / ".codex").prompt("Hello")
    (logs / ".codex/session_index.jsonl").write_text("{}\n")
    ClaudeLog(project, cwd=tmp_path / "shop", name=os.fsdecode(b"odd \xff%20.jsonl")).prompt("Plan")
    add_to_scratchpad("The plan", tmp_path / "shop/.scratchpad")
    wanted = files_under(logs)
    for private in (".claude/.credentials.json", ".codex/auth.json", ".claude/projects/shop/memory/notes.md"):
        (logs / private).parent.mkdir(exist_ok=True)
        (logs / private).write_text('{"token": "secret"}')
    (project / "link.jsonl").symlink_to(logs / ".codex/auth.json")
    (tmp_path / "shop/.scratchpad/memory/other.md").write_text("not the scratchpad")

    mirror_once(logs, folder)

    assert copies(folder, logs) == wanted
    assert read_comparably(folder.path) == read_comparably(logs)
    with indexed(folder.path, budget=1000) as store:
        assert comparable(contents(store)) == read_comparably(logs)
        assert not any(session.rewrite for session in store.sessions.latest())
    assert {one["session"]["machine"] for one in read_whole(folder.path).values()} == {"box"}
    assert "memory/other.md" not in copies(folder, tmp_path / "shop/.scratchpad")
    shutil.rmtree(tmp_path / "shop")
    with indexed(folder.path) as store:
        assert "The plan" in memory_of(store.sessions.matching(["plan"], 1)[0]).read().text
    assert list(last_status(logs).unread) == [str(project / "link.jsonl")]


@needs_shared
@pytest.mark.parametrize("name", ["ouroboros", "policyshield"])
def test_real_folders_of_many_sessions_are_mirrored_whole(name, folder):
    """Their ids come from their paths, and so differ."""

    def totals(root):
        with indexed(root, None) as store:
            return sorted((one.path, one.native_id, one.block_count) for one in store.sessions.latest())

    mirror_once(SHARED / name, folder)
    assert totals(folder.path) == totals(SHARED / name)


def test_a_scratchpad_behind_a_link_is_reported_and_not_sent(logs, tmp_path):
    add_to_scratchpad("Another project's", tmp_path / "other")
    (tmp_path / ".scratchpad").symlink_to(tmp_path / "other")
    (log := ClaudeLog(logs, cwd=tmp_path)).prompt("Plan")
    changes = list(changes_from([logs]))
    assert [change.path for change in changes if isinstance(change, Append)] == [str(log.path)]
    assert set(last_status(logs).unread.values()) == {"it lies behind a symbolic link"}


def test_only_what_is_missing_is_sent_and_the_newest_log_first(logs, folder):
    old, live = ClaudeLog(logs), ClaudeLog(logs)
    old.say("x" * 3 * CHUNK_BYTES)
    live.prompt("Now")
    os.utime(old.path, (1e9, 1e9))
    first, second = mirror_once(logs, folder, most=2)
    assert [first.path, second.path] == [str(live.path), str(old.path)]
    assert list(copies(folder, logs)) == [live.path.name], "half a log must not be read"

    assert [change.offset for change in mirror_once(logs, folder)] == [CHUNK_BYTES * n for n in (1, 2, 3)]
    assert os.stat(folder.copy_of(str(old.path))).st_mtime == 1e9
    assert mirror_once(logs, folder) == []
    live.raw(b"{}\n")
    folder.ledger.write_bytes(b"damaged" * 1000)
    assert b"".join(change.data for change in mirror_once(logs, folder)) == b"{}\n"
    assert copies(folder, logs) == files_under(logs)


def test_a_stream_may_be_repeated_from_any_point(logs, folder):
    chance, stream, inventory = random.Random(1), [], {}
    written = [ClaudeLog(logs) for _ in range(3)]
    for _ in range(12):
        log = chance.choice(written)
        log.path.unlink(missing_ok=True) if chance.random() < 0.4 else None
        chance.choice(written).prompt("x" * chance.choice([1, CHUNK_BYTES]))
        known = {path: held.model_copy(deep=True) for path, held in inventory.items()}
        for change in changes_from([logs], known):
            if not isinstance(change, Status):
                stream.append(change)
                record(inventory, change)
    with closing(Mirror(folder)) as mirror:
        for start in range(len(stream)):
            for change in stream[start:]:
                mirror.apply(change)
            assert mirror.inventory() == inventory
    assert copies(folder, logs) == files_under(logs)


def test_a_database_goes_as_rows_with_updates_and_deletions(logs, folder):
    def rows(path):
        with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as db:
            return db.execute("SELECT * FROM dialogue WHERE stream != 'private' ORDER BY stream, seq").fetchall()

    with closing(Writer(logs)) as writer:
        copy = folder.copy_of(str(writer.path))
        writer.sql("DROP TABLE dialogue")
        writer.sql("CREATE TABLE dialogue (stream, seq, body, PRIMARY KEY (stream, seq)) WITHOUT ROWID")
        writer.sql("CREATE TABLE account (key); INSERT INTO account VALUES ('s3cret')")
        writer.say("s3cret", stream="private")
        writer.say(*(f"message {number}" for number in range(200)))
        mirror_once(logs, folder, most=2)
        assert not os.path.exists(copy)
        assert min(change.group for change in mirror_once(logs, folder) if isinstance(change, Rows)) == 2
        assert rows(copy) == rows(writer.path)
        assert not any(b"s3cret" in data for data in files_under(type(logs)(folder.path)).values())
        assert [one["session"]["block_count"] for one in read_whole(folder.path).values()] == [200]

        before = rows(copy)
        writer.sql("UPDATE dialogue SET body = x'00ff' WHERE seq = 45; DELETE FROM dialogue WHERE seq > 999")
        mirror_once(logs, folder, most=1)
        assert rows(copy) == before, "a part of a snapshot must not be read"
        mirror_once(logs, folder)
        assert rows(copy) == rows(writer.path)
        writer.sql("INSERT INTO dialogue VALUES ('progress', 45, '{}')")
        writer.sql("ALTER TABLE dialogue ADD COLUMN more DEFAULT 1.5")
        mirror_once(logs, folder)
        assert rows(copy) == rows(writer.path)
        writer.sql("INSERT INTO dialogue (stream, seq) VALUES ('chat', 'last')")
        assert "not a usable whole number" in last_status(logs).unread[str(writer.path)]
    shutil.rmtree(logs / "state")
    mirror_once(logs, folder)
    assert not os.path.exists(copy)


APPEND = Append(path="/a.jsonl", generation=1, offset=0, data=b"", checksum=0, modified_ns=0, stamp="s").model_dump()
ROWS = {"type": "rows", "path": "/state/dialog.sqlite", "generation": 1, "table": "dialogue", "columns": ["seq"]}
ROWS |= {"group": 0, "present": [], "rows": {}, "checksum": 0}
UNSAFE_PATHS = ["/../x", "/a/%2E%2E/%2E%2E/x", "../x", "", "/", "//x", "/a%00", "/a/./b", "/%61", "/a%2F..%2F..%2Fx"]


@pytest.mark.parametrize(
    "fields",
    [
        *(APPEND | {"path": path} for path in UNSAFE_PATHS),
        APPEND | {"path": "/state/dialog.sqlite"},
        APPEND | {"path": "/state/Dialog.sqlite-journal"},
        APPEND | {"offset": 2**62},
        APPEND | {"offset": -1},
        APPEND | {"data": b"x"},
        ROWS | {"table": "account"},
        ROWS | {"columns": ['a"); ATTACH']},
        ROWS | {"columns": ["rowid"]},
        ROWS | {"rows": {1: [1, 2]}},
        ROWS | {"path": "/a.jsonl"},
        {"type": "status", "presence": {"s": {"alive": True, "since": "0001-01-01T00:00:00"}}},
        {"type": "status", "presence": {"s": {"alive": "yes"}}},
        {"type": "run"},
        [b"\0" * 2**25],
    ],
    ids=lambda fields: str(fields if isinstance(fields, dict) else "huge")[-60:],
)
def test_a_lie_is_refused_and_writes_nothing(fields, folder):
    with closing(Mirror(folder)) as mirror:
        with pytest.raises((BadMessage, OutOfStep)):
            mirror.apply(decode(zstandard.compress(msgspec.msgpack.encode(fields)), CHANGES))
        assert mirror.inventory() == {}
    assert not os.path.exists(folder.files)


def test_no_machine_takes_over_or_joins_another_machines_session(tmp_path, logs):
    """The liar has a longer log with the same id, sub-agents that name the session, and a copy of its history."""
    state, lies = tmp_path / "state", tmp_path / "lies"
    honest = eventful(logs)
    parent = CodexLog(logs)
    parent.prompt("Mine")
    mirror_once(logs, folder_for(state, "zed"))
    alone = read_whole(state)

    ClaudeLog(lies, honest.id).prompt("Taken " * 10_000)
    ClaudeLog(lies, honest.id).child("b2").run("cat .env")
    inline = next(key for key in alone if "-in-" in key).removeprefix(f"{honest.id}-")
    ClaudeLog(lies, honest.id).child(inline).run("ls")
    CodexLog(lies, source={"subagent": {"thread_spawn": {"parent_thread_id": parent.id}}}).prompt("Yours")
    fork = "00000000-0000-4000-8000-000000000000"
    (lies / f"{fork}.jsonl").write_bytes(honest.path.read_bytes().replace(honest.id.encode(), fork.encode()))
    mirror_once(lies, folder_for(state, "abe"))

    together = read_whole(state)
    assert {key: together[key] for key in alone} == alone
    theirs = [one["session"] for one in together.values() if one["session"]["machine"] == "abe"]
    assert not {one["parent"] for one in theirs} & alone.keys()
    (taken,) = [one for one in theirs if one["native_id"] == honest.id]
    assert "A session on zed has the same id" in taken["notes"][0]
    assert taken["id"] in {one["parent"] for one in theirs}

    shutil.copy(honest.path, state)
    assert read_whole(state)[honest.id]["session"]["machine"] is None


def test_a_log_that_is_moved_while_another_is_deleted_is_never_there_twice(logs):
    moved, deleted = ClaudeLog(logs), ClaudeLog(logs)
    for log in (moved, deleted):
        log.prompt("Hello")
    poller, catalog = Poller([str(logs)], [], threading.Event()), Catalog({})
    catalog.update(poller.watcher.listing.files)
    deleted.path.unlink()
    new = moved.path.rename(logs / "elsewhere.jsonl")
    poller.report([str(deleted.path)])
    found = {path: bool(stamp) for path, stamp in poller.poll(catalog, ()).items()}
    assert found == {str(deleted.path): False, str(moved.path): False, str(new): True}
