"""Which files are kept with a source: its logs, and side files such as saved tool output. All paths are originals'."""

import os
from pathlib import Path

from viewer.agents.container import is_member
from viewer.agents.registry import ADAPTERS
from viewer.follow.files import printable, scan
from viewer.keep.records import MemberCopies
from viewer.model.sessions import Session
from viewer.sources.batch import Checkpoint
from viewer.sources.catalog import Source
from viewer.sources.kept_folder import KeptFolder
from viewer.store.store import Store


class SourceFiles:
    def __init__(self, source: Source, roots: list[str], kept_folder: KeptFolder) -> None:
        self._source, self._roots, self._kept_folder = source, roots, kept_folder
        self.logs = list(dict.fromkeys(map(kept_folder.original_of, (*source.files, *source.copies))))

    @property
    def metadata(self) -> list[str]:
        """The side file that the source's claim names, if any. Other sessions may share it."""
        side = self._source.claim.side
        return [side] if side and self._is_watched(side) else []

    @property
    def side_folders(self) -> list[str]:
        adapter, native_id = ADAPTERS[self._source.agent], self._source.claim.native_id
        folders = {adapter.side_folder(Path(log), native_id) for log in self.logs}
        return [str(folder) for folder in folders if folder and self._is_watched(str(folder))]

    def is_document(self, path: str) -> bool:
        """Whether the file is a log that is rewritten at each change. The claim tells only of the file being read."""
        if path in self._source.files:
            return self._source.claim.whole
        return path in self.logs and ".jsonl" not in os.path.basename(path).lower()

    def with_own_copies(self) -> list[str]:
        """The files whose copies belong to this source alone, including files that are gone."""
        native_id = self._source.claim.native_id
        metadata = [path for path in self.metadata if any(native_id in name for name in Path(path).parts[-2:])]
        copies = [copy for folder in self.side_folders for copy in files_in(self._kept_folder.copy_of(folder))]
        outputs = [self.output(log, name) for log in self.members for name in self.copies_of(log).output_names()]
        return [*metadata, *map(self._kept_folder.original_of, copies), *filter(None, outputs), *self.logs]

    @property
    def members(self) -> list[str]:
        """The logs that are no files, but sessions in a container."""
        return list(filter(is_member, self.logs))

    def copies_of(self, member: str) -> MemberCopies:
        return MemberCopies(ADAPTERS[self._source.agent], member, self._kept_folder)

    def output(self, log: str, name: str) -> str | None:
        """The path of a saved output that a log names, if that may be read."""
        path = ADAPTERS[self._source.agent].output_path(Path(log), self._source.claim.native_id, name)
        return str(path) if path and self._is_watched(str(path)) else None

    def locations_of(self, path: str) -> list[str]:
        """Where a file's content may be now. A session that was moved has copies under each of its earlier paths."""
        if path in self.logs:
            return self.logs
        folders = self.side_folders
        names = [Path(path).relative_to(folder) for folder in folders if Path(path).is_relative_to(folder)]
        return [path, *(os.path.join(folder, name) for name in names for folder in folders)]

    def _is_watched(self, path: str) -> bool:
        return any(map(Path(path).is_relative_to, self._roots))


def files_in(path: str) -> list[str]:
    """The regular files at or under a path. There are none if it leads through a link, as a log may name it."""
    return list(scan([path]).files) if os.path.realpath(path) == path else []


def unwatched_side_folder(store: Store, session: Session, roots: list[str]) -> str | None:
    """A kept session's folder of side files, if that is outside the roots and so is not copied."""
    checkpoint = Checkpoint.of(store, session.source) if session.kept == "copy" else None
    if not (checkpoint and checkpoint.cursors):
        return None
    folder = ADAPTERS[session.agent].side_folder(Path(checkpoint.cursors[0].path), checkpoint.claim.native_id)
    outside = folder and not any(map(folder.is_relative_to, roots)) and os.path.isdir(folder)
    return printable(str(folder)) if outside else None
