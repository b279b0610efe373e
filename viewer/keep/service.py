"""Keeping and un-keeping sessions, and the thread that keeps their copies up to date."""

import logging
import os
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import PurePath

import filelock

from viewer.agents.registry import ADAPTERS
from viewer.errors import InputError
from viewer.follow.files import printable, stamp_of
from viewer.keep.copying import Copier, is_in_original
from viewer.keep.files import SourceFiles, files_in
from viewer.sources.catalog import Source
from viewer.sources.kept_folder import KeptFolder
from viewer.store.store import Store

# The pause between two rounds of copying, so that a burst of lines is copied in one write.
PAUSE_S = 0.2
RETRY_S = 2.0

log = logging.getLogger(__name__)


class LastCopy(InputError):
    """Un-keeping would delete something that no original has."""


class Keeper:
    """A session is kept with its whole family: the top-level session and all its sub-agents.

    `sources` gives the catalog. It waits for the first scan, and raises `InputError` if that takes too long.
    `report` is given the paths that the indexer should check again, and is also called when `trouble` changes.
    """

    def __init__(
        self,
        roots: list[str],
        kept_folder: KeptFolder,
        keep_all: bool,
        snapshot: Callable[[], AbstractContextManager[Store]],
        sources: Callable[[], Mapping[str, Source]],
        report: Callable[[Iterable[str]], None],
    ) -> None:
        self._roots, self._keep_all = roots, keep_all
        self._kept_folder, self._copier = kept_folder, Copier(kept_folder)
        self._snapshot, self._sources, self._report = snapshot, sources, report
        # Why a source's copy is out of date, by the source's key.
        self._failures: dict[str, str] = {}
        # The side folders that were copied in full, each with its source's key. Only their changes are copied now.
        self._side_folders: dict[str, str] = {}
        # The keys of the sources to update, each with the changed paths in its side folders.
        self._queue: dict[str, set[str]] = {}
        self._queue_lock, self._copy_lock = threading.Lock(), threading.Lock()
        self._wake, self._stopped = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="keeper", daemon=True)

    @property
    def trouble(self) -> str | None:
        failures = list(self._failures.values())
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
        """From any thread: these sources may have changed."""
        if self._keep_all or self._kept_folder.folder.exists():
            for key in keys:
                self._enqueue(key)

    def look_at_files(self, paths: Iterable[str]) -> None:
        """From any thread: these files may have changed. Those in a kept session's side folder are copied."""
        for path in paths if self._side_folders else ():
            for folder in PurePath(path).parents:
                if key := self._side_folders.get(str(folder)):
                    self._enqueue(key, path)

    def keep(self, session: str) -> None:
        family = self._family(session)
        if not family:
            raise InputError("Its log is gone, so there is nothing to copy.")
        if not (adapter := ADAPTERS[family[0].agent]).keepable:
            raise InputError(f"{adapter.label} keeps all its logs itself, and part of them is a live database.")
        try:
            with self._locked():
                for source in family:
                    self._copy(source, self._files(source).side_folders)
        except InputError:
            # If a log was copied, the session now counts as kept. The thread retries the rest and reports on it.
            self.look_at(source.key for source in family)
            raise

    def unkeep(self, session: str, *, even_last: bool) -> None:
        family = self._family(session)
        if len(family) == 1 and family[0].is_version:
            self._delete_version(family[0].files[0], even_last=even_last)
            return
        if self._keep_all and any(source.kept != "only" for source in family):
            raise InputError("This viewer runs with --keep-all, and would copy the log again.")
        with self._locked():
            owners = {path: files for files in map(self._files, family) for path in files.with_own_copies()}
            if not even_last and not all(self._is_redundant(path, files) for path, files in owners.items()):
                raise LastCopy("Ours is the last copy of this log, or of a part of it.")
            # A main copy goes after the other versions, so that none is left over unseen if this is interrupted.
            copies = [copy for path in owners for copy in reversed(self._kept_folder.versions_of(path))]
            for copy in copies:
                os.remove(copy)
                with suppress(OSError):
                    os.removedirs(os.path.dirname(copy))
            self._report(copies)

    def _delete_version(self, copy: str, *, even_last: bool) -> None:
        """Delete one version of a rewritten log, and leave the others."""
        if not even_last:
            raise LastCopy("Ours is the last copy of this version of the log.")
        with self._locked():
            original = self._kept_folder.original_of(copy)
            copies = self._kept_folder.versions_of(original)
            if copy == self._kept_folder.copy_of(original) and copies[1:]:
                # A session counts as kept only while it has a main copy.
                os.replace(max(copies[1:], key=os.path.getsize), copy)
            else:
                os.remove(copy)
            self._report(copies)

    def _is_redundant(self, path: str, files: SourceFiles) -> bool:
        """Whether everything in every copy of a file is also in an original."""
        # An original that is a link into the kept folder would be deleted with the copy.
        originals = [one for one in files.locations_of(path) if not self._kept_folder.holds(os.path.realpath(one))]
        if path in files.members:
            return any(map(files.copies_of(path).are_in, originals))
        return all(
            any(is_in_original(copy, original, document=files.is_document(path)) for original in originals)
            for copy in self._kept_folder.versions_of(path)
        )

    def _enqueue(self, key: str, *side_files: str) -> None:
        with self._queue_lock:
            self._queue.setdefault(key, set()).update(side_files)
        self._wake.set()

    def _run(self) -> None:
        while not self._stopped.wait(PAUSE_S):
            self._wake.wait(RETRY_S if self._failures else None)
            try:
                sources = self._sources()
            except InputError:
                # The indexer reports why it has no catalog. The queue stays as it is.
                continue
            with self._queue_lock:
                self._wake.clear()
                queue, self._queue = self._queue, {}
            for key in queue.keys() | self._failures.keys():
                if self._stopped.is_set():
                    return
                self._set_failure(key, self._update(key, queue.get(key, ()), sources))

    def _update(self, key: str, side_files: Iterable[str], sources: Mapping[str, Source]) -> str | None:
        """Copy a source's changes if it is kept. Returns the reason if that fails."""
        try:
            if (source := sources.get(key)) and self._is_kept(source, sources):
                with self._locked():
                    # It may have been un-kept while this thread waited for the lock.
                    if self._is_kept(source, sources):
                        self._copy(source, side_files)
        except (InputError, sqlite3.Error) as error:
            return str(error).rstrip(".")
        except Exception as error:
            # If this thread ended, every copy would fall behind and no page would say so.
            return f"A copy could not be changed (the viewer failed with {type(error).__name__})"
        return None

    def _set_failure(self, key: str, failure: str | None) -> None:
        if failure != self._failures.get(key):
            if failure:
                log.warning("%s.", failure)
                self._failures[key] = failure
            else:
                del self._failures[key]
            self._report([])

    def _is_kept(self, source: Source, sources: Mapping[str, Source]) -> bool:
        if self._keep_all:
            return ADAPTERS[source.agent].keepable
        if self._has_copy(source):
            return True
        with self._snapshot() as store:
            above = [top for one in store.sessions.of_source(source.key) for top in store.sessions.ancestors(one.id)]
            return any(map(self._has_copy, _sources_of(store, above, sources)))

    def _has_copy(self, source: Source) -> bool:
        return any(map(os.path.lexists, [*source.copies, *map(self._kept_folder.copy_of, source.files)]))

    def _family(self, session: str) -> list[Source]:
        # This may wait, so it comes before the snapshot.
        sources = self._sources()
        with self._snapshot() as store:
            return _sources_of(store, store.sessions.family(session), sources)

    def _files(self, source: Source) -> SourceFiles:
        return SourceFiles(source, self._roots, self._kept_folder)

    def _copy(self, source: Source, side_paths: Iterable[str]) -> None:
        """Update the copies of a source's logs, and of the side files at or under the given paths."""
        files, changed, errors = self._files(source), [], []
        places = {*side_paths, *self._folders_to_scan(source, files)}
        side_files = [path for place in places for path in files_in(place)]
        for path in [*files.metadata, *side_files, *files.logs]:
            try:
                if self._copy_file(files, path):
                    changed += [path, *self._kept_folder.versions_of(path)]
            except OSError as error:
                # One file that cannot be copied must not hold back the others.
                errors.append(error)
        # Reported paths come back through `look_at_files`, so reporting unchanged ones would never end.
        self._report(changed)
        if errors:
            for folder in files.side_folders:
                del self._side_folders[folder]
            raise errors[0]

    def _copy_file(self, files: SourceFiles, path: str) -> bool:
        """Returns whether its copy changed. A mirror's copy of a member is read as records too."""
        if path not in files.members:
            return bool(stamp_of(path)) and self._copier.update(path, document=files.is_document(path))

        def keep_output(name: str) -> None:
            for file in files_in(output) if (output := files.output(path, name)) else ():
                self._copier.update(file, document=False)

        return files.copies_of(path).update(keep_output)

    def _folders_to_scan(self, source: Source, files: SourceFiles) -> list[str]:
        """The side folders whose changes may have been missed: since the start, a failure, or the copy's deletion."""
        followed = source.key not in self._failures and self._has_copy(source)
        folders = [one for one in files.side_folders if not followed or self._side_folders.get(one) != source.key]
        # They are registered before they are scanned, so that a file written in between is not missed.
        self._side_folders.update(dict.fromkeys(folders, source.key))
        return folders

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Exclude other threads, and other viewers that share the state folder. Turns `OSError` into `InputError`."""
        try:
            with self._copy_lock:
                self._kept_folder.create()
                with filelock.FileLock(self._kept_folder.folder / "lock", mode=0o600):
                    yield
        except OSError as error:
            where = printable(os.fsdecode(error.filename or self._kept_folder.folder))
            raise InputError(f"A copy could not be changed ({where}: {error.strerror}).") from None


def _sources_of(store: Store, sessions: list[str], sources: Mapping[str, Source]) -> list[Source]:
    keys = dict.fromkeys(session.source for session in store.sessions.several(sessions))
    return list(filter(None, map(sources.get, keys)))
