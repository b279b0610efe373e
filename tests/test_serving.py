"""The server from outside: following folders, routes, guards, and stopping."""

import os
import re
import shutil
import signal
import socket
import sqlite3
import stat
from contextlib import closing

import pytest
from starlette.testclient import TestClient

from tests.support.logs import PIXEL, ClaudeLog, eventful
from tests.support.server import PATIENCE_S, run, until
from viewer.cli.arguments import parse
from viewer.cli.configuration import load_config
from viewer.cli.serve import settings_from
from viewer.config import Settings
from viewer.web.app import create_app
from viewer.web.routes.table import ROUTES


@pytest.mark.parametrize("flags", [[], ["--poll"]])
def test_the_default_folder_is_followed_from_before_it_exists(serve, tmp_path, monkeypatch, flags):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "config"))
    server, root = serve(*flags), tmp_path / "config" / "projects"
    page = until(lambda: "No sessions found" in (text := server.http.get("/").text) and text)
    assert str(root) in page
    assert "session-viewer demo" in page
    for _ in range(2):
        log = ClaudeLog(root / "new" / "folder")
        log.prompt("one")
        server.session(log.id, block_count=1)
        with log.path.open("ab", buffering=0) as kept_open:
            kept_open.write(b'{"type": "user", "message": {"content": "two"}}\n')
            server.session(log.id, block_count=2)
        shutil.rmtree(root)
        server.session(log.id, missing=True)
    assert "deleted or moved" in server.http.get("/").text


def test_only_the_given_paths_are_read(serve, home, logs, log):
    ClaudeLog(home / ".claude" / "projects" / "p").prompt("private")
    log.prompt("given")
    server = serve(log.path)
    until(lambda: server.get("/api/health")["indexing"] == {"total": 1, "done": 1, "searchable": 1})
    assert [session["title"] for session in server.get("/api/sessions")["sessions"]] == ["given"]


def test_old_logs_are_read_newest_first(serve, logs):
    for day in range(150):
        log = ClaudeLog(logs)
        for _ in range(10):
            log.prompt(str(day))
        os.utime(log.path, (day * 86400, day * 86400))
    server = serve(logs)
    days = until(lambda: sorted(int(one["title"]) for one in server.get("/api/sessions")["sessions"]))
    assert days == list(range(150 - len(days), 150))


def test_lists_and_blocks_come_in_pages(serve, logs):
    made = [ClaudeLog(logs) for _ in range(5)]
    for number, log in enumerate(made):
        for text in "abc":
            log.prompt(text, at=number // 2)
    server = serve(logs)
    until(lambda: server.get("/api/health")["indexing"]["done"] == 5)
    listed, cursor = [], ""
    while cursor is not None:
        page = server.get("/api/sessions", limit=2, cursor=cursor)
        listed, cursor = listed + [session["id"] for session in page["sessions"]], page["next"]
    assert listed[0] == made[4].id
    assert sorted(listed) == sorted(log.id for log in made)
    newest = server.get(f"/api/sessions/{log.id}/blocks", limit=2)["blocks"]
    earlier = server.get(f"/api/sessions/{log.id}/blocks", before=newest[0]["id"])["blocks"]
    assert [block["text"] for block in earlier + newest] == ["a", "b", "c"]
    for paging, left in [({"limit": 1}, 2), ({"limit": 1, "before": newest[-1]["id"]}, 1), ({}, 0)]:
        assert server.get(f"/api/sessions/{log.id}/blocks", **paging)["earlier"] == left


def test_every_route_answers_and_bad_requests_say_why(serve, logs):
    log = eventful(logs)
    data, server = log.path.read_bytes(), serve(logs)
    session = server.session(log.id, title="Menu repair")
    assert {"id", "native_id", "agent", "path", "cwd", "parent", "status", "tokens", "problems"} <= session.keys()
    for block in server.get(f"/api/sessions/{log.id}/blocks")["blocks"]:
        for part in ("body", "body?whole", "text", "raw"):
            assert server.http.get(f"/sessions/{log.id}/blocks/{block['id']}/{part}").status_code == 200
    for path in ("", "/raw", "/raw?kind=", "/blocks?before=3", "?block=nope"):
        assert server.http.get(f"/sessions/{log.id}{path}").status_code == 200
    assert "new-kind" in server.http.get(f"/sessions/{log.id}/raw?kind=new-kind").text
    for path, status, cause in [
        ("/api/sessions/nope", 404, "no such session"),
        ("/api/sessions/nope/events", 404, "no such session"),
        ("/api/sessions?limit=0", 400, "limit"),
        ("/api/sessions?cursor=x", 400, "cursor"),
        (f"/api/sessions/{log.id}/blocks?before=x", 404, "no such block"),
    ]:
        response = server.http.get(path)
        assert response.status_code == status
        assert cause in response.json()["error"]
    assert log.path.read_bytes() == data


def test_only_pictures_are_served_as_images(serve, logs, log):
    kinds = ("image/png", "image/svg+xml", "text/html")
    block = log.prompt([{"type": "image", "source": {"media_type": kind, "data": PIXEL}} for kind in kinds])
    server = serve(logs)
    server.session(log.id, block_count=1)
    answers = [server.http.get(f"/sessions/{log.id}/blocks/b-{block}/images/{number}") for number in range(4)]
    assert [answer.status_code for answer in answers] == [200, 415, 415, 404]
    assert answers[0].content.startswith(b"\x89PNG")


@pytest.mark.parametrize("name", ["saved.txt", "link.txt", ".."])
def test_saved_output_comes_only_from_the_sessions_own_folder(serve, logs, log, tmp_path, name):
    folder = logs / log.id / "tool-results"
    folder.mkdir(parents=True)
    (folder / "saved.txt").write_text("the whole output")
    (tmp_path / name.replace("..", "x")).write_text("OUTSIDE")
    (folder / "link.txt").symlink_to(tmp_path / "link.txt")
    call = log.run("report", f"<persisted-output>\nToo large. Full output saved to: {tmp_path}/{name}\n\nPreview")
    server = serve(logs)
    server.session(log.id, block_count=1)
    shown = server.http.get(f"/sessions/{log.id}/blocks/b-{call}/body?whole").text
    assert "OUTSIDE" not in shown
    assert ("the whole output</pre>" in shown) == (name == "saved.txt")


def test_the_server_is_private(serve, logs, log, tmp_path):
    log.prompt("one")
    server = serve(logs)
    server.session(log.id)
    assert server.landing.startswith("http://127.0.0.1:")
    for host, status in [("localhost:1", 200), ("[::1]", 200), ("evil.example", 400), ("127.0.0.1.evil.example", 400)]:
        assert server.http.get("/api/sessions", headers={"Host": host}).status_code == status
    for path in ("/", "/nope", f"/sessions/{log.id}"):
        response = server.http.get(path)
        assert response.headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")
        assert not re.search(r'(src|href)="(https?:)?//', response.text)
    assert server.http.post("/", headers={"Origin": "http://evil.example"}).status_code == 403
    state = list((tmp_path / "state").rglob("*"))
    assert any(path.suffix == ".sqlite" for path in state)
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in state)


def test_a_token_covers_every_route(serve, logs):
    server = serve(logs, "--token", "s3cret")
    routes = [(method, route.path) for route in ROUTES for method in route.methods]
    for method, path in [*routes, ("GET", "/static/x/js/theme.js"), ("GET", "/?token=wrong")]:
        path = re.sub(r"\{.*?\}", "1", path)
        assert server.http.request(method, path).status_code == 401
        if method not in ("GET", "HEAD"):
            for origin in ("http://evil.example", "null", "http://127.0.0.1:1"):
                headers = {"Authorization": "Bearer s3cret", "Origin": origin}
                assert server.http.request(method, path, headers=headers).status_code == 403
    assert server.http.get("/api/health", headers={"Authorization": "Bearer s3cret"}).status_code == 200
    assert server.http.get(server.landing).headers["location"] == "/"
    assert server.http.get("/").status_code == 200


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stalled_client_delays_nobody_and_does_not_hold_up_the_exit(serve, logs, log, stop):
    log.prompt("start")
    server = serve(logs)
    server.session(log.id)
    with socket.socket() as stalled, server.events(log.id, server.cursor(log.id)) as messages:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stalled.connect(("127.0.0.1", server.port))
        stalled.sendall(f"GET /api/sessions/{log.id}/events HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        for number in range(30):
            log.say(f"{number} " + "x" * 400_000)
            assert next(messages).data["text"].startswith(f"{number} ")
        server.process.send_signal(stop)
        assert server.process.wait(PATIENCE_S) == 0
        assert list(messages) == []
    assert server.errors.read_text() == ""


def test_an_index_damaged_in_the_middle_is_rebuilt_while_serving(serve, logs, log, tmp_path):
    for number in range(300):
        log.say(f"reply {number} " * 50)
    server = serve(logs)
    server.session(log.id, block_count=300)
    server.process.terminate()
    server.process.wait()
    server.kill()
    (index,) = (tmp_path / "state/indexes").rglob("*[0-9a-f].sqlite")
    with closing(sqlite3.connect(index)) as db:
        query = "SELECT rootpage - 1, page_size FROM sqlite_schema, pragma_page_size WHERE name = 'bodies'"
        page, size = db.execute(query).fetchone()
    with index.open("r+b") as file:
        file.seek(page * size)
        file.write(b"\xff" * size)
    server.start()
    until(lambda: len((server.get(f"/api/sessions/{log.id}/blocks", limit=300) or {"blocks": []})["blocks"]) == 300)
    assert "damaged" in server.errors.read_text()


def test_each_failure_to_start_is_one_clear_message(serve, logs, tmp_path, rule_file):
    server, state = serve(logs), ["--state-dir", tmp_path / "other"]
    os.mkfifo(tmp_path / "pipe")
    for arguments, cause in [
        ([tmp_path / "nope", *state], "nope: no such file or folder"),
        ([tmp_path / "pipe", *state], "neither a regular file nor a folder"),
        ([logs, "--port", server.port, *state], f"port {server.port} is already in use"),
        ([logs, "--port", 0, "--rules", rule_file("rules: [{id: a, then: blok}]"), *state], "line 1: unknown verdict"),
        ([logs, "--port", 0, "--state-dir", tmp_path / "state"], "another viewer is already serving"),
        ([logs, "--port", 0, "--state-dir", tmp_path / "errors.txt"], "cannot keep an index"),
    ]:
        result = run(*arguments, "--no-open")
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
        assert cause in result.stderr


def test_beyond_loopback_a_token_is_made(tmp_path):
    def token(*flags):
        return settings_from(load_config(parse(list(flags))), [], tmp_path).token

    assert (token(), token("--host", "::1"), token("--host", "0.0.0.0", "--token", "mine")) == (None, None, "mine")
    made = [token("--host", host) for host in ("0.0.0.0", "::", "", "192.0.2.1", "box.example")]
    assert (len(set(made)), min(map(len, made))) == (5, 32)


@pytest.mark.parametrize("flag", ["--help", "--version"])
def test_help_and_version_import_nothing_heavy(flag):
    imported = run(flag, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "viewer.cli.main" in imported
    assert not re.search("msgspec|pydantic|starlette|jinja2|sqlite3", imported)


def test_any_asgi_server_can_run_the_app(logs, log, tmp_path):
    log.prompt("one")
    app = create_app(Settings(roots=[str(logs)], state_dir=tmp_path / "state"))
    # The second start would find the index in use, had the first not released it.
    for _ in range(2):
        with TestClient(app, base_url="http://localhost") as client:
            until(lambda: client.get(f"/api/sessions/{log.id}").is_success)
