"""Which files are opened, and whose they are taken to be."""

import json
import os
import re
import shutil

import pytest

from tests.support.codex import CodexLog
from tests.support.copilot import CopilotLog
from tests.support.logs import ClaudeLog
from tests.support.pi import PiLog
from tests.support.qwen import QwenLog
from tests.support.reading import SHARED, needs_shared, session_in, sessions_in
from tests.support.server import until
from tests.support.tracing import files_opened
from viewer.agents.records import Record, records_of
from viewer.agents.registry import ADAPTERS
from viewer.follow.tail import open_tail
from viewer.model.sessions import NO_BLOCKS
from viewer.sources.roots import usual_roots

# By agent: its folder, a folder of logs in it, and files that are no business of ours.
FOLDERS = {
    "claude": (".claude", "projects", [".credentials.json", "history.jsonl", "debug/latest.txt", "ide/4242.lock"]),
    "codex": (".codex", "sessions", ["auth.json", "history.jsonl", "log/codex-tui.log", "state.sqlite"]),
    "gemini": (".gemini", "tmp", ["oauth_creds.json", ".env", "tmp/shop/logs.json", "tmp/shop/shell_history"]),
    "copilot": (".copilot", "session-state", ["config.json", "mcp-secrets/a.jsonl", "logs/process-1.log"]),
    "pi": ("agent", "sessions", ["auth.json", "models.json", "mcp-auth.json", "pi-debug.log"]),
    "qwen": (".qwen", "projects", ["oauth_creds.json", ".env", "sessions/4242.json", "debug/latest.txt"]),
    "ouroboros": ("data", "memory", ["settings.json", "settings.json.bak", "state/state.json", "logs/server.log"]),
}


@pytest.mark.parametrize("copied", [False, True])
@pytest.mark.parametrize("agent", FOLDERS)
def test_only_logs_are_opened_in_an_agents_whole_folder(logs, tmp_path, agent, copied):
    name, log_folder, others = FOLDERS[agent]
    folder, planted = logs / ("backup" if copied else name), ClaudeLog(tmp_path / "bait")
    (folder / log_folder).mkdir(parents=True)
    planted.prompt("planted value")
    for other in others:
        (folder / other).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(planted.path, folder / other)
    with files_opened() as opened:
        assert sessions_in(folder) == {}
    assert [path for path in opened if str(logs) in path] == []


def test_outside_agents_folders_a_file_needs_a_logs_name_or_to_be_given(logs, capsys):
    read = ["a.jsonl", "b.JSONL.1", "c.ndjson", "d.log", "e.txt", "f.json", "g.json.bak"]
    reported = [".claude.json", ".tool/apps.json", "api-key.json", "run.bak", "transcript"]
    (logs / ".tool").mkdir()
    for name in [*read, *reported, "id_ed25519", "auth.json", "secrets.txt", "credentials.json", "notes.md"]:
        ClaudeLog(logs, name=name).prompt(name)
    with files_opened() as opened:
        assert sorted(one["title"] for one in sessions_in(logs).values()) == read
    assert {path for path in opened if str(logs) in path} == {str(logs / name) for name in read}
    assert re.findall(rf"{logs}/(\S+) was not read", capsys.readouterr().err) == reported
    assert [session_in(logs / name)["title"] for name in reported] == reported


def test_a_renamed_log_is_read_among_its_agents_logs_and_elsewhere(logs):
    claude, codex = ClaudeLog(logs / ".claude/projects/shop"), CodexLog(logs / ".codex")
    for log, name in ((claude, "saved.jsonl.bak"), (codex, "saved.jsonl")):
        log.prompt("Hello")
        log.path.rename(log.path.with_name(name))
    for number, folder in enumerate([logs, logs / ".gemini/tmp", logs / ".gemini/tmp/shop/chats"]):
        document = {"sessionId": f"s{number}", "projectHash": "0", "messages": [{"type": "user", "content": "Hello"}]}
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "old.json").write_text(json.dumps(document, indent=2))
    assert sorted(one["agent"] for one in sessions_in(logs).values()) == ["claude", "codex", *["gemini"] * 3]


def test_a_log_that_is_not_opened_is_reported_and_can_be_given(logs, capsys):
    (logs / ".codex/sessions").mkdir(parents=True)
    log = ClaudeLog(logs / ".codex", name="saved.jsonl")
    log.prompt("Hello")
    assert sessions_in(logs) == {}
    assert "saved.jsonl was not read: it is in an agent's own folder" in capsys.readouterr().err
    assert session_in(log.path)["title"] == "Hello"


def test_a_log_that_gives_no_block_says_so(log, logs, capsys):
    log.raw({"type": "file-history-snapshot"})
    (logs / "trace.jsonl").write_text(json.dumps({"timestamp": "?", "session_id": "s", "tool": "x", "verdict": ""}))
    assert session_in(logs)["notes"] == [NO_BLOCKS]
    assert "trace.jsonl was not read: none of its records belongs to a session" in capsys.readouterr().err
    log.prompt("Hello")
    assert session_in(logs)["notes"] == []


def test_each_agent_is_found_in_its_usual_folder_and_no_other_claims_its_log(home):
    made = {"copilot": CopilotLog(home / ".copilot"), "pi": PiLog(home / ".pi/agent"), "qwen": QwenLog(home / ".qwen")}
    made["claude"] = ClaudeLog(home / ".claude/projects/shop")
    roots = list(filter(os.path.exists, usual_roots()))
    # An empty file has only its path to tell whose it is.
    made["qwen"].path.touch()
    assert sessions_in(*roots)[made["qwen"].id]["agent"] == "qwen"
    for log in made.values():
        log.prompt("Hello")
    assert {one["agent"]: one["id"] for one in sessions_in(*roots).values()} == {
        name: log.id for name, log in made.items()
    }
    for agent, log in made.items():
        records = [json.loads(line) for line in log.path.read_text().splitlines()]
        for other in made.values():
            claims = {one.name for one in ADAPTERS.values() for record in records if one.recognise(other.path, record)}
            assert claims == {agent}


def test_the_oldest_qwen_log_is_not_taken_for_geminis(logs, capsys):
    document = {"sessionId": "one", "projectHash": "0", "messages": [{"id": "1", "type": "qwen", "content": "Hello"}]}
    (logs / "session-one.json").write_text(json.dumps(document, indent=2))
    assert sessions_in(logs) == {}
    assert "session-one.json was not read: its records are not those of" in capsys.readouterr().err


@needs_shared
def test_no_real_record_is_claimed_by_another_agent():
    folders = [folder for name in ("recorded", "more-agents") for folder in (SHARED / name).iterdir()]
    files = {path: folder.name for folder in folders for path in folder.rglob("*.jsonl")}
    assert len(files) > 40
    for path, agent in files.items():
        with open_tail(str(path)) as tail:
            records = [item.data for item in records_of(tail) if isinstance(item, Record)]
        for name in (path, path.with_name("00000000-0000-4000-8000-000000000001.jsonl")):
            claimed = {one.name for one in ADAPTERS.values() for record in records if one.recognise(name, record)}
            assert claimed <= {agent}, path


def test_keep_copies_logs_and_their_side_files_and_no_planted_value(serve, logs, tmp_path):
    copilot, pi, qwen = CopilotLog(logs / ".copilot"), PiLog(logs / "agent"), QwenLog(logs / ".qwen")
    (copilot.path.parent / "workspace.yaml").write_text("name: A title")
    child = qwen.child("helper", "call")
    planted = [logs / FOLDERS[agent][0] / name for agent in ("copilot", "pi", "qwen") for name in FOLDERS[agent][2]]
    for path in [*planted, copilot.path.parent / "session.db", copilot.path.parent / "files/notes.txt"]:
        ClaudeLog(path.parent, name=path.name).prompt("planted value")
    for log in (copilot, pi, qwen, child):
        log.prompt("Hello")
    regretted = copilot.prompt("Regretted")
    server, kept = serve(logs, "--keep-all"), tmp_path / "state/kept"
    for log in (copilot, pi, qwen, child):
        until(lambda log=log: server.session(log.id)["kept"] == "copy")
    copilot.rewind(regretted)
    until(lambda: any(b"Went back" in path.read_bytes() for path in kept.rglob("events.jsonl")))
    assert any(b"Regretted" in path.read_bytes() for path in kept.rglob("events.jsonl"))
    side_files = {"workspace.yaml", "agent-helper.meta.json", "lock"}
    copies = {path.name for path in kept.rglob("*") if path.is_file()} - {"partial"}
    assert copies == side_files | {log.path.name for log in (copilot, pi, qwen, child)}
    assert server.get("/api/search", q="planted")["results"] == []
