"""Bad arguments and unwritable output give a message and a status other than 1, never a traceback."""

import os
import subprocess

import pytest

from tests.support.server import COMMAND, PATIENCE_S, run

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
