"""Keeping a member of a container. Only that session's records are copied, and never the container."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from viewer.agents.adapter import Adapter
from viewer.agents.container import Records, Version
from viewer.sources.kept_folder import KeptFolder
from viewer.sources.member_reader import changes_since, has_lost, read_member
from viewer.sources.reader import Truncated
from viewer.sources.record_copy import read_copy, write_copy

_BATCH_BYTES = 4 * 1024 * 1024


class MemberCopies:
    """The copies of one member. Its methods raise `OSError`."""

    def __init__(self, adapter: type[Adapter[Any]], path: str, kept_folder: KeptFolder) -> None:
        self._adapter, self._path, self._kept_folder = adapter, path, kept_folder
        self._main = kept_folder.copy_of(path)

    def update(self, keep_output: Callable[[str], None]) -> bool:
        """Copy the records that changed, after giving the names of their saved outputs. Returns whether any had.

        If the agent has deleted something, the copy so far stays as another version.
        """
        try:
            if os.path.lexists(self._main):
                try:
                    # Only a connection that may write can roll back a transaction that a crash left open.
                    write_copy(self._main, [])
                    return self._extend(self._main, read_copy(self._main, _versions), keep_output)
                except Truncated:
                    pass
            self._start_again(keep_output)
        except FileNotFoundError:
            return False
        except Truncated:
            raise OSError(None, "it was rewritten while it was being read", self._path) from None
        return True

    def are_in(self, original: str) -> bool:
        """Whether a member still has every record that is in any of the copies."""
        try:
            current = read_member(self._adapter, original, _versions)
            return not any(has_lost(read_copy(copy, _versions), current) for copy in self._copies())
        except OSError:
            return False

    def output_names(self) -> Iterator[str]:
        def names(records: Records) -> list[str]:
            return [name for one in records.versions() for name in self._adapter.outputs_named(records.fetch(one.key))]

        for copy in self._copies():
            try:
                yield from read_copy(copy, names)
            except OSError:
                # It must be possible to un-keep a damaged copy.
                continue

    def _copies(self) -> list[str]:
        return self._kept_folder.versions_of(self._path)

    def _start_again(self, keep_output: Callable[[str], None]) -> None:
        unfinished = self._kept_folder.partial_records
        try:
            unfinished.unlink(missing_ok=True)
            self._extend(str(unfinished), [], keep_output)
            if os.path.lexists(self._main):
                self._move(self._main, self._kept_folder.new_version_of(self._path))
            self._move(str(unfinished), self._main)
        finally:
            unfinished.unlink(missing_ok=True)

    def _extend(self, copy: str, known: list[Version], keep_output: Callable[[str], None]) -> bool:
        changed, left = False, 1
        while left:
            ask = partial(changes_since, known=known, budget_bytes=_BATCH_BYTES)
            records, known, left = read_member(self._adapter, self._path, ask)
            for name in (name for record in records for name in self._adapter.outputs_named(record.data)):
                keep_output(name)
            if records:
                write_copy(copy, records)
                changed = True
        return changed

    def _move(self, file: str, to: str) -> None:
        self._kept_folder.create()
        Path(to).parent.mkdir(parents=True, exist_ok=True)
        os.replace(file, to)


def _versions(records: Records) -> list[Version]:
    return records.versions()
