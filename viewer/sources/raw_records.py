"""What the index leaves in the log: raw records, long output and images, read back on demand."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from viewer.agents.records import Json, document_of, first_object
from viewer.agents.registry import ADAPTERS
from viewer.agents.results import Result
from viewer.follow.files import printable
from viewer.follow.tail import READ_ERRORS, Overlong, Tail, open_plain, open_tail
from viewer.limits import LINE_BYTES
from viewer.model.blocks import Block, Place
from viewer.model.sessions import Session
from viewer.sources.batch import Checkpoint
from viewer.store.rows import Damaged
from viewer.store.store import Store


class Unavailable(Exception):
    """The message says why."""


class RawRecords:
    def __init__(self, store: Store, session: Session, places: list[str]) -> None:
        if (checkpoint := Checkpoint.of(store, session.source)) is None:
            raise Damaged("a session has no checkpoint")
        self._checkpoint = checkpoint
        self._adapter = ADAPTERS[session.agent]
        self._session, self._places = session, places
        self.files = [printable(mark.path) for mark in self._checkpoint.cursors]

    def raw(self, place: Place) -> bytes:
        path = self._checkpoint.cursors[place.file].path if place.file < len(self.files) else ""
        if os.path.basename(path) == self._adapter.database:
            try:
                return self._adapter.row_at(path, place)
            except OSError as error:
                raise Unavailable(f"The database cannot be read: {error}.") from None
        with self._opened(place.file) as tail:
            tail.seek(place.offset)
            return tail.read(place.length)

    def lines(self, place: Place, most: int, width: int) -> tuple[list[tuple[Place, bytes]], Place | None]:
        """The start of each line from `place` on, and the place of the line after them."""
        found = []
        with self._opened(place.file) as tail:
            tail.seek(place.offset, place.line)
            for line in islice(tail.lines(), most + 1):
                if isinstance(line, Overlong):
                    found.append((Place(place.file, line.line, line.offset, 0), b""))
                else:
                    found.append((Place(place.file, tail.line, tail.offset, len(line)), line[:width]))
                    tail.advance(line)
        return found[:most], found[most][0] if len(found) > most else None

    def records(self, block: Block) -> list[Json]:
        try:
            if not self._checkpoint.claim.whole:
                return [first_object(self.raw(place))[0] for place in block.records]
            with self._opened(0) as tail:
                if document := document_of(tail):
                    return self._adapter.excerpt(block, document.data)
        except ValueError:
            pass
        raise Unavailable("The log is being rewritten. Try again in a moment.")

    def result(self, block: Block) -> Result:
        return self._adapter.result(block, self.records(block)) or Result()

    def restore(self, block: Block) -> None:
        """Give the block all that was cut from it."""
        if block.output_omitted or any(diff.omitted_lines for diff in block.diffs or []):
            result = self.result(block)
            block.output, block.diffs = result.output or block.output, result.diffs or block.diffs
        if block.output_file:
            block.output = self._saved_output(block)

    def _saved_output(self, block: Block) -> str:
        """The log gives only the file's name. Its folder follows from the log's own place, inside the roots."""
        name, log = block.output_file or "", Path(self._checkpoint.cursors[0].path)
        path = self._adapter.output_path(log, self._checkpoint.claim.native_id, name)
        if path is None or path.name != name or "\0" in name:
            raise Unavailable("The log names no usable file for the whole output.")
        real = Path(os.path.realpath(path))
        if real != path or not any(real.is_relative_to(place) for place in self._places):
            raise Unavailable(f"The whole output is in {printable(str(path))}, which is outside the watched folders.")
        try:
            with open(real, "rb", opener=open_plain) as file:
                data = file.read(LINE_BYTES + 1) or b""
        except OSError as error:
            raise Unavailable(f"The whole output was in {printable(str(path))}: {error.strerror}.") from None
        if len(data) > LINE_BYTES:
            raise Unavailable(f"The whole output is too large to show. It is in {printable(str(path))}.")
        return data.decode(errors="replace")

    @contextmanager
    def _opened(self, file: int) -> Iterator[Tail]:
        if self._session.missing or not 0 <= file < len(self.files):
            raise Unavailable("This was only in the log, which is gone.")
        if os.path.basename(self._checkpoint.cursors[file].path) == self._adapter.database:
            raise Unavailable("That file is a database, and has no lines. Each block's raw view shows its row.")
        try:
            with open_tail(self._checkpoint.cursors[file].path) as tail:
                yield tail
        except READ_ERRORS as error:
            raise Unavailable(f"The log cannot be read: {getattr(error, 'strerror', None) or error}.") from None
