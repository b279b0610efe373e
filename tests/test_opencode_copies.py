"""Keeping and sending OpenCode's sessions: their records are copied, and the credentials beside them never are."""

import json
import shutil
from contextlib import closing

import pytest

from tests.support.mirroring import folder_for, mirror_once, read_comparably
from tests.support.opencode import Database
from tests.support.reading import sessions_in
from tests.support.server import until
from viewer.remote.messages import GROUP_ROWS, Append, BadMessage, Rows
from viewer.remote.mirror import Mirror

PLANTED = "plantedvalue"


@pytest.fixture
def database(logs):
    """It lies in a whole data folder, with a planted value wherever OpenCode keeps a credential."""
    with closing(Database(logs)) as made:
        for table in ("account", "credential"):
            made.db.execute(f"INSERT INTO {table} VALUES (?)", [PLANTED])
        made.db.execute("INSERT INTO session_share VALUES ('ses_1', ?)", [PLANTED])
        for name in ("auth.json", "mcp-auth.json", "storage/session_share/ses_1.json", "log/today.log"):
            (logs / name).parent.mkdir(parents=True, exist_ok=True)
            (logs / name).write_text(json.dumps({"type": "user", "sessionId": "one", "message": {"content": PLANTED}}))
        yield made


def shared_session(database, words):
    session = database.session()
    session.set(share_url=f"https://example.com/{PLANTED}")
    session.prompt(words)
    return session


def files_with(folder, value):
    return [path for path in folder.rglob("*") if path.is_file() and value.encode() in path.read_bytes()]


def test_a_served_session_is_followed_and_kept_without_its_database(logs, tmp_path, database, serve):
    older = shared_session(database, "In files")
    database.write_files(logs / "storage")
    older.delete()
    session, _ = shared_session(database, "Keep me"), shared_session(database, "Not kept")
    (child := database.session(parent=session)).prompt("A brief")
    (saved := logs / "tool-output/tool_1").parent.mkdir()
    saved.write_text("The whole output")
    session.begin()
    call = session.call("bash", {"command": "make"})
    server, address = serve(logs).searchable(4), f"/sessions/{session.id}"
    for one in (session, older):
        assert server.http.put(f"/api/sessions/{one.id}/keep").is_success
    server.session(child.id, kept="copy")

    session.result(call, "Cut", metadata={"exit": 3, "outputPath": "/elsewhere/tool_1"})
    session.end("tool-calls")
    server.session(session.id, failure_count=1, kept="copy")
    block = server.get(f"/api{address}/blocks")["blocks"][-1]["id"]
    until(lambda: files_with(tmp_path / "state/kept", "The whole output"))
    saved.unlink()
    assert "The whole output" in server.http.get(f"{address}/blocks/{block}/text").text
    assert "make" in server.http.get(f"{address}/blocks/{block}/raw").text
    for one in (session, older):
        for route in ("{}", "{}/raw", "/api{}/export", "{}/record?file=0&line=1&offset=0&length=0"):
            page = server.http.get(route.format(f"/sessions/{one.id}"))
            assert page.is_success
            assert "/work/shop" in page.text
            assert PLANTED not in page.text

    regretted = session.prompt("Regretted")
    until(lambda: files_with(tmp_path / "state/kept", "Regretted"))
    session.delete_from(regretted)
    session.prompt("Instead")
    (version,) = until(lambda: server.session(session.id)["other_versions"])
    until(lambda: "Regretted" in server.http.get(f"/sessions/{version}").text)
    until(lambda: files_with(tmp_path / "state/kept/logs", "Instead"))
    assert server.http.delete(f"/api{address}/keep").status_code == 409
    assert files_with(tmp_path / "state", PLANTED) == files_with(tmp_path / "state/kept", "Not kept") == []

    blocks = until(lambda: (found := server.get(f"/api{address}/blocks")["blocks"])[-1]["text"] == "Instead" and found)
    database.close()
    shutil.rmtree(logs)
    for one in (session, child, older):
        server.session(one.id, kept="only", missing=False)
    assert server.get(f"/api{address}/blocks")["blocks"] == blocks
    assert server.http.delete(f"/api{address}/keep", params={"last_copy": "delete"}).is_success
    assert files_with(tmp_path / "state/kept", "Keep me") == files_with(tmp_path / "state/kept", "The whole") == []


def test_the_mirror_equals_the_source_and_has_no_credential(logs, tmp_path, database):
    folder = folder_for(tmp_path / "state")

    def mirrored():
        mirror_once(logs, folder, most=1)
        mirror_once(logs, folder)
        assert read_comparably(folder.files) == read_comparably(logs)

    older, migrated = shared_session(database, "In files"), shared_session(database, "Migrated")
    database.write_files(logs / "storage")
    older.delete()
    others = [shared_session(database, f"Number {number}") for number in range(22)]
    for number in range(70):
        last = migrated.prompt(f"Turn {number}")
    migrated.begin()
    call = migrated.call("bash", {"command": "make"})
    mirrored()
    assert len(sessions_in(folder.files)) == 24
    assert mirror_once(logs, folder) == []

    migrated.result(call, "Made")
    # A new sender knows only the checksums of groups, so it sends the last group of this one session.
    assert [min(change.rows) for change in mirror_once(logs, folder) if isinstance(change, Rows)] == [GROUP_ROWS]
    migrated.delete_from(last)
    others[0].delete()
    mirrored()
    assert files_with(tmp_path / "state", PLANTED) == []


def test_the_mirror_takes_no_database_file(tmp_path):
    change = Append(path="/data/opencode.db", generation=1, offset=0, data=b"", checksum=0, modified_ns=1, stamp="1")
    with closing(Mirror(folder_for(tmp_path))) as mirror, pytest.raises(BadMessage, match="not as rows"):
        mirror.apply(change)
