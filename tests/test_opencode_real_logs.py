"""The shared OpenCode database and JSON files, against the scripts that the real tool followed."""

import json
import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.support.reading import (
    SHARED,
    assert_any_chunking_equals_whole,
    calls_of,
    needs_shared,
    of_type,
    read_whole,
    sessions_in,
    tailing,
)
from viewer.model.ids import session_id

pytestmark = needs_shared

DATA = SHARED / "more-agents"
TRUTH = json.loads((DATA / "truth.json").read_bytes()).values() if DATA.is_dir() else []


@pytest.fixture(scope="module")
def sessions():
    return {one["native_id"]: one for one in sessions_in(DATA / "opencode", DATA / "opencode-1.1").values()}


@pytest.mark.parametrize("told", [one for one in TRUTH if one["cli"] == "opencode"], ids=lambda told: told["story"])
def test_a_recorded_session_matches_its_script(sessions, told):
    session = sessions[told["id"]]
    own = [block for block in session["blocks"] if block["state"] != "inherited"]
    labels = [block.get("label") for block in own]
    assert (session["agent"], session["cwd"]) == ("opencode", "/home/dev/shop")
    assert (session["problems"], session["unknown_records"], session["notes"]) == ([], {}, [])
    assert [one["text"].strip() for one in own if one["type"] == "user" or one.get("label") == "Brief"] == told[
        "prompts"
    ]
    assert [
        (
            call["call_id"],
            call["tool"],
            None if call.get("plan") else call["target"],
            call["outcome"],
            call.get("exit_code"),
        )
        for call in calls_of(session)
    ] == [(call["id"], call["tool"], call["target"], call["outcome"], call.get("exit_code")) for call in told["calls"]]
    assert (session["tokens"], session["side_tokens"]) == (told["tokens"], told["compaction_tokens"])
    assert len(of_type(session, "gap")) == told["compactions"]
    # A request that succeeds when it is retried leaves no trace.
    assert labels.count("API error") == told["http_errors"].count(400)
    assert labels.count("Rewound") == ("erased" in told)
    parent, origin = told["parent"], told.get("inherited")
    assert session["parent"] == (parent and session_id("opencode", parent["id"]))
    assert session["parent_block"] == (parent and f"b-{parent['call_id']}")
    assert session["forked_from"] == (origin and session_id("opencode", origin["id"]))
    assert [one["text"] for one in of_type(session, "user", state="inherited")] == (origin or {}).get("prompts", [])


def replay(folder):
    """Build the database again from its own events, and give each one's session and number once it is committed."""
    shutil.copy(DATA / "opencode/opencode.db", folder)
    with closing(sqlite3.connect(folder / "opencode.db", isolation_level=None)) as db:
        events = db.execute("SELECT id, aggregate_id, seq, type, data FROM event ORDER BY rowid").fetchall()
        db.executescript("PRAGMA synchronous = OFF; DELETE FROM event; DELETE FROM part; DELETE FROM message;")
        db.execute("DELETE FROM session")
        for event in events:
            db.execute("BEGIN")
            db.execute("INSERT INTO event VALUES (?, ?, ?, ?, ?)", event)
            apply(db, event[1], event[3], json.loads(event[4]), now=1_798_280_600_000 + event[2])
            db.execute("COMMIT")
            yield event[1:3]


def apply(db, session, type, data, now):
    info = data.get("info") or data.get("part")
    if type == "message.removed.1":
        db.execute("DELETE FROM message WHERE id = ?", [data["messageID"]])
        db.execute("DELETE FROM part WHERE message_id = ?", [data["messageID"]])
    elif type == "message.updated.1":
        row = [info["id"], session, info["time"]["created"], now, json.dumps(info)]
        db.execute("REPLACE INTO message VALUES (?, ?, ?, ?, ?)", row)
    elif type == "message.part.updated.1":
        db.execute(
            "REPLACE INTO part VALUES (?, ?, ?, 0, ?, ?)",
            [info["id"], info["messageID"], session, now, json.dumps(info)],
        )
    else:
        columns = "id, project_id, slug, version, parent_id, directory, title, revert, time_created, time_updated"
        row = [session, info.get("parentID"), info["directory"], info["title"], json.dumps(info.get("revert"))]
        db.execute(
            f"REPLACE INTO session ({columns}) VALUES (?, '', '', '', ?, ?, ?, ?, ?, ?)",
            [*row, info["time"]["created"], now],
        )


def test_following_the_real_events_equals_reading_their_result(logs, tmp_path):
    moments = json.loads((DATA / "moments.json").read_bytes())
    moments = {(one["id"], one["last_event_seq"]): one["moment"] for one in moments if one["cli"] == "opencode"}
    chance, seen = random.Random(1), {}
    with tailing(logs, tmp_path / "state") as tail:
        for event in replay(logs):
            if event in moments:
                assert tail.contents() == read_whole(logs)
                session = tail.store.sessions.get(session_id("opencode", event[0]))
                rewound = [one.type for one in tail.store.blocks.after(session.id, 0) if one.state == "rewound"]
                seen[moments[event]] = (session.logged_status, session.action, rewound)
            elif chance.random() < 0.25:
                tail.look()
            elif chance.random() < 0.01:
                tail.restart()
        assert tail.contents() == read_whole(logs)
    assert seen == {
        "permission-pending": ("working", "bash git commit -am 'Fix discount'", []),
        "tool-running": ("working", "bash python scripts/reindex.py 60", []),
        "undone": ("idle", None, ["user", "tool_call", "assistant"]),
        "idle": ("idle", None, []),
    }


def test_any_chunking_of_the_json_files_equals_the_whole(tmp_path):
    assert_any_chunking_equals_whole(DATA / "opencode-1.1", tmp_path, seed=1, pieces=10)
