"""The command that resumes a session, run in each shell that is installed."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.logs import ClaudeLog
from tests.support.reading import indexed
from viewer.render.resume import resume_of


def resume_in(logs, folder):
    log = ClaudeLog(logs, cwd=folder)
    log.prompt("Go")
    with indexed(logs) as store:
        return log.id, resume_of(store.sessions.get(log.id))


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for the agent is a shell script")
@pytest.mark.parametrize(("shell", "program"), [("posix", "sh"), ("fish", "fish"), ("powershell", "pwsh")])
def test_it_starts_the_agent_in_its_folder_whatever_the_name(logs, tmp_path, shell, program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    folder, agent = tmp_path / 'Jo\'s \u2019[a]\u2019 $(echo b) `c`; "d" & é', tmp_path / "claude"
    folder.mkdir()
    agent.write_text('#!/bin/sh\npwd -P\necho "$@"\n')
    agent.chmod(0o755)
    session, resume = resume_in(logs, folder)
    env = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}

    def printed():
        command = [program, "-c", resume.commands[shell]]
        return subprocess.run(command, env=env, capture_output=True, text=True, check=False).stdout.splitlines()

    assert printed() == [str(folder.resolve()), f"--resume {session}"]
    folder.rmdir()
    assert printed() == []


def test_the_shell_is_guessed_from_the_folder_and_the_login_shell(logs, monkeypatch):
    monkeypatch.setenv("SHELL", "/usr/bin/fish")
    assert resume_in(logs, "/work/shop")[1].likeliest_shell == "fish"
    session, resume = resume_in(logs, r"\\?\D:\Jo's shop")
    assert resume.likeliest_shell == "powershell"
    assert resume.commands["powershell"].startswith(r"Set-Location -LiteralPath 'D:\Jo''s shop';")
    assert resume.commands["cmd"] == rf"""pushd "D:\Jo's shop" && claude --resume {session}"""
    assert "cmd" not in resume_in(logs, r"D:\%PATH%")[1].commands
