"""Exports, from the command line and the server."""

import pytest

import viewer.export
from tests.support.logs import PIXEL, ClaudeLog
from tests.support.tracing import lines_run
from viewer.cli.main import main

KEY = "ghp_" + "A1b2" * 9


@pytest.fixture
def export(tmp_path, capsys):
    def exported(path, ending, *flags):
        out = tmp_path / f"out.{ending}"
        assert main(["export", str(path), "-o", str(out), *flags]) == 0, capsys.readouterr().err
        return out.read_text(encoding="utf-8")

    return exported


@pytest.fixture
def story(log):
    image = {"type": "image", "source": {"media_type": "image/png", "data": PIXEL}}
    ids = {"prompt": log.prompt([{"type": "text", "text": "Opening words"}, image])}
    ids["secret"] = log.run("cat .env", f"TOKEN={KEY}")
    ids["long"] = log.run("make", "a " * 5000 + "the-middle " + "z " * 5000)
    ids["task"] = log.call("Agent", {"prompt": "Help"})
    log.child("a1", toolUseId=ids["task"]).say("From the helper")
    log.raw(b"not json\n")
    ids["curl"] = log.run("curl https://a.example")
    ids["end"] = log.say(f"Closing words, with `{KEY}`")
    return {name: f"b-{block}" for name, block in ids.items()}


@pytest.mark.parametrize("ending", ["html", "MD"])
def test_a_session_is_whole_and_masked_and_leaves_no_state(log, story, export, ending, home):
    text = export(log.path, ending)
    for wanted in (
        "Opening words",
        "the-middle",
        "From the helper",
        "secret-then-network",
        "could not be read",
        "••••••",
    ):
        assert wanted in text
    assert (KEY[:12] in text, "not in this export" in text, list(home.iterdir())) == (False, False, [])
    assert (f"data:image/png;base64,{PIXEL}" if ending == "html" else "1 image") in text
    assert export(log.path, ending, "--reveal-secrets").count(KEY) == 2
    assert KEY not in export(log.path, ending)


@pytest.mark.parametrize("ending", ["html", "md"])
def test_a_range_and_a_hit_say_what_they_leave_out(log, story, export, ending):
    def holds(*flags):
        text = export(log.path, ending, *flags)
        parts = ("TOKEN=", "the-middle", "From the helper", "curl https", "Closing words")
        return [part for part in parts if part in text], text.count("not in this export")

    assert holds("--from", story["secret"], "--to", story["long"]) == (["TOKEN=", "the-middle"], 2)
    assert holds("--from", story["task"]) == (["From the helper", "curl https", "Closing words"], 1)
    assert holds("--hit", story["curl"]) == (["TOKEN=", "curl https"], 2)


def test_the_server_exports_the_same(serve, logs, log, story, export):
    server = serve(logs).searchable(2)
    for ending in ("html", "md"):
        answer = server.http.get(f"/api/sessions/{log.id}/export", params={"format": ending})
        assert answer.headers["content-disposition"] == f'attachment; filename="session-{log.id}.{ending}"'
        assert answer.text == export(logs, ending)
    for query in ("format=pdf", "from=b-none", f"hit={story['end']}", "secrets=maybe"):
        assert server.http.get(f"/api/sessions/{log.id}/export?{query}").status_code == 400
    log.path.unlink()
    server.session(log.id, missing=True)
    assert "Part of this is missing" in server.http.get(f"/api/sessions/{log.id}/export").text


def test_a_refusal_names_its_cause_and_spares_the_earlier_file(logs, log, story, export, tmp_path, capsys):
    ClaudeLog(logs).prompt("Another session")
    assert "Opening words" in (earlier := export(logs, "md", "--session", log.id[:8]))
    for out, flags, cause in (
        ("out.md", [], "choose one with --session"),
        ("out.md", ["--session", "nobody"], "no session nobody"),
        ("out.md", ["--session", log.id, "--to", "b-none"], "no block b-none"),
        ("out.pdf", [], "HTML (.html) or Markdown (.md)"),
        ("none/out.md", ["--session", log.id], "cannot be written"),
    ):
        assert main(["export", str(logs), "-o", str(tmp_path / out), *flags]) == 2
        assert cause in capsys.readouterr().err
    assert (tmp_path / "out.md").read_text(encoding="utf-8") == earlier


@pytest.mark.parametrize("ending", ["html", "md"])
def test_an_argument_is_masked_for_its_name(log, export, ending):
    log.call("mcp__db__connect", {"password": "Hunter2Hunter2", "api_key": "value123456789", "host": "db.example"})
    text = export(log.path, ending)
    assert ("Hunter2" in text, "value1234" in text, "db.example" in text) == (False, False, True)


@pytest.mark.parametrize("ending", ["html", "md"])
def test_the_work_grows_in_step_with_hits_and_sub_agents(logs, export, rule_file, ending):
    rules = rule_file("rules:\n- {id: every-call, then: block, severity: high}\n")

    def work(calls):
        log = ClaudeLog(logs / str(calls))
        for number in range(calls):
            log.child(f"a{number}", toolUseId=log.call("Agent", {"prompt": "Help"})).say(f"Helper {number}.")
        with lines_run(viewer.export) as lines:
            text = export(log.path, ending, "--rules", str(rules))
        assert text.count("every-call") == calls * (2 if ending == "html" else 1)
        assert all(f"Helper {number}." in text for number in range(calls))
        return len(lines)

    assert work(40) <= 4 * work(10)
