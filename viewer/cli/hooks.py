"""`session-viewer hooks`."""

import os
import shutil
from argparse import Namespace
from pathlib import Path

from viewer.cli.configuration import load_config
from viewer.cli.terminal import say, warn
from viewer.errors import InputError
from viewer.hooks import client
from viewer.hooks.install import Installation, install, uninstall
from viewer.hooks.protocols.base import HookProtocol
from viewer.hooks.protocols.registry import PROTOCOLS
from viewer.hooks.setups import AgentSetup, Setups

SOME_REFUSED = 2


def run(arguments: Namespace) -> int:
    state_dir = Path(os.path.abspath(load_config(arguments).state_folder))
    setups, named = Setups(state_dir), [PROTOCOLS[name] for name in dict.fromkeys(arguments.agent or ())]
    if arguments.action == "status":
        for protocol in named or PROTOCOLS.values():
            say(f"{protocol.label}: {_status(setups.of(protocol, protocol.settings_file()))}")
        say(_viewer_status(state_dir))
        return 0
    if not (protocols := named or [one for one in PROTOCOLS.values() if _is_found(one)]):
        raise InputError("none of Claude Code, Codex and Gemini CLI was found; name one with --agent")
    status = 0
    for protocol in protocols:
        try:
            if arguments.action == "install":
                _install(protocol, Installation(str(state_dir), arguments.fail_closed, arguments.scratchpad), setups)
            else:
                _uninstall(protocol, setups)
        except InputError as error:
            warn(f"{protocol.label}: {error}")
            status = SOME_REFUSED
    if arguments.action == "install" and not status:
        say("Hooks report to a running session-viewer. Rules stop calls only if it was started with --enforce.")
    return status


def _is_found(protocol: HookProtocol) -> bool:
    return protocol.settings_file().parent.is_dir() or bool(shutil.which(protocol.agent))


def _install(protocol: HookProtocol, wanted: Installation, setups: Setups) -> None:
    path = protocol.settings_file()
    changed, backup = install(protocol, wanted)
    (setups.note_change if changed else setups.note_settings)(protocol, is_installed=True)
    if changed:
        say(f"{protocol.label}: put the hook{_options(wanted)} on {len(protocol.events)} events in {path}.")
        if backup:
            say(f"  The file without it is saved as {backup}.")
    else:
        say(f"{protocol.label}: already installed in {path}; nothing changed.")
    if trouble := setups.of(protocol).trouble:
        say(f"  The hooks will not run: {trouble}.")
    elif changed:
        say(f"  {protocol.next_steps}")


def _uninstall(protocol: HookProtocol, setups: Setups) -> None:
    done = f"took the hook out of {protocol.settings_file()}" if uninstall(protocol) else "not installed"
    setups.note_change(protocol, is_installed=False)
    say(f"{protocol.label}: {done}.")


def _status(setup: AgentSetup) -> str:
    protocol = setup.protocol
    if setup.installation is None:
        return setup.trouble or ("not installed." if _is_found(protocol) else "not found.")
    installed = f"installed{_options(setup.installation)} in {protocol.settings_file()}"
    if setup.trouble:
        return f"{installed}, but {setup.trouble}."
    if setup.heard:
        return f"{installed}; last heard from at {setup.heard.astimezone():%Y-%m-%d %H:%M:%S}."
    return f"{installed}, but not heard from yet.\n  {protocol.next_steps}"


def _options(installation: Installation) -> str:
    flags = ["--fail-closed"] * installation.fail_closed + ["--scratchpad"] * installation.scratchpad
    return f" with {' and '.join(flags)}" if flags else ""


def _viewer_status(state_dir: Path) -> str:
    try:
        client.connect(str(state_dir))
    except (client.NoReply, OSError, ValueError, OverflowError):
        return f"No viewer is running with the state folder {state_dir}."
    return f"A viewer with the state folder {state_dir} is running, and gets the hooks."
