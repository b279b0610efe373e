"""Whether each agent's hooks are installed, and when they were last heard from.

The state folder has two small files for each agent. `AGENT.settings` names the settings file that `hooks install`
changed, so that a viewer opens no other. The modification time of `AGENT.heard` is that of the agent's last event.
"""

import os
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from viewer.errors import InputError
from viewer.follow.files import printable, stamp_of
from viewer.hooks.files import write_atomically
from viewer.hooks.install import Installation, installed
from viewer.hooks.protocols.base import HookProtocol
from viewer.hooks.protocols.registry import PROTOCOLS
from viewer.hooks.settings_file import SettingsFile


class AgentSetup(NamedTuple):
    protocol: HookProtocol
    installation: Installation | None = None
    heard: datetime | None = None
    # Why installed hooks cannot work, or why that is not known.
    trouble: str | None = None


class Setups:
    def __init__(self, state_dir: Path) -> None:
        self._state_dir, self._folder = state_dir, state_dir / "hooks"

    def note_change(self, protocol: HookProtocol, *, is_installed: bool) -> None:
        """Events from before the change say nothing about the hooks as they are now."""
        (self._folder / f"{protocol.agent}.heard").unlink(missing_ok=True)
        self.note_settings(protocol, is_installed=is_installed)

    def note_settings(self, protocol: HookProtocol, *, is_installed: bool) -> None:
        note = self._folder / f"{protocol.agent}.settings"
        if not is_installed:
            note.unlink(missing_ok=True)
            return
        for folder in (self._state_dir, self._folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(note, os.fsencode(protocol.settings_file().absolute()))

    def note_event(self, protocol: HookProtocol) -> None:
        with suppress(OSError):
            (self._folder / f"{protocol.agent}.heard").touch(mode=0o600)

    def any_installed(self) -> bool:
        return any((self._folder / f"{agent}.settings").exists() for agent in PROTOCOLS)

    def all(self) -> list[AgentSetup]:
        return [self.of(protocol) for protocol in PROTOCOLS.values()]

    def of(self, protocol: HookProtocol, path: Path | None = None) -> AgentSetup:
        """`path` is the settings file to look in, by default the one that was noted."""
        stamp = stamp_of(str(self._folder / f"{protocol.agent}.heard"))
        setup = AgentSetup(protocol, heard=datetime.fromtimestamp(stamp.modified_ns // 10**9, UTC) if stamp else None)
        try:
            file = SettingsFile(path or Path(os.fsdecode((self._folder / f"{protocol.agent}.settings").read_bytes())))
        except (OSError, ValueError):
            return setup
        except InputError as error:
            return setup._replace(trouble=printable(str(error)))
        if (found := installed(file.settings, protocol)) is None:
            return setup
        return setup._replace(installation=found, trouble=protocol.switched_off(file.settings) or self._fault(found))

    def _fault(self, found: Installation) -> str | None:
        if missing := next((path for path in (found.python, found.script) if not os.path.exists(path)), None):
            return f"they run {printable(missing)}, which is gone; run `session-viewer hooks install` again"
        if os.path.realpath(found.state_dir) != os.path.realpath(self._state_dir):
            return f"they report to the viewer of another state folder, {printable(found.state_dir)}"
        return None
