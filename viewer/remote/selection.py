"""Which of a machine's files are sent: exactly those that a viewer on that machine would open."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from viewer.agents.registry import ADAPTERS
from viewer.follow.files import Stamp, files_in
from viewer.indexer.polling import RECENT_EVERY_S, Interval
from viewer.limits import SCRATCHPAD_FILE_BYTES
from viewer.model.sessions import Session
from viewer.remote.project_filter import ProjectFilter
from viewer.scratchpad.memory import BLOCKS, JOURNAL, MARKDOWN, Memory
from viewer.scratchpad.view import memory_of
from viewer.sources.batch import Task, read
from viewer.sources.catalog import Catalog, Source

# A log names its working directory in one of its first records. These are the sizes of the attempts to find it.
_OPENING_BYTES = (1, 16 * 1024, 256 * 1024)
# The scratchpads of the latest sessions are looked at every second, and the others rarely.
_RECENT_SCRATCHPADS, _ALL_SCRATCHPADS_EVERY_S = 20, 30.0


class Selection:
    """Logs, the side files and saved output that their adapters name, and their sessions' scratchpads."""

    def __init__(self, catalog: Catalog, projects: ProjectFilter | None = None) -> None:
        self._catalog, self.projects = catalog, projects
        # With `projects`: the files of the sources that are in them, and those sources' ids.
        self._admitted_files: set[str] = set()
        self._admitted_ids: set[str] = set()
        self._side_files: set[str] = set()
        self._output_folders: set[str] = set()
        # By a source's key: its scratchpad's folder, once that is known.
        self._folders: dict[str, Path] = {}
        # By a scratchpad's folder: the time of its latest session.
        self._scratchpads: dict[Path, float] = {}
        self._scratchpad_files: dict[str, Stamp] = {}
        # Scratchpad files that are not sent, each with the reason.
        self.refused: dict[str, str] = {}
        self._recent_due, self._all_due = Interval(RECENT_EVERY_S), Interval(_ALL_SCRATCHPADS_EVERY_S)

    def stamp_of(self, path: str) -> Stamp | None:
        """None unless the file is to be sent. Apart from scratchpads, that takes a scan of the roots to find it."""
        if (entry := self._catalog.entries.get(path)) and (
            (entry.finding.claim and (self.projects is None or path in self._admitted_files))
            or path in self._side_files
            or os.path.dirname(path) in self._output_folders
        ):
            return entry.stamp
        return self._scratchpad_files.get(path)

    def includes(self, session: str) -> bool:
        return self.projects is None or session in self._admitted_ids

    def paths(self) -> list[str]:
        return [*filter(self.stamp_of, self._catalog.entries), *self._scratchpad_files]

    def add(self, source: Source) -> Iterator[str]:
        """Take in a new or changed source. Yields the files that may now be selected because of it."""
        if self.projects and not self._admitted_files.issuperset(source.files):
            if not _is_in(source, self.projects):
                return
            self._admitted_files.update(source.files)
            self._admitted_ids.add(source.claim.id)
            yield from source.files
        side = None if self.projects and source.claim.side_is_shared else source.claim.side
        if side and side not in self._side_files:
            self._side_files.add(side)
            yield side
        output = ADAPTERS[source.agent].output_path(Path(source.files[0]), source.claim.native_id, "name")
        # A folder that is not named after the session holds other projects' output too.
        is_shared = self.projects and output and source.claim.native_id not in str(output.parent)
        if output and not is_shared and (folder := str(output.parent)) not in self._output_folders:
            self._output_folders.add(folder)
            yield from files_in([folder], "")
        if scratchpad := self._folders.get(source.key):
            self._scratchpads[scratchpad] = max(self._scratchpads[scratchpad], source.modified_ns)
        else:
            yield from self.add_scratchpads(source, _first_sessions(source))

    def add_scratchpads(self, source: Source, sessions: Iterable[Session]) -> Iterator[str]:
        for memory in filter(None, map(memory_of, sessions if self.includes(source.claim.id) else ())):
            folder = self._folders[source.key] = memory.path.parent
            if folder not in self._scratchpads:
                yield from self._look_at(folder)
            self._scratchpads[folder] = max(self._scratchpads.get(folder, 0), source.modified_ns)

    def poll_scratchpads(self) -> list[str]:
        """The scratchpad files that have changed."""
        if not self._recent_due.has_passed():
            return []
        folders = sorted(self._scratchpads, key=self._scratchpads.__getitem__, reverse=True)
        due = folders if self._all_due.has_passed() else folders[:_RECENT_SCRATCHPADS]
        return [path for folder in due for path in self._look_at(folder)]

    def _look_at(self, folder: Path) -> Iterator[str]:
        memory = Memory(folder)
        stamps = memory.stamps()
        is_linked = any(stamps) and (memory.path.is_symlink() or folder.is_symlink())
        for name, stamp in zip((BLOCKS, MARKDOWN, JOURNAL), stamps, strict=True):
            path, before = str(memory.path / name), self._scratchpad_files.pop(str(memory.path / name), None)
            self.refused.pop(path, None)
            if stamp and is_linked:
                self.refused[path] = "it lies behind a symbolic link"
            elif stamp and name != JOURNAL and stamp.size > SCRATCHPAD_FILE_BYTES:
                self.refused[path] = f"it is larger than the limit of {SCRATCHPAD_FILE_BYTES // 2**20} MB"
            elif stamp:
                self._scratchpad_files[path] = stamp
            if self._scratchpad_files.get(path) != before:
                yield path


def is_scratchpad_file(path: str) -> bool:
    return Path(path).parts[-2:] in {("memory", name) for name in (BLOCKS, MARKDOWN, JOURNAL)}


def _is_in(source: Source, projects: ProjectFilter) -> bool:
    """By the folder in which it began. A log that has not named one yet is asked about again when it grows."""
    folders = [session.cwd for session in _first_sessions(source)]
    return bool(folders) and all(folder and projects.admits(folder) for folder in folders)


def _first_sessions(source: Source) -> list[Session]:
    """The sessions at the start of a source, read only as far as it takes to find their working directory."""
    if source.hints.cwd:
        return [Session(id="", native_id="", agent=source.agent, source=source.key, epoch="", hints=source.hints)]
    for budget in _OPENING_BYTES:
        try:
            batch = read(Task(source, None, False, 1, budget), None)
        except Exception:
            # The log is still sent. The viewer fails on it in the same way, and says so on its page.
            break
        sessions = [changes.session for changes, _ in batch.sessions]
        if batch.last or any(map(memory_of, sessions)):
            return sessions
    return []
