"""The `storage` folder of OpenCode 1.1 and earlier, which has a JSON file for each session, message and part."""

import errno
import os
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import TypeVar

from viewer.agents.container import Container, Records, Version
from viewer.agents.opencode import records
from viewer.agents.records import embedded, integer, mapping, text
from viewer.follow.files import Stamp, files_in, printable
from viewer.follow.tail import open_plain
from viewer.limits import LINE_BYTES

T = TypeVar("T")

NAME = "storage"
# The folder that a file is in is named after what it belongs to: a project, a session or a message.
_FILE = re.compile(rf"[\\/]{NAME}([\\/](session|message|part)[\\/]([^\\/]+)[\\/]((?:ses|msg|prt)_\w+)\.json)\Z")


class StorageFolder(Container):
    def __init__(self, path: str) -> None:
        super().__init__(path)
        # The stamps of the files that belong directly to a session or message, by its id and then by their own.
        self._children: dict[str, dict[str, Stamp]] = defaultdict(dict)
        self._sessions: dict[str, dict[str, Stamp]] = defaultdict(dict)
        self._session_of: dict[str, str] = {}

    @staticmethod
    def holding(file: str) -> str | None:
        return file[: found.start(1)] if file.endswith(".json") and (found := _FILE.search(file)) else None

    @staticmethod
    def is_at(path: str) -> bool:
        return os.path.basename(path) == NAME

    def changes(self, files: Mapping[str, Stamp | None]) -> dict[str, Stamp | None]:
        touched = set()
        for file, stamp in files.items():
            if found := _FILE.search(file):
                _, kind, owner, name = found.groups()
                stamps, key = (self._sessions[name], owner) if kind == "session" else (self._children[owner], name)
                stamps.pop(key, None)
                stamps |= {key: stamp} if stamp else {}
                self._session_of |= {name: owner} if kind == "message" else {}
                touched.add(name if kind == "session" else owner)
        return {session: self._stamp(session) for session in {self._session_of.get(one, one) for one in touched}}

    def read(self, session: str, run: Callable[[Records], T]) -> T:
        return run(_SessionFiles(self.path, session))

    def _stamp(self, session: str) -> Stamp | None:
        if not (own := self._sessions.get(session)):
            return None
        messages = self._children[session]
        parts = (stamp for message in messages for stamp in self._children[message].values())
        stamps = sorted([*own.values(), *messages.values(), *parts])
        _, sizes, modified, changed = zip(*stamps, strict=True)
        return Stamp(records.checksum(stamps), sum(sizes), max(modified), max(changed))


class _SessionFiles:
    """Every name comes from a listing of a folder, and none from a file's content."""

    def __init__(self, folder: str, session: str) -> None:
        self._folder, self._session = folder, session

    def versions(self) -> list[Version]:
        messages: list[tuple[str, int, object]] = []
        for key, stamp in self._listed("message", self._session).items():
            parts = self._listed("part", key)
            messages.append((key, len(parts), [stamp, parts]))
        return records.versions_of(messages, self.fetch)

    def fetch(self, key: str) -> bytes:
        if key == records.SESSION_KEY:
            return self._description
        parts = [(part, self._bytes("part", key, part)) for part in self._listed("part", key)]
        return records.message_record(key, self._bytes("message", self._session, key), parts)

    @cached_property
    def _description(self) -> bytes:
        """Only these fields are taken, as the file can also hold the address and secret of a share."""
        projects = sorted(os.listdir(os.path.join(self._folder, "session")))
        project = next((one for one in projects if self._has("session", one, self._session)), None)
        if project is None:
            raise FileNotFoundError(errno.ENOENT, "the session's file is gone")
        found = embedded(self._bytes("session", project, self._session).decode("utf-8-sig", errors="replace"))
        return records.session_record(
            {"id": printable(self._session)}
            | {name: text(found.get(name)) for name in ("parentID", "directory", "title")}
            | {"created": integer(mapping(found.get("time")).get("created"))}
            | {"revert": records.revert_of(mapping(found.get("revert"))), "unreadable": not found}
        )

    def _listed(self, kind: str, owner: str) -> dict[str, Stamp]:
        folder = os.path.join(self._folder, kind, owner)
        files = files_in([folder], ".json") if _is_direct(folder) else {}
        return {found[4]: files[file] for file in sorted(files) if (found := _FILE.search(file))}

    def _has(self, kind: str, owner: str, name: str) -> bool:
        path = os.path.join(self._folder, kind, owner, f"{name}.json")
        return os.path.isfile(path) and _is_direct(path)

    def _bytes(self, kind: str, owner: str, name: str) -> bytes:
        path = os.path.join(self._folder, kind, owner, f"{name}.json")
        with suppress(FileNotFoundError), open(path, "rb", opener=open_plain) as file:
            return file.read(min(os.fstat(file.fileno()).st_size, LINE_BYTES) + 1)
        return b""


def _is_direct(path: str) -> bool:
    """A link could lead out of the watched folders."""
    return os.path.realpath(path) == path
