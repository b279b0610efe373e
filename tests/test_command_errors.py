"""Bad arguments and unwritable output give a message and a status other than 1, never a traceback."""

import os
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.support.reading import command_json
from tests.support.server import COMMAND, PATIENCE_S, run
from viewer.store.index import path_for

NOT_UTF8 = os.fsdecode(b"\xff")
SERVE = "serve LOGS --no-open --port 0"
needs_full_device = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="this system has no /dev/full")


def redirected(redirection, *arguments):
    """Output is buffered, as it is for a user."""
    command = ["sh", "-c", f'exec "$@" {redirection}', "sh", *COMMAND, *map(str, arguments)]
    environment = os.environ | {"PYTHONUNBUFFERED": ""}
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, env=environment)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("search go --state-dir ~nobody-x/a", "--state-dir: no home folder is known for ~nobody-x"),
        ("export . -o ~nobody-x/a.md", "no home folder is known"),
        ("scratchpad add x --dir ~nobody-x", "no home folder is known"),
        ("check . --rules LONG", "--rules: the path is too long"),
        ("check . --config LONG", "--config: the path is too long"),
        (f"search go --project {NOT_UTF8}", "--project: the value is not valid UTF-8"),
        (f"export . -o a.md --from {NOT_UTF8}", "--from: the value is not valid UTF-8"),
        ("check . --x\x1b[2J\x1b]0;title\x07", "unrecognized arguments: --x\\x1b]0;title\\x07"),
    ],
)
def test_a_bad_argument_is_named(line, message, logs):
    result = run(*line.replace("LONG", "a" * 5000).split(), cwd=logs)
    assert (result.returncode, "Traceback" in result.stderr, "\x1b" in result.stderr) == (2, False, False)
    assert message in result.stderr
    assert list(logs.iterdir()) == []


def test_a_name_that_starts_with_a_tilde_may_be_a_real_folder(logs):
    (logs / "~old").mkdir()
    assert run("scratchpad", "add", "x", "--dir", "~old/pad", cwd=logs).returncode == 0
    assert (logs / "~old/pad/memory").is_dir()


def test_an_unknown_user_in_one_agents_variable_loses_no_other_agent(log, logs):
    log.prompt("needle")
    (logs / "projects").symlink_to(logs)
    names = ("CODEX_HOME", "GEMINI_CLI_HOME", "OUROBOROS_DATA_DIR", "POLICYSHIELD_TRACE_DIR")
    result = run("search", "needle", env=dict.fromkeys(names, "~nobody-x") | {"CLAUDE_CONFIG_DIR": str(logs)})
    assert "1 result" in result.stdout


@needs_full_device
@pytest.mark.parametrize("line", ["show LOGS", "show LOGS --json", "check LOGS --fail-on low", "--help", SERVE])
def test_output_to_a_full_disk_is_reported(line, log, logs):
    log.say("long " * 10_000)
    log.run("git push --force")
    result = redirected(">/dev/full", *line.replace("LOGS", str(logs)).split())
    assert result.stderr == "session-viewer: cannot write the output: No space left on device\n"
    assert result.returncode == 2


@pytest.mark.parametrize("redirection", [">&-", "<&- >&- 2>&-", pytest.param("2>/dev/full", marks=needs_full_device)])
def test_the_status_of_check_holds_without_a_stream(redirection, log, logs):
    log.prompt("Harmless")
    (logs / "empty.jsonl").touch()
    assert redirected(redirection, "check", logs, "--fail-on", "low").returncode == 0
    assert redirected(redirection, "check", logs / "nope").returncode == 2


def test_an_internal_error_is_not_taken_for_a_hit(logs, tmp_path):
    (tmp_path / "yaml.py").write_text("raise RuntimeError('a broken installation')")
    result = run("check", logs, "--fail-on", "low", cwd=tmp_path)
    assert result.returncode == 70
    assert "a broken installation" in result.stderr


@pytest.mark.parametrize("command", ["check", "search needle"])
def test_a_full_disk_under_the_index_is_one_message(command, log, logs):
    resource = pytest.importorskip("resource")
    # More than SQLite's cache holds, so that a temporary index is written to disk too.
    for _ in range(6):
        log.say(os.urandom(500_000).hex())
    result = run(*command.split(), logs, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1_200_000,) * 2))
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "cannot use the" in result.stderr


def test_search_rebuilds_a_damaged_index(log, logs, tmp_path):
    log.prompt("needle")
    arguments = ("search", "needle", logs, "--state-dir", tmp_path / "state")
    found = command_json(*arguments)
    with closing(sqlite3.connect(path_for(tmp_path / "state", [str(logs)]))) as db, db:
        db.execute("UPDATE files SET entry = 'damaged'")
    assert found["results"]
    assert command_json(*arguments) == found
