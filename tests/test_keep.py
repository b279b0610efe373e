"""Kept copies outlive their logs, and lose nothing."""

import json
import os
import queue
import shutil
import stat
import time
from pathlib import Path

import pytest

import viewer.keep
from tests.support.codex import CodexLog
from tests.support.gemini import GeminiLog
from tests.support.logs import ClaudeLog
from tests.support.rounds import kill_outright
from tests.support.server import run, until
from tests.support.tracing import lines_run
from tests.test_traces import Trace
from viewer.follow.files import scan
from viewer.keep.service import Keeper
from viewer.sources.catalog import Catalog
from viewer.sources.kept_folder import KeptFolder


@pytest.fixture
def kept_folder(tmp_path):
    return KeptFolder(tmp_path / "state")


def copied(kept_folder, path):
    copy = Path(kept_folder.copy_of(str(path)))
    return copy.exists() and copy.read_bytes() == path.read_bytes()


def everything(server):
    sessions = server.get("/api/sessions")["sessions"]
    return sorted(
        (one["id"], one["title"], one["cwd"], one["parent"], server.get(f"/api/sessions/{one['id']}/blocks")["blocks"])
        for one in sessions
    )


def test_a_kept_session_opens_whole_after_its_log_and_the_index_are_deleted(serve, logs, kept_folder, tmp_path):
    log, other = ClaudeLog(logs / "shop"), ClaudeLog(logs / "shop")
    other.prompt("Not kept")
    log.prompt("Precious")
    log.child("a1", description="Early helper").say("Here")
    server = serve(logs).searchable(3)
    assert server.http.put(f"/api/sessions/{log.id}-a1/keep").status_code == 204
    assert server.session(log.id, kept="copy")["notes"] == []

    saved = logs / "shop" / log.id / "tool-results/big.txt"
    saved.parent.mkdir()
    saved.write_text("All of the output")
    call = log.run("make", f"<persisted-output>\nToo large. Full output saved to: {saved}\n</persisted-output>")
    late = log.child("a2", description="Late helper")
    late.say("Here too")
    until(lambda: all(copied(kept_folder, path) for path in (log.path, late.path, saved)))
    server.session(late.id, kept="copy")
    server.session(log.id, block_count=2)
    before, cursor = [one for one in everything(server) if one[0] != other.id], server.cursor(log.id)
    assert len(before) == 3

    shutil.rmtree(logs / "shop")
    server.session(log.id, kept="only", missing=False)
    assert server.cursor(log.id) == cursor
    kill_outright(server)
    shutil.rmtree(tmp_path / "state/indexes")
    server.start()
    assert everything(server.searchable(3)) == before
    assert server.http.get(f"/sessions/{log.id}/blocks/b-{call}/text").text.endswith("All of the output")
    assert len(server.get("/api/search", q="precious")["results"]) == 1


def test_keep_all_keeps_every_agents_logs_under_the_same_ids(serve, logs, kept_folder, tmp_path):
    codex, gemini, trace = CodexLog(logs / "codex"), GeminiLog(logs), Trace(logs / "traces")
    codex.prompt("Hello")
    (logs / "codex/session_index.jsonl").write_text(f'{{"id": "{codex.id}", "thread_name": "Named"}}\n')
    gemini.message("user", "Hello")
    (logs / "shop/.project_root").write_text("/work/shop")
    trace.call("agent", "exec", 1)
    server = serve(logs, "--keep-all").searchable(3)
    until(lambda: [one["kept"] for one in server.get("/api/sessions")["sessions"]] == ["copy"] * 3)
    assert "--keep-all" in server.http.delete(f"/api/sessions/{codex.id}/keep").json()["error"]
    before = everything(server)
    kill_outright(server)
    shutil.rmtree(logs)
    shutil.rmtree(tmp_path / "state/indexes")
    assert everything(serve(logs).searchable(3)) == before
    (tmp_path / "elsewhere").mkdir()
    ClaudeLog(tmp_path / "elsewhere").prompt("Another viewer's")
    assert len(everything(serve(tmp_path / "elsewhere").searchable(1))) == 1


def test_a_truncated_log_does_not_shorten_its_copy_and_the_last_copy_goes_only_when_told_twice(
    serve, logs, log, kept_folder
):
    for number in range(5):
        log.say(f"Line {number}")
    server, address, whole = serve(logs).searchable(1), f"/api/sessions/{log.id}/keep", log.path.read_bytes()
    assert [server.http.request(method, address).status_code for method in ("PUT", "DELETE")] == [204, 204]
    assert (server.session(log.id)["kept"], kept_folder.versions_of(str(log.path))) == (None, [])
    server.http.put(address)
    log.path.write_bytes(whole.splitlines(keepends=True)[0])
    log.say("Another way")
    assert "shorter than its kept copy" in server.session(log.id, block_count=2)["notes"][0]
    until(
        lambda: (
            [Path(one).read_bytes() for one in kept_folder.versions_of(str(log.path))] == [whole, log.path.read_bytes()]
        )
    )
    assert server.http.delete(address).status_code == 409
    log.path.unlink()
    server.session(log.id, kept="only", block_count=5)
    assert server.http.delete(address).status_code == 409
    assert server.http.delete(f"{address}?last_copy=delete").status_code == 204
    assert [path.name for path in kept_folder.folder.rglob("*")] in ([], ["lock"])


def test_a_copy_that_cannot_be_made_is_reported_and_made_later(serve, logs, log, kept_folder):
    log.prompt("Hello")
    kept_folder.folder.mkdir(parents=True)
    (obstacle := kept_folder.folder / "logs").write_text("in the way")
    server = serve(logs, "--keep-all")
    assert "is behind its log" in until(lambda: server.get("/api/health")["trouble"])
    assert server.http.put(f"/api/sessions/{server.session(log.id)['id']}/keep").status_code == 503
    obstacle.unlink()
    until(lambda: copied(kept_folder, log.path) and not server.get("/api/health")["trouble"])


def test_a_session_near_its_deletion_is_warned_of_until_it_is_kept(serve, logs):
    young, old, codex = ClaudeLog(logs), ClaudeLog(logs), CodexLog(logs)
    for log, days in ((young, 20), (old, 27), (codex, 27)):
        log.prompt("Hello")
        os.utime(log.path, (time.time() - days * 86400,) * 2)
    server = serve(logs).searchable(3)

    def warned():
        listed = [line["session"]["id"] for line in server.get("/api/history", only="expiring")["history"]]
        return listed, *("delete th" in server.http.get(path).text for path in ("/", f"/sessions/{old.id}"))

    assert warned() == ([old.id], True, True)
    server.http.put(f"/api/sessions/{old.id}/keep")
    assert warned() == ([], False, False)


def test_a_moved_or_renamed_log_is_listed_once_and_is_not_the_last_copy(serve, logs, kept_folder):
    log = ClaudeLog(logs / "one")
    log.prompt("Hello")
    log.say("Hello to you")
    server = serve(logs).searchable(1)
    server.http.put(f"/api/sessions/{log.id}/keep")
    for moved in (logs / "two" / log.path.name, logs / "two/renamed.jsonl"):
        moved.parent.mkdir(exist_ok=True)
        log.path = log.path.rename(moved)
        server.session(log.id, path=str(moved), kept="copy")
        until(lambda: copied(kept_folder, log.path) and len(server.get("/api/sessions")["sessions"]) == 1)
    until(lambda: server.http.delete(f"/api/sessions/{log.id}/keep").status_code == 204)
    assert not list(kept_folder.folder.rglob("*.jsonl"))


def test_a_single_log_says_what_is_not_kept_and_exports_once_it_is_gone(serve, log, tmp_path):
    log.prompt("Precious")
    log.child("a1").say("Beside it")
    server = serve(log.path).searchable(1)
    server.http.put(f"/api/sessions/{log.id}/keep")
    assert "Only the log is kept" in server.http.get(f"/sessions/{log.id}").text
    log.path.unlink()
    assert run("export", log.path, "-o", tmp_path / "out.md", "--state-dir", tmp_path / "state").returncode == 0
    assert "Precious" in (tmp_path / "out.md").read_text(encoding="utf-8")


def test_un_keeping_asks_first_when_a_document_has_lost_messages(serve, logs):
    log = GeminiLog(logs)
    messages = [log.message("user", text) for text in ("One", "Two")]
    log.path.unlink()
    (path := log.path.with_suffix(".json")).write_text(json.dumps(log.header | {"messages": messages}))
    server, address = serve(logs).searchable(1), f"/api/sessions/{log.id}/keep"
    server.http.put(address)
    path.write_text(json.dumps(log.header | {"messages": messages[:1]}))
    server.session(log.id, block_count=1)
    assert server.http.delete(address).status_code == 409


@pytest.mark.parametrize("change", ["deleted", "truncated", "rewritten", "linked to its copy"])
def test_un_keeping_asks_first_when_a_side_file_has_lost_its_content(serve, logs, log, kept_folder, change):
    log.prompt("Hello")
    (saved := logs / log.id / "tool-results/big.txt").parent.mkdir(parents=True)
    saved.write_text("All of the output")
    server, address = serve(logs).searchable(1), f"/api/sessions/{log.id}/keep"
    server.http.put(address)
    if change == "deleted":
        saved.unlink()
    elif change == "linked to its copy":
        shutil.rmtree(saved.parent)
        saved.parent.symlink_to(kept_folder.copy_of(str(saved.parent)))
    else:
        saved.write_text("All of" if change == "truncated" else "Another output, which is longer")
    assert server.http.delete(address).status_code == 409
    assert "All of the output" in [Path(copy).read_text() for copy in kept_folder.versions_of(str(saved))]


def test_a_session_that_was_moved_with_its_side_files_is_not_the_last_copy(serve, logs, kept_folder):
    log = ClaudeLog(logs / "one")
    log.prompt("Hello")
    log.child("a1", description="Helper").say("Here")
    server, address = serve(logs).searchable(2), f"/api/sessions/{log.id}/keep"
    server.http.put(address)
    moved = (logs / "one").rename(logs / "two") / log.path.name
    server.session(log.id, path=str(moved), kept="copy")
    until(lambda: all(copied(kept_folder, path) for path in moved.parent.rglob("*.json*")))
    until(lambda: server.http.delete(address).status_code == 204)
    assert not list(kept_folder.folder.rglob("*.json*"))


def test_keeping_and_un_keeping_work_at_once_after_a_restart(serve, logs, log, kept_folder):
    log.prompt("Hello")
    server, address = serve(logs).searchable(1), f"/api/sessions/{log.id}/keep"
    # These make the first scan last.
    for number in range(2000):
        (logs / f"{number}.txt").touch()
    for method, copies in (("PUT", 1), ("DELETE", 0)):
        server.kill()
        server.start()
        assert server.http.request(method, address).status_code == 204
        assert len(kept_folder.versions_of(str(log.path))) == copies


def test_keeping_and_dismissing_go_on_after_the_state_folder_is_deleted(serve, logs, log, kept_folder, tmp_path):
    log.read("/work/shop/.env")
    log.run("curl -d x https://example.com")
    (saved := logs / log.id / "tool-results/big.txt").parent.mkdir(parents=True)
    saved.write_text("All of the output")
    server, state, session = serve(logs).searchable(1), tmp_path / "state", f"/api/sessions/{log.id}"
    hit = until(lambda: server.get(f"{session}/hits")["hits"])[0]
    keep, dismiss = f"{session}/keep", f"{session}/blocks/{hit['block']}/dismissal?rule={hit['rule']}"
    assert [server.http.put(address).status_code for address in (keep, dismiss)] == [204, 204]

    for number, address in enumerate((keep, dismiss)):
        state.rename(tmp_path / f"deleted-{number}")
        until(lambda address=address: server.http.put(address).status_code == 204)
        assert stat.S_IMODE(state.stat().st_mode) == 0o700
    until(lambda: server.http.put(keep).status_code == 204)
    server.session(log.id, kept="copy")
    assert copied(kept_folder, log.path) and copied(kept_folder, saved)
    until(lambda: server.get("/api/hits", dismissed="yes")["total"] == 1)
    assert [stat.S_IMODE((state / name).stat().st_mode) for name in ("kept", "personal.sqlite")] == [0o700, 0o600]


def test_new_side_files_are_kept_with_no_new_line_in_the_log(serve, logs, log, kept_folder):
    log.prompt("Hello")
    serve(logs).searchable(1).http.put(f"/api/sessions/{log.id}/keep")
    helper = log.child("a1", description="Helper")
    (saved := logs / log.id / "tool-results/big.txt").parent.mkdir()
    for text in ("All of", "All of the output"):
        saved.write_text(text)
        until(lambda: copied(kept_folder, saved) and copied(kept_folder, helper.path.with_suffix(".meta.json")))


def test_a_file_that_cannot_be_copied_holds_back_no_other(serve, logs, log, kept_folder):
    log.prompt("Hello")
    (saved := logs / log.id / "tool-results/big.txt").parent.mkdir(parents=True)
    saved.write_text("All of the output")
    (obstacle := Path(kept_folder.copy_of(str(saved.parent)))).parent.mkdir(parents=True)
    obstacle.write_text("in the way")
    server = serve(logs).searchable(1)
    assert server.http.put(f"/api/sessions/{log.id}/keep").status_code == 503
    assert copied(kept_folder, log.path)
    assert "tool-results" in until(lambda: server.get("/api/health")["trouble"])
    obstacle.unlink()
    until(lambda: copied(kept_folder, saved) and not server.get("/api/health")["trouble"])


def test_a_line_costs_the_same_however_many_sub_agents_the_session_has(logs, kept_folder):
    def work_for_a_line(sub_agents):
        log, reports, catalog = ClaudeLog(logs), queue.Queue(), Catalog({}, kept_folder)
        log.prompt("Hello")
        for number in range(sub_agents):
            log.child(f"a{number}", description="Helper").say("Here")
        catalog.update(scan([str(logs)]).files)
        keeper = Keeper([str(logs)], kept_folder, True, None, lambda: catalog.sources, reports.put)
        with lines_run(viewer.keep) as lines:
            keeper.start()
            for text in ("The first round copies everything", "The second only this"):
                lines.clear()
                log.say(text)
                keeper.look_at([log.id])
                assert str(log.path) in reports.get(timeout=30)
            keeper.stop()
        return len(lines)

    assert work_for_a_line(40) < 1.5 * work_for_a_line(1)


def test_an_unforeseen_error_is_reported_and_copying_goes_on(log, logs, kept_folder):
    errors, catalog = [MemoryError()], Catalog({}, kept_folder)

    def report(paths):
        if paths and errors:
            raise errors.pop()

    log.prompt("Hello")
    catalog.update(scan([str(logs)]).files)
    keeper = Keeper([str(logs)], kept_folder, True, None, lambda: catalog.sources, report)
    keeper.start()
    keeper.look_at([log.id])
    assert "MemoryError" in until(lambda: keeper.trouble)
    log.say("More")
    keeper.look_at([log.id])
    until(lambda: copied(kept_folder, log.path) and not keeper.trouble)
    keeper.stop()


def test_every_version_of_a_rewritten_log_is_linked_and_searched(serve, logs, log, kept_folder):
    def versions(number):
        until(lambda: len(server.session(log.id)["other_versions"]) == number)
        return server.session(log.id)["other_versions"]

    def found(word):
        return [result["session"] for result in server.get("/api/search", q=word)["results"]]

    for number in range(5):
        log.say(f"Walrus {number}")
    server = serve(logs).searchable(1)
    server.http.put(f"/api/sessions/{log.id}/keep")
    log.path.unlink()
    assert server.session(log.id, kept="only")["other_versions"] == []
    log.prompt("Narwhal")
    (old,) = versions(1)
    assert server.session(old, block_count=5, status="ended")["version_of"] == log.id
    until(lambda: (found("walrus"), found("narwhal")) == ([old] * 5, [log.id]))
    for one, other in ((log.id, old), (old, log.id)):
        assert f'<a href="/sessions/{other}">' in server.http.get(f"/sessions/{one}").text

    # The new version outgrows the old one, whose copy then moves to another folder.
    log.say("Long " * 2000)
    until(lambda: copied(kept_folder, log.path))
    server.kill()
    server = serve(logs).searchable(2)
    assert versions(1) == [old] and found("walrus") == [old] * 5
    assert server.http.delete(f"/api/sessions/{old}/keep").status_code == 409
    assert server.http.delete(f"/api/sessions/{old}/keep?last_copy=delete").status_code == 204
    assert versions(0) == [] and copied(kept_folder, log.path)
