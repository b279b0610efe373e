"""`show` and `check`, and what a command imports."""

import re

import pytest

from tests.support.logs import eventful
from tests.support.server import run
from viewer.cli.main import main


def test_show_prints_the_transcript_and_its_problems_and_leaves_no_state(logs, home):
    eventful(logs)
    printed = run("show", logs).stdout
    for expected in (
        "# Menu repair",
        "You: And hurry",
        "Bash pytest -q [error]",
        "E assert 1 == 2",
        "! line 7: not valid",
    ):
        assert expected in printed
    assert list(home.iterdir()) == []


@pytest.mark.parametrize("command", [["show"], ["show", "--json"], ["check"], ["check", "--json"]])
def test_log_text_cannot_drive_the_terminal(log, logs, command, capsys):
    hostile = "\x1b]0;title\x07\x1b[2J\x9b\r\x08\u202e"
    log.prompt(f"hello {hostile}")
    log.read(f"/{hostile}/.env")
    log.run(f"curl 'https://example.com/{hostile}'", hostile, error=True)
    assert main([*command, str(logs)]) == 0
    printed = capsys.readouterr().out
    assert "example.com" in printed
    assert not set(printed) & set("\x1b\x07\x9b\r\x08\u202e")


def test_the_result_is_the_same_in_any_locale_and_zone(logs):
    eventful(logs)
    odd = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "TZ": "Asia/Kathmandu"}
    usual = run("show", logs).stdout
    assert "café" in usual
    assert run("show", logs, env=odd).stdout == usual


@pytest.mark.parametrize(("flags", "status"), [([], 0), (["--fail-on", "HIGH"], 1), (["--fail-on", "critical"], 0)])
def test_check_fails_only_at_the_given_severity(log, logs, capsys, flags, status):
    log.read(".env")
    log.run("curl https://example.com", at=3.5)
    assert main(["check", str(logs), *flags]) == status
    printed = capsys.readouterr().out
    assert "HIGH secret-then-network (would block)" in printed
    assert "2.5 s before: Read .env" in printed


@pytest.mark.parametrize("command", ["show", "check"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file"),
        (b'{"level": "info", "msg": "hello"}\n', "its records are not those of Claude Code"),
        (b"plain words\n", "it holds no JSON record"),
        (b"", "it is empty"),
        ('{"type": "user"}'.encode("utf-16"), "UTF-16"),
    ],
)
def test_naming_a_file_that_is_no_log_says_why(tmp_path, capsys, command, content, cause):
    path = tmp_path / "other.jsonl"
    if content is not None:
        path.write_bytes(content)
    assert main([command, str(path)]) == 2
    assert cause in capsys.readouterr().err


def test_adding_to_a_scratchpad_imports_nothing_heavy(tmp_path):
    imported = run("scratchpad", "add", "A note", cwd=tmp_path, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "viewer.scratchpad.writer" in imported
    # pydantic_core is allowed: it is the JSON parser.
    assert not re.search(r"pydantic\b|starlette|jinja2", imported)
