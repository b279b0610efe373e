"""The real hook command against a real viewer."""

import os
import signal
import socket
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.hooks import HookedAgent, verdict
from tests.support.logs import ClaudeLog
from tests.support.server import PATIENCE_S, run, until
from tests.test_hook_service import AGENTS, CURL, RULES
from viewer.hooks import client


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


def waiting(server, count=1, kind="approvals"):
    return until(lambda: len(listed := server.get("/api/approvals")[kind]) == count and [listed])[0]


def decide(server, approval, decision, headers=None, **fields):
    headers = server.secret if headers is None else headers
    return server.http.post(f"/api/approvals/{approval['id']}", json={"decision": decision} | fields, headers=headers)


def test_prompts_are_answered_only_with_the_key_and_only_once(serve, logs, state):
    log = ClaudeLog(logs, start=datetime.now(UTC) - timedelta(seconds=30))
    log.prompt("Clean up")
    server, agent = serve(logs), HookedAgent("claude", state, log.id)
    server.session(log.id)
    assert agent.before("rm -r old", "toolu_1").reply() is None
    server.session(log.id, status="working", status_certain=True)
    prompt = agent.prompt("rm -r old")
    (approval,) = waiting(server)
    assert (approval["session"], approval["tool"], approval["target"]) == (log.id, "Bash", "rm -r old")
    server.session(log.id, status="waiting", status_certain=True)
    assert [cause["detail"] for cause in server.get("/api/attention")["causes"]] == ["rm -r old"]

    key = server.secret["Authorization"].split()[1]
    assert decide(server, approval, "allow", {}).status_code == 401
    assert decide(server, approval, "allow", {"Cookie": f"key={key}"}).status_code == 401
    for secret in (state / "hooks/address").read_text().split():
        assert decide(server, approval, "allow", {"Authorization": f"Bearer {secret}"}).status_code == 403
    assert server.http.post("/rules/save", data={"draft": "id: x\nthen: warn"}).status_code == 401
    assert (
        decide(server, approval, "maybe").status_code
        == decide(server, approval, "deny", message=[1]).status_code
        == 400
    )
    assert decide(server, approval, "allow").status_code == 204
    assert decide(server, approval, "deny").status_code == 409
    assert verdict(prompt.reply())[0] == "allow"
    assert not any(key.encode() in path.read_bytes() for path in state.rglob("*") if path.is_file())
    assert key not in server.http.get("/").text

    # The terminal answers first, which Claude Code shows only in its log.
    agent.before("make", "toolu_2").reply()
    prompt, (approval,) = agent.prompt("make"), waiting(server)
    log.record("call-started", toolUseId="toolu_2")
    assert prompt.reply() is None
    assert "in the terminal" in decide(server, approval, "allow").json()["error"]
    agent.send("turn_end").reply()
    server.session(log.id, status="idle", status_certain=True)

    # With no viewer the terminal's prompt stands. The key and the decision outlive the viewer.
    prompt, _, first_secret = agent.prompt("ls"), waiting(server), server.secret
    server.kill()
    assert prompt.reply() is None
    log.result(log.call("Bash", {"command": "rm -r old"}, call="toolu_1"))
    server.start()
    server.session(log.id, call_count=1)
    assert server.secret != first_secret
    assert server.http.put("/api/pairing", headers=first_secret).status_code == 204
    assert server.get(f"/sessions/{log.id}/decisions") == {"labels": {"b-toolu_1": "allowed from the browser"}}
    assert [one["outcome"] for one in server.get(f"/api/sessions/{log.id}/decisions")["decisions"]] == ["allowed"]


def test_enforcing_on_every_agent(serve, logs, state, rule_file):
    # These were logged while no viewer ran.
    log = ClaudeLog(logs, start=datetime.now(UTC) - timedelta(seconds=5))
    log.run("cat .env")
    call = log.run(CURL)
    server = serve(logs, "--enforce", "--rules", rule_file(RULES), "--token", "s3cret")
    secret = {"Authorization": "Bearer s3cret"}
    opened = server.http.get("/?token=s3cret", headers={"Accept": "text/html"})
    assert opened.headers["location"] == "/#key=s3cret"
    assert "s3cret" not in opened.headers["set-cookie"]
    server.session(log.id, call_count=2)
    claude = HookedAgent("claude", state, log.id)
    assert verdict(claude.before(CURL).reply())[0] == "deny"
    dismissal = f"/api/sessions/{log.id}/blocks/b-{call}/dismissal?rule=leak"
    assert [server.http.put(dismissal, headers=headers).status_code for headers in ({}, secret)] == [401, 204]
    retry = f"/api/approvals/{waiting(server, kind='denied')[0]['id']}/retry"
    assert [server.http.post(retry, headers=headers).status_code for headers in ({}, secret)] == [401, 204]
    claude.run(CURL)
    claude.run("ls", "toolu_seen")
    log.result(
        log.call("Bash", {"command": "ls"}, call="toolu_seen", at=(datetime.now(UTC) - log.start).total_seconds())
    )
    unseen = log.run("pwd")
    server.session(log.id, call_count=4)
    until(lambda: server.get(f"/sessions/{log.id}/decisions")["labels"] == {f"b-{unseen}": "not checked"})

    held = []
    for name in ("codex", "gemini"):
        agent = HookedAgent(name, state)
        for decision, expected in (("allow", "nothing"), ("deny", "deny")):
            asked = agent.before("deploy")
            assert decide(server, waiting(server, len(held) + 1)[-1], decision, secret).status_code == 204
            assert verdict(asked.reply())[0] == expected
        held.append(agent.before("deploy"))
        waiting(server, len(held))
    assert server.get("/api/attention")["count"] == 2
    server.kill()
    assert [verdict(one.reply())[0] for one in held] == ["deny", "deny"]


def test_every_agent_goes_on_without_the_viewer_unless_it_fails_closed(serve, logs, state):
    def replies():
        plain = [HookedAgent(name, state).before("ls") for name in AGENTS]
        strict = [HookedAgent(name, state, fail_closed=True).before("ls") for name in AGENTS]
        other_event = HookedAgent("gemini", state, fail_closed=True).send("turn_end")
        return [verdict(one.reply())[0] for one in [*plain, other_event, *strict]]

    unreachable = ["nothing"] * 4 + ["deny"] * 3
    assert replies() == unreachable
    assert HookedAgent("claude", state, script="/gone/viewer/hooks/client.py").before("ls").reply() is None
    server = serve(logs)
    assert replies() == ["nothing"] * 7

    for payload, cause in ((b"{", "not a JSON object"), (b" " * (33 << 20), "limit of 32 MB")):
        command = [sys.executable, "-I", "-S", client.__file__, "claude", state]
        refused = subprocess.run(command, input=payload, capture_output=True, timeout=PATIENCE_S)
        assert (refused.returncode, refused.stdout, cause in refused.stderr.decode()) == (1, b"", True)
        assert cause in server.http.get("/").text

    os.kill(server.process.pid, signal.SIGSTOP)
    assert replies() == unreachable
    server.kill()
    assert replies() == unreachable

    # Another program has taken the port. It gets no payload, and its answer is not passed on.
    with socket.create_server(("127.0.0.1", 0)) as other:
        address = state / "hooks/address"
        address.write_text(f"{other.getsockname()[1]} {address.read_text().partition(' ')[2]}")
        prompt = HookedAgent("claude", state).prompt("private")
        with other.accept()[0] as connection:
            connection.sendall(connection.recv(100) + b'reply {"decision": "allow", "reason": ""}\n')
            assert prompt.reply() is None
            assert connection.recv(100) == b""


def test_the_first_viewer_gets_the_hooks_until_it_stops(serve, logs, state, tmp_path):
    (tmp_path / "more").mkdir()
    first, second = serve(logs), serve(tmp_path / "more")
    assert run("hooks", "install", "--agent", "codex", "--state-dir", state).returncode == 0
    assert "Another viewer" in second.http.get("/").text
    assert "installed, but not heard from yet" in first.http.get("/").text
    HookedAgent("codex", state).prompt("ls").reply()
    assert (len(waiting(first, kind="in_terminal")), waiting(second, 0, "in_terminal")) == (1, [])
    status = run("hooks", "status", "--state-dir", state).stdout
    assert ("last heard from" in status, "is running" in status) == (True, True)
    first.kill()
    until(lambda: second.get("/api/hooks")["trouble"] is None)
    HookedAgent("gemini", state).prompt("ls").reply()
    waiting(second, kind="in_terminal")
