"""OpenCode's adapter, and following a database whose rows change in place."""

import os
import random
from contextlib import closing

import pytest

from tests.support.opencode import Database
from tests.support.reading import calls_of, hits_in, of_type, prompts_of, read_whole, session_in, sessions_in, tailing
from viewer.agents.opencode.adapter import OpenCode
from viewer.agents.opencode.database import COLUMNS
from viewer.cli.main import main
from viewer.follow.database import query

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "1"))
IMAGE = "data:image/png;base64,aGk="


@pytest.fixture
def database(logs):
    with closing(Database(logs)) as made:
        yield made


def shown(session):
    return [
        (block.get("label") or block["type"], block.get("text") or block.get("target")) for block in session["blocks"]
    ]


def test_outcomes_come_from_the_exit_code_and_the_error(logs, database):
    session = database.session()
    session.prompt("Go")
    session.begin()
    stopped = "partial\n\n<shell_metadata>\n{}\n</shell_metadata>"
    for output, state in [
        ("", {"metadata": {"exit": 0}}),
        ("", {}),
        ("", {"status": "paused"}),
        ("", {"metadata": {"exit": 2}}),
        (stopped.format("User aborted the command"), {"metadata": {"exit": None}}),
        (stopped.format("shell tool terminated command after exceeding timeout 5 ms"), {"metadata": {"exit": None}}),
        ("", {"error": "The user has specified a rule which prevents this"}),
        ("", {"error": "Tool execution aborted", "metadata": {"interrupted": True}}),
        ("", {"error": "No such folder"}),
    ]:
        state = {"status": "error" if "error" in state else "completed", "output": output} | state
        session.part("tool", tool="bash", callID="again", state=state | {"input": {"command": "make"}})
    session.call("bash", {"command": "sleep 9"}, metadata={"output": "so far"})
    found = session_in(logs)
    assert [(call["outcome"], call.get("exit_code")) for call in calls_of(found)] == [
        *[("ok", 0), ("ok", None), ("unfinished", None), ("error", 2), ("interrupted", None), ("error", None)],
        *[("denied", None), ("interrupted", None), ("error", None), ("unfinished", None)],
    ]
    assert [calls_of(found)[number]["output"] for number in (4, -1)] == ["partial", "so far"]
    assert (calls_of(found)[1]["label"], found["unknown_records"]) == ("exit code not logged", {"part/tool/paused": 1})
    assert found["status"] == "working"


def test_a_conversation_with_every_kind_of_part(logs, database):
    session = database.session()
    session.prompt("Look at this")
    session.part("file", mime="image/png", url=IMAGE)
    session.part("text", text="Called the Read tool", synthetic=True)
    session.part("file", mime="text/plain", filename="notes.txt", url="file:///notes.txt")
    session.begin()
    session.part("reasoning", text="Hmm")
    session.part("hologram")
    session.result(session.call("todowrite", {"todos": [{"content": "Fix it", "status": "in_progress"}]}))
    asked = session.call("question", {"questions": [{"question": "Which?", "options": [{"label": "A"}]}]})
    assert session_in(logs)["status"] == "waiting"
    session.result(asked, metadata={"answers": [["A"]]})
    session.result(session.call("edit", {"filePath": "a.py", "oldString": "x", "newString": "y"}))
    session.end("tool-calls")
    session.message("user")
    session.part("compaction")
    session.say("The story so far", summary=True)
    session.begin(error={"name": "APIError", "data": {"message": "Overloaded"}})
    found = session_in(logs)
    assert shown(found) == [
        *[("user", "Look at this"), ("Injected text", "Called the Read tool"), ("Attached file", "notes.txt")],
        *[("thinking", "Hmm"), ("tool_call", "0 of 1 done · Fix it"), ("question", "Which?"), ("tool_call", "a.py")],
        *[("Context compacted", "The story so far"), ("API error", "Overloaded")],
    ]
    assert (found["title"], found["status"], found["unknown_records"]) == (
        "Look at this",
        "failed",
        {"part/hologram": 1},
    )
    assert found["tokens"] == found["side_tokens"] == {"input": 10, "output": 7, "cache_read": 100, "cache_write": 20}
    assert found["blocks"][0]["images"] == 1
    assert of_type(found, "question")[0]["questions"][0]["answer"] == "A"


def test_a_logged_diff_is_shown_unless_it_has_lost_its_indentation(logs, database):
    session = database.session()
    session.begin()
    for indent in ("  ", ""):
        call = session.call("edit", {"filePath": "a.py", "oldString": "  x", "newString": "  y"})
        session.result(call, metadata={"diff": f"Index: a.py\n@@ -7,1 +7,1 @@\n-{indent}x\n+{indent}y\n"})
    found = session_in(logs)
    assert [call["diffs"][0]["text"] for call in calls_of(found)] == ["@@ -7,1 +7,1 @@\n-  x\n+  y", "@@\n-  x\n+  y"]
    assert found["model"] == "claude-sonnet-4-5"


def test_rules_see_its_calls_and_a_refusal_ends_the_turn(logs, database):
    session = database.session()
    session.prompt("Publish")
    session.run("git push --force origin main")
    assert session_in(logs)["status"] == "working"
    session.begin()
    session.result(session.call("bash", {"command": "ls"}), error="The user rejected permission to use this call.")
    session.end("tool-calls")
    assert session_in(logs)["status"] == "idle"
    assert [hit["session"] for hit in hits_in(logs)] == [session.id]


def story(database, chance):
    """Each step makes one or a few commits, as a session at work does."""
    session = database.session()
    for turn in range(3):
        first = session.prompt(f"Turn {turn}")
        yield
        reply, words = session.begin(), session.part("text", text="")
        call = session.call("task", {"description": "Look"})
        yield
        child = database.session(parent=session)
        session.update(call, state={"metadata": {"sessionId": child.native}})
        child.prompt("Look around")
        yield
        child.run("pytest", "1 failed", 1)
        session.update(words, text="Written after the call began")
        if chance.random() < 0.3:
            session.prompt("Queued")
        yield
        session.result(call, "Done")
        session.end("tool-calls", reply)
        yield
        session.say("Finished")
        session.set(title=f"Title {turn}")
        yield
        match chance.choice(["undo", "redo", "fork", "compact", "prune", "part"]):
            case "undo" | "redo" as how:
                session.undo(first)
                yield
                session.delete_from(first) if how == "undo" else session.set(revert=None)
            case "fork":
                session.fork().prompt("Another way")
            case "compact":
                session.message("user")
                session.part("compaction")
                yield
                session.say("Summary", summary=True)
            case "prune":
                session.update(call, state={"time": {"compacted": database.tick()}})
                session.set()
            case "part":
                database.db.execute("DELETE FROM part WHERE id = ?", [words])
        yield


@pytest.mark.parametrize("seed", range(3 * ROUNDS))
def test_following_any_changes_equals_a_fresh_read(logs, tmp_path, seed):
    """Seeds take turns with a current database, one with no events, and the JSON files."""
    chance, as_files = random.Random(seed), seed % 3 == 2
    with (
        closing(Database(tmp_path / "unwatched" if as_files else logs, events=seed % 3 == 0)) as database,
        tailing(logs, tmp_path / "state") as tail,
    ):
        stories = [story(database, chance) for _ in range(2)]
        while stories:
            if next(one := chance.choice(stories), True):
                stories.remove(one)
            if as_files:
                database.write_files(logs / "storage")
            if chance.random() < 0.1:
                tail.restart()
            if chance.random() < 0.7:
                tail.notice()
                while tail.pipeline.pending and chance.random() < 0.9:
                    with tail.pipeline.transaction() as commit:
                        tail.pipeline.read_next(commit, min(tail.pipeline.pending), chance.choice([1, 10**6]))
            if chance.random() < 0.05 or not stories:
                assert tail.contents() == read_whole(logs)
        assert not tail.pipeline.has_failed


@pytest.mark.parametrize("events", [True, False])
def test_a_change_reads_only_its_own_message(logs, tmp_path, monkeypatch, events):
    with closing(Database(logs, events=events)) as database, tailing(logs, tmp_path / "state") as tail:
        oldest, *_, newest = sessions = [database.session() for _ in range(30)]
        for session in sessions:
            session.prompt("Go")
        for _ in range(5):
            newest.run("ls")
        newest.begin()
        call = newest.call("bash", {"command": "make"})
        tail.look()
        fed = []
        monkeypatch.setattr(OpenCode, "read", lambda adapter, record: fed.append(record.get("id")))
        newest.result(call)
        tail.look()
        oldest.part("text", text="More")
        tail.look()
        assert fed == [newest.latest, oldest.latest]


def test_a_deleted_session_is_said_and_leaves_the_others(logs, tmp_path, database):
    gone, staying = database.session(), database.session()
    for session in (gone, staying):
        session.prompt("Go")
    with tailing(logs, tmp_path / "state") as tail:
        tail.look()
        gone.delete()
        tail.look()
        assert {one.id: one.missing for one in tail.store.sessions.latest()} == {gone.id: True, staying.id: False}


def test_a_migrated_session_is_listed_once(logs, tmp_path):
    with closing(Database(tmp_path / "old", events=False)) as old, tailing(logs, tmp_path / "state") as tail:
        migrated, left = old.session(), old.session()
        for session in (migrated, left):
            session.prompt("Before")
        old.write_files(logs / "storage")
        tail.look()
        left.delete()
        migrated.prompt("After")
        old.db.execute("VACUUM INTO ?", [str(logs / "opencode.db")])
        assert tail.contents() == read_whole(logs)
    found = sessions_in(logs)
    assert {key: (prompts_of(one), one["notes"]) for key, one in found.items()} == {
        migrated.id: (["Before", "After"], []),
        left.id: (["Before"], []),
    }
    assert found[migrated.id]["path"] == str(logs / "opencode.db")


def test_a_bad_row_loses_nothing_else(logs, database):
    session = database.session()
    session.prompt("Go")
    session.begin()
    for data in (
        b'{"type": "text", "text": "caf\xe9"}',
        '{"type": "te',
        None,
        '\ufeff{"type": "text", "text": "BOM"}\r\n',
    ):
        database.db.execute("UPDATE part SET data = ? WHERE id = ?", [data, session.part("text")])
    found = session_in(logs)
    assert shown(found) == [("user", "Go"), ("assistant", "caf\ufffd"), ("assistant", "BOM")]
    assert ["is not a JSON object" in problem["message"] for problem in found["problems"]] == [True, True]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ("ALTER TABLE part RENAME COLUMN data TO body", "not a known one of OpenCode: it has no column part.data"),
        ("DROP TABLE part", "it has no table part"),
    ],
)
def test_an_unknown_schema_is_said(logs, tmp_path, database, capsys, change, said):
    database.session().prompt("Go")
    with tailing(logs, tmp_path / "state") as tail:
        before = tail.contents()
        database.db.execute(change)
        assert tail.contents() == before
        assert said in tail.pipeline.catalog.passed_over[str(database.path)]
    assert main(["show", str(database.path)]) != 0
    assert said in capsys.readouterr().err


def test_a_database_under_another_name_is_said(logs, database, capsys):
    database.db.execute("VACUUM INTO ?", [str(logs / "backup.db")])
    assert main(["show", str(logs / "backup.db")]) != 0
    assert "an SQLite database, and is read only under the name that its agent gives it" in capsys.readouterr().err


def test_messages_in_a_newer_table_are_said(logs, database):
    database.db.execute("CREATE TABLE session_message (session_id, type, data)")
    database.db.execute("INSERT INTO session_message VALUES (?, 'user', '{}')", [database.session().native])
    assert "in the table session_message" in session_in(logs)["notes"][0]


@pytest.mark.parametrize("select", ["value FROM credential", "count(*) FROM account", "share_url FROM session"])
def test_sqlite_refuses_what_is_not_listed(database, select):
    with pytest.raises(OSError, match=r"prohibited|not authorized"):
        query(str(database.path), COLUMNS, lambda db: db.execute(f"SELECT {select}").fetchall())


def test_it_is_found_with_no_path(home, monkeypatch, tmp_path, capsys):
    def found():
        assert main(["search", "needle", "--json", "--state-dir", str(tmp_path / "state")]) == 0
        return session.id in capsys.readouterr().out

    with closing(Database(home / ".local/share/opencode")) as database:
        (session := database.session()).prompt("A needle")
        assert found()
    database.path.rename(tmp_path / "other.sqlite")
    assert not found()
    monkeypatch.setenv("OPENCODE_DB", str(tmp_path / "other.sqlite"))
    assert found()
