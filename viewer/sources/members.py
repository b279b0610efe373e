"""Listing the sessions in containers as if they were files, so that each becomes a source."""

import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import PurePath

from viewer.agents.container import Container, member_path
from viewer.agents.recognition import container_of
from viewer.follow.files import Stamp
from viewer.follow.tail import OutOfFiles, cause_of

# A container that could not be read is tried again after this long, even if it has not changed.
RETRY_S = 10.0


class Members:
    def __init__(self, roots: Collection[str]) -> None:
        self._roots = roots
        self._containers: dict[str, Container] = {}
        self._agents: dict[str, str] = {}
        # The stamps of all members, by path.
        self.stamps: dict[str, Stamp] = {}
        # Why a container cannot be read, by its path. Its members stay as they were.
        self.failures: dict[str, str] = {}
        self._retry_at: dict[str, float] = {}

    @property
    def polled(self) -> list[str]:
        return [file for container in self._containers.values() for file in container.polled]

    def polled_for(self, member: str) -> tuple[str, ...]:
        return self._containers[str(PurePath(member).parent)].polled

    def update(self, files: Mapping[str, Stamp | None]) -> dict[str, Stamp | None]:
        """Take in the changed files of containers. Returns the stamps of the members that may have changed."""
        now = time.monotonic()
        grouped = defaultdict[str, dict[str, Stamp | None]](
            dict, {one: {} for one, at in self._retry_at.items() if at < now}
        )
        for file, stamp in files.items():
            if found := container_of(file):
                agent, kind, path = found
                if path not in self._containers:
                    self._containers[path], self._agents[path] = kind(path), agent
                grouped[path][file] = stamp
        changed = {member: stamp for path in grouped for member, stamp in self._list(path, grouped[path]).items()}
        for member, stamp in changed.items():
            self.stamps.pop(member, None)
            self.stamps |= {member: stamp} if stamp else {}
        return changed

    def _list(self, path: str, files: dict[str, Stamp | None]) -> dict[str, Stamp | None]:
        self.failures.pop(path, None)
        self._retry_at.pop(path, None)
        if self._roots and not any(map(PurePath(path).is_relative_to, self._roots)):
            self.failures[path] = "only a part of it is watched; give all of it as a PATH"
            return {}
        try:
            changes = self._containers[path].changes(files)
            return {member_path(path, self._agents[path], one): stamp for one, stamp in changes.items()}
        except OutOfFiles:
            raise
        except OSError as error:
            self.failures[path], self._retry_at[path] = cause_of(error), time.monotonic() + RETRY_S
            return {}
