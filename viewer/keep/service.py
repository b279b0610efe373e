"""The thread that keeps copies of logs current, and what the Keep button does."""

import logging
import os
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import filelock

from viewer.agents.registry import ADAPTERS
from viewer.errors import InputError
from viewer.follow.files import printable, scan, stamp_of
from viewer.keep.copying import Copier, is_in_original
from viewer.model.sessions import Session
from viewer.sources.batch import Checkpoint
from viewer.sources.catalog import Source
from viewer.sources.kept_folder import KeptFolder
from viewer.store.store import Store

REST_S = 0.2
RETRY_S = 2.0

log = logging.getLogger(__name__)


class LastCopy(InputError):
    pass


class Keeper:
    """A session is kept with its whole family: the session at the top, and all its sub-agents."""

    def __init__(
        self,
        roots: list[str],
        kept_folder: KeptFolder,
        keep_all: bool,
        snapshot: Callable[[], AbstractContextManager[Store]],
        sources: Callable[[], Mapping[str, Source]],
        report: Callable[[Iterable[str]], None],
    ) -> None:
        # Why a source's copy is behind, by its key.
        self.failures: dict[str, str] = {}
        self._roots, self._keep_all = roots, keep_all
        self._kept_folder, self._copier = kept_folder, Copier(kept_folder)
        self._snapshot, self._sources, self._report = snapshot, sources, report
        self._due: set[str] = set()
        self._guard, self._turn = threading.Lock(), threading.Lock()
        self._wake, self._stopped = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="keeper", daemon=True)

    @property
    def trouble(self) -> str | None:
        failures = list(self.failures.values())
        more = f", nor could {len(failures) - 1:,} more" if failures[1:] else ""
        return f"{failures[0]}{more}, so a kept session is behind its log. Trying again." if failures else None

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._wake.set()
        if self._thread.is_alive():
            self._thread.join(0.3)

    def look_at(self, keys: Iterable[str]) -> None:
        """Say that these sources may have changed."""
        if self._keep_all or self._kept_folder.folder.exists():
            with self._guard:
                self._due.update(keys)
            self._wake.set()

    def keep(self, session: str) -> None:
        family = self._family(session)
        if not family:
            raise InputError("Its log is gone, so there is nothing to copy.")
        if not (adapter := ADAPTERS[family[0].agent]).keepable:
            raise InputError(f"{adapter.label} keeps all its logs itself, and part of them is a live database.")
        with self._alone():
            for source in family:
                self._copy(source)

    def unkeep(self, session: str, *, even_last: bool) -> None:
        family = self._family(session)
        if self._keep_all and any(source.kept != "only" for source in family):
            raise InputError("This viewer runs with --keep-all, and would copy the log again.")
        with self._alone():
            paths = {path for source in family for path in self._files(source, copies=True)}
            if not even_last and self._has_last_copy(family, paths):
                raise LastCopy("Ours is the last copy of this log, or of a part of it.")
            copies = [copy for path in paths for copy in reversed(self._kept_folder.versions_of(path))]
            for copy in copies:
                os.remove(copy)
                with suppress(OSError):
                    os.removedirs(os.path.dirname(copy))
            self._report(copies)

    def _has_last_copy(self, family: list[Source], paths: set[str]) -> bool:
        """Whether a copy of any of these paths holds something that no original does."""
        # A file that was moved has copies under each of its paths, so its original may lie under another.
        logs = {path for source in family for path in source.files if not self._kept_folder.holds(path)}
        present = (path for source in family for path in self._files(source, copies=False) if stamp_of(path))
        by_name = {os.path.basename(path): path for path in present}
        for path in paths:
            copies = self._kept_folder.versions_of(path)
            is_rewritten_side_file = path not in logs and not _grows(path)
            if is_rewritten_side_file and stamp_of(path) and len(copies) == 1:
                # Its one copy is at most an earlier state of it.
                continue
            originals = [by_name.get(os.path.basename(path), path), *logs]
            for copy in copies:
                if not any(is_in_original(copy, original) for original in originals):
                    return True
        return False

    def _run(self) -> None:
        while not self._stopped.wait(REST_S):
            self._wake.wait(RETRY_S if self.failures else None)
            self._wake.clear()
            with self._guard:
                due, self._due = self._due | self.failures.keys(), set()
            for key in due:
                if not self._stopped.is_set():
                    self._attend(key)

    def _attend(self, key: str) -> None:
        failure = None
        try:
            if (source := self._sources().get(key)) and self._is_wanted(source):
                with self._alone():
                    # It may have been un-kept while we waited.
                    if self._is_wanted(source):
                        self._copy(source)
        except (InputError, sqlite3.Error) as error:
            failure = str(error).rstrip(".")
        if failure != self.failures.get(key):
            if failure:
                log.warning("%s.", failure)
                self.failures[key] = failure
            else:
                del self.failures[key]
            self._report([])

    def _is_wanted(self, source: Source) -> bool:
        if self._keep_all:
            return ADAPTERS[source.agent].keepable
        if self._has_copy(source):
            return True
        with self._snapshot() as store:
            above = [top for one in store.sessions.of_source(source.key) for top in store.sessions.ancestors(one.id)]
            return any(map(self._has_copy, self._sources_of(store, above)))

    def _has_copy(self, source: Source) -> bool:
        return any(map(os.path.lexists, [*source.copies, *map(self._kept_folder.copy_of, source.files)]))

    def _family(self, session: str) -> list[Source]:
        with self._snapshot() as store:
            return self._sources_of(store, store.sessions.family(session))

    def _sources_of(self, store: Store, sessions: list[str]) -> list[Source]:
        keys = dict.fromkeys(one.source for one in store.sessions.several(sessions))
        return list(filter(None, map(self._sources().get, keys)))

    def _copy(self, source: Source) -> None:
        paths = [path for path in self._files(source, copies=False) if stamp_of(path)]
        for path in paths:
            # It was deleted just now, which is what its copy is for.
            with suppress(FileNotFoundError):
                self._copier.update(path, grows=(path in source.files and not source.claim.whole) or _grows(path))
        self._report([*paths, *map(self._kept_folder.copy_of, paths)])

    def _files(self, source: Source, *, copies: bool) -> list[str]:
        """The originals' paths: of all that is to be copied or, with `copies`, of all copies that are its alone."""
        logs = [self._kept_folder.original_of(path) for path in (*source.files, *source.copies)]
        side, native = source.claim.side, source.claim.native_id
        sides = [side] if side and (not copies or native in os.path.basename(side)) else []
        for folder in filter(None, {ADAPTERS[source.agent].side_folder(Path(log), native) for log in logs}):
            place = self._kept_folder.copy_of(str(folder)) if copies else str(folder)
            # The log has a say in the folder's name, so it must not lead anywhere else.
            if os.path.realpath(place) == place and self._is_watched(folder):
                sides += map(self._kept_folder.original_of, scan([place]).files)
        return list(dict.fromkeys([*(one for one in sides if self._is_watched(Path(one))), *logs]))

    def _is_watched(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self._roots))

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Other viewers may share the state folder."""
        try:
            self._kept_folder.folder.mkdir(mode=0o700, exist_ok=True)
            with self._turn, filelock.FileLock(self._kept_folder.folder / "lock", mode=0o600):
                yield
        except OSError as error:
            where = printable(os.fsdecode(error.filename or self._kept_folder.folder))
            raise InputError(f"A copy could not be changed ({where}: {error.strerror}).") from None


def left_out(store: Store, session: Session, roots: list[str]) -> str | None:
    """A folder of the session's side files that is not watched, and so is not kept."""
    checkpoint = Checkpoint.of(store, session.source) if session.kept == "copy" else None
    if not (checkpoint and checkpoint.cursors):
        return None
    folder = ADAPTERS[session.agent].side_folder(Path(checkpoint.cursors[0].path), checkpoint.claim.native_id)
    outside = folder and not any(map(folder.is_relative_to, roots)) and os.path.isdir(folder)
    return printable(str(folder)) if outside else None


def _grows(path: str) -> bool:
    return ".jsonl" in os.path.basename(path).lower()
