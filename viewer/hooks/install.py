"""Adding the hook command to an agent's settings, and taking it out again."""

import os
import re
import shlex
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from viewer.agents.records import Json, mapping, mappings, text
from viewer.errors import InputError
from viewer.hooks import client
from viewer.hooks.files import write_atomically
from viewer.hooks.protocols.base import HookProtocol
from viewer.hooks.settings_file import SettingsFile

FAILED_CLOSED = (
    "Session Viewer could not check this call, and its hook is set to fail closed. "
    "Ask the user to start session-viewer, or to run `session-viewer hooks install` without --fail-closed."
)
_OUR_COMMAND = re.compile(r" -I -S .*[/\\]viewer[/\\]hooks[/\\]client\.py'? ")


class Installation(NamedTuple):
    """All that the text of an installed command depends on."""

    state_dir: str
    fail_closed: bool = False
    scratchpad: bool = False
    python: str = sys.executable
    script: str = os.path.abspath(client.__file__)

    def command(self, protocol: HookProtocol, event: str) -> str:
        """It always exits with 0 and prints no error, because agents take some failures for a denial."""
        words = [self.python, "-I", "-S", self.script, protocol.agent, self.state_dir]
        words += ["--scratchpad"] * self.scratchpad
        denies = self.fail_closed and protocol.events[event] == "before"
        otherwise = shlex.join(["echo", protocol.deny(FAILED_CLOSED)]) if denies else "true"
        return f"{shlex.join(words)} 2>/dev/null || {otherwise}"


def install(protocol: HookProtocol, wanted: Installation) -> tuple[bool, Path | None]:
    """Returns whether the settings changed, and the backup if one was written."""
    file = _open(protocol)
    changed = with_hooks(file.settings, protocol, wanted)
    if changed == file.settings:
        return False, None
    file.check_writable()
    backup, others = _backup_path(file), without_hooks(file.settings)
    # The backup is the file without our hooks. One from before the first install is kept while it is still that.
    is_first = others == file.settings
    if needs_backup := file.data is not None and (is_first or (bool(others) and _original(file, others) is None)):
        try:
            write_atomically(backup, file.data if is_first and file.data is not None else file.encode(others))
        except OSError as error:
            file.refuse(f"its backup cannot be written ({error.strerror})")
    file.replace(file.encode(changed))
    return True, backup if needs_backup else None


def uninstall(protocol: HookProtocol) -> bool:
    """If nothing else has changed since the install, the file is as it was before, byte for byte, or is gone again."""
    file = _open(protocol)
    others = without_hooks(file.settings)
    if others == file.settings:
        return False
    if (original := _original(file, others)) is not None:
        file.replace(original)
        _backup_path(file).unlink(missing_ok=True)
    else:
        file.replace(file.encode(others) if others or file.path.is_symlink() else None)
    return True


def installed(settings: Json, protocol: HookProtocol) -> Installation | None:
    """What our hook before a call was installed with."""
    event = next(name for name, kind in protocol.events.items() if kind == "before")
    for group in mappings(mapping(settings.get("hooks")).get(event)):
        for hook in filter(_is_ours, mappings(group.get("hooks"))):
            with suppress(ValueError):
                python, _, _, script, _, state_dir, *rest = shlex.split(hook["command"])
                return Installation(state_dir, "echo" in rest, "--scratchpad" in rest, python, script)
    return None


def with_hooks(settings: Json, protocol: HookProtocol, wanted: Installation) -> Json:
    """Our hook keeps its place, or comes last, because Codex's trust in each hook depends on its position."""
    events = dict(settings.get("hooks", {}))
    for event, kind in protocol.events.items():
        ours = {"type": "command", "command": wanted.command(protocol, event), "timeout": protocol.timeout(kind)}
        groups, placed = [], False
        for group in events.get(event, []):
            if not placed and _has_ours(group) and len(group["hooks"]) == 1:
                groups.append({"hooks": [ours]})
                placed = True
            else:
                groups += _other_groups([group])
        events[event] = groups if placed else [*groups, {"hooks": [ours]}]
    return settings | {"hooks": events}


def without_hooks(settings: Json) -> Json:
    """A group, an event or `hooks` itself is dropped only if taking out ours left it empty."""
    before, events = mapping(settings.get("hooks")), {}
    for event, groups in before.items():
        if not any(map(_has_ours, mappings(groups))):
            events[event] = groups
        elif others := _other_groups(groups):
            events[event] = others
    if events == before:
        return settings
    return {key: events if key == "hooks" else value for key, value in settings.items() if events or key != "hooks"}


def _other_groups(groups: list[Json]) -> list[Json]:
    kept = []
    for group in groups:
        if not _has_ours(group):
            kept.append(group)
        elif hooks := [hook for hook in group["hooks"] if not _is_ours(hook)]:
            kept.append(group | {"hooks": hooks})
    return kept


def _has_ours(group: object) -> bool:
    return any(map(_is_ours, mappings(mapping(group).get("hooks"))))


def _is_ours(hook: object) -> bool:
    return bool(_OUR_COMMAND.search(text(mapping(hook).get("command"))))


def _open(protocol: HookProtocol) -> SettingsFile:
    file = SettingsFile(protocol.settings_file())
    if not isinstance(events := file.settings.get("hooks", {}), dict):
        file.refuse("its `hooks` is not an object")
    for event in protocol.events:
        if not isinstance(events.get(event, []), list):
            file.refuse(f"its `hooks.{event}` is not a list")
    return file


def _backup_path(file: SettingsFile) -> Path:
    return file.path.with_name(f"{file.path.name}.session-viewer-backup")


def _original(file: SettingsFile, others: Json) -> bytes | None:
    """The backup's content, if it has just these settings."""
    with suppress(InputError):
        backup = SettingsFile(_backup_path(file))
        if _without_empty_events(backup.settings) == _without_empty_events(others):
            return backup.data
    return None


def _without_empty_events(settings: Json) -> Json:
    return settings | {"hooks": {event: one for event, one in mapping(settings.get("hooks")).items() if one != []}}
