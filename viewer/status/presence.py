"""Which sessions have a live process, from the status files that agents keep beside their logs."""

import os
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from viewer.agents.records import Json, embedded
from viewer.agents.registry import ADAPTERS
from viewer.follow.files import Stamp, stamp_of
from viewer.follow.tail import open_plain
from viewer.model.status import Presence
from viewer.sources.catalog import Source

_FILE_BYTES = 64 * 1024


class PresenceMonitor:
    def __init__(self, roots: list[str]) -> None:
        self.present: dict[str, Presence] = {}
        self._roots = roots
        # Each folder of status files with its agent, or with None if it is outside the roots.
        self._folders: dict[str, str | None] = {}
        self._files: dict[str, tuple[Stamp, Json]] = {}

    def expect(self, sources: Iterable[Source]) -> None:
        for source in sources:
            if (folder := ADAPTERS[source.agent].status_folder(source.files[0])) and folder not in self._folders:
                watched = any(Path(folder).is_relative_to(root) for root in self._roots) and not os.path.islink(folder)
                self._folders[folder] = source.agent if watched else None

    def look(self) -> set[str]:
        """Returns the sessions whose presence changed."""
        found: dict[str, Presence] = {}
        files = {path: (agent, read) for agent, path in self._paths() if (read := self._read(path))}
        self._files = {path: read for path, (_, read) in files.items()}
        for agent, (_, file) in files.values():
            # A resumed session has its dead process's file too.
            if (told := ADAPTERS[agent].presence(file)) and (told[1].alive or told[0] not in found):
                found[told[0]] = told[1]
        before = self.present
        self.present = {session: self._now(session, found.get(session)) for session in before.keys() | found.keys()}
        return {session for session, presence in self.present.items() if presence != before.get(session)}

    def _now(self, session: str, found: Presence | None) -> Presence:
        if found and found.alive:
            return found
        if (known := self.present.get(session)) and not known.alive:
            return known
        return Presence(alive=False, reason="its process is gone" if found else "it exited", since=datetime.now(UTC))

    def _paths(self) -> list[tuple[str, str]]:
        return [
            (agent, str(path))
            for folder, agent in self._folders.items()
            if agent
            for path in Path(folder).glob("*.json")
        ]

    def _read(self, path: str) -> tuple[Stamp, Json] | None:
        """The file is overwritten in place, so one that does not parse stands as it last did."""
        stamp, known = stamp_of(path), self._files.get(path)
        if stamp is None or (known and known[0] == stamp):
            return known if stamp else None
        try:
            with open(path, "rb", opener=open_plain) as file:
                data = embedded(file.read(_FILE_BYTES).decode("utf-8-sig", errors="replace"))
        except OSError:
            return known
        return (stamp, data) if data else known
