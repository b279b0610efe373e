"""The command that resumes a session, in each shell's syntax. The user pastes it, so log text must be quoted."""

import os
import re
import shlex
from collections.abc import Callable
from typing import NamedTuple

from viewer.agents.registry import ADAPTERS
from viewer.model.sessions import Session, folder_name

_WINDOWS_PATH = re.compile(r"[A-Za-z]:[\\/]|\\\\")
# PowerShell also ends a string at a typographic single quote.
_POWERSHELL_QUOTE = re.compile("['\u2018-\u201b]")
_LOGIN_SHELLS = {"fish": "fish", "pwsh": "powershell"}


class Shell(NamedTuple):
    label: str
    # Given a folder and a command, the line that runs it there. None if the folder cannot be quoted.
    run_in: Callable[[str, str], str | None]


class Resume(NamedTuple):
    # By shell.
    commands: dict[str, str]
    likeliest_shell: str
    on_windows: bool


def _posix(folder: str, command: str) -> str:
    return f"cd -- {shlex.quote(folder)} && {command}"


def _fish(folder: str, command: str) -> str:
    escaped = re.sub(r"['\\]", r"\\\g<0>", folder)
    return f"cd '{escaped}' && {command}"


def _powershell(folder: str, command: str) -> str:
    """Windows PowerShell 5.1 has no `&&`."""
    escaped = _POWERSHELL_QUOTE.sub(r"\g<0>\g<0>", folder)
    return f"Set-Location -LiteralPath '{escaped}'; if ($?) {{ {command} }}"


def _cmd(folder: str, command: str) -> str | None:
    """Variables are expanded even inside quotes. Unlike `cd`, `pushd` goes to other drives and to network shares."""
    return None if re.search('["%!]', folder) else f'pushd "{folder}" && {command}'


SHELLS = {
    "posix": Shell("bash, zsh or sh", _posix),
    "fish": Shell("fish", _fish),
    "powershell": Shell("PowerShell", _powershell),
    "cmd": Shell("Command Prompt", _cmd),
}


def resume_of(session: Session) -> Resume | None:
    adapter, folder = ADAPTERS[session.agent], session.cwd or ""
    if not adapter.resume or session.owner or not adapter.resumable_id.fullmatch(session.native_id):
        return None
    command, on_windows = adapter.resume.format(session.native_id), bool(_WINDOWS_PATH.match(folder))
    # Shells cannot go to a path in Windows' extended form.
    folder = re.sub(r"^\\\\\?\\(UNC\\)?", lambda prefix: "\\\\" if prefix[1] else "", folder)
    can_go = folder.isprintable() and (on_windows or folder.startswith("/"))
    lines = {name: shell.run_in(folder, command) if can_go else command for name, shell in SHELLS.items()}
    login_shell = _LOGIN_SHELLS.get(folder_name(os.environ.get("SHELL", "")), "posix")
    commands = {name: line for name, line in lines.items() if line}
    return Resume(commands, "powershell" if on_windows else login_shell, on_windows)
