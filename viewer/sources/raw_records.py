"""Reading back from the log what the index leaves out: raw records, long output and images."""

import os
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from typing import TypeVar

from viewer.agents.records import Json
from viewer.agents.registry import ADAPTERS
from viewer.agents.results import Result
from viewer.follow.files import Stamp, printable
from viewer.follow.tail import READ_ERRORS, cause_of
from viewer.limits import LINE_BYTES
from viewer.model.blocks import Block, Place
from viewer.model.sessions import Session
from viewer.sources.batch import Checkpoint
from viewer.sources.formats import reader_for
from viewer.sources.reader import Reader
from viewer.sources.reader import Unavailable as Unavailable
from viewer.sources.record_cache import RecordCache
from viewer.sources.saved_output import SavedOutputs
from viewer.store.rows import Damaged
from viewer.store.store import Store

T = TypeVar("T")

# One for the process, as it is the memory of the process that it limits.
_cache = RecordCache()


class RawRecords:
    """Records and results may be shared with other threads, so callers must not modify them."""

    def __init__(self, store: Store, session: Session, places: list[str]) -> None:
        """`places` are the folders from which saved output may be read."""
        if (checkpoint := Checkpoint.of(store, session.source)) is None:
            raise Damaged("a session has no checkpoint")
        self._checkpoint = checkpoint
        self._adapter = ADAPTERS[session.agent]
        self._session, self._places = session, places
        self.files = [printable(cursor.path) for cursor in checkpoint.cursors]

    def raw(self, place: Place) -> bytes:
        return b"".join(self.chunks(place))

    def chunks(self, place: Place) -> Iterator[bytes]:
        """A record's bytes, for streaming. The first chunk is read now, so that an error precedes the response."""
        with _reading():
            chunks = self._reader(place.file).raw(place)
            return chain([next(chunks, b"")], chunks)

    def lines(self, place: Place, most: int, width: int) -> tuple[list[tuple[Place, bytes]], Place | None]:
        """The start of each line from `place` on, and the place of the line after them."""
        with _reading():
            found = list(islice(self._reader(place.file).lines(place, width), most + 1))
        return found[:most], found[most][0] if len(found) > most else None

    def records(self, block: Block) -> list[tuple[Place, Json]]:
        found = []
        for place in dict.fromkeys(block.records):
            reader = self._reader(place.file)
            with _reading():
                name, size = ("record", place, reader.version()), reader.size(place)
                record = self.shared(block, name, partial(reader.record, place), size)
            found += [(place, part) for part in reader.excerpt(block, record)]
        return found

    def result(self, block: Block) -> Result:
        def extract() -> Result:
            return self._adapter.result(block, [record for _, record in self.records(block)]) or Result()

        return self.shared(block, ("result", block.id, block.records), extract)

    def restore(self, block: Block) -> None:
        """Replace the block's shortened output and diffs with the complete ones."""
        if block.output_omitted or any(diff.omitted_lines for diff in block.diffs or []):
            result = self.result(block)
            block.output, block.diffs = result.output or block.output, result.diffs or block.diffs
        if block.output_file:
            block.output = self._saved_output(block)

    def shared(self, block: Block, name: Hashable, make: Callable[[], T], size: int | None = None) -> T:
        """Call `make`, or reuse its result if that is large and another request has just made it.

        `name` must tell the value from all others that are made from the block's largest record. `size` is by default
        the size of that record.
        """
        place = max(block.records, key=lambda place: place.length, default=None)
        if place is None or self._session.missing:
            return make()
        reader = self._reader(place.file)
        record = (self._session.epoch, reader.path, reader.version(), place)
        return _cache.get(record, name, reader.size(place) if size is None else size, make)

    def _reader(self, file: int) -> Reader:
        if self._session.missing or not 0 <= file < len(self.files):
            raise Unavailable("This was only in the log, which is gone.")
        cursor = self._checkpoint.cursors[file]
        return reader_for(self._adapter, self._checkpoint.claim, cursor.path, file, cursor)

    def _saved_output(self, block: Block) -> str:
        log, native_id = self._checkpoint.cursors[0].path, self._checkpoint.claim.native_id
        with SavedOutputs(self._adapter, log, native_id, self._places).open(block.output_file or "") as file:
            stamp = Stamp.of(os.fstat(file.fileno()))
            if stamp.size > LINE_BYTES:
                raise Unavailable(f"The whole output is too large to show. It is in {printable(str(file.name))}.")
            return self.shared(
                block, stamp, lambda: (file.read(stamp.size) or b"").decode(errors="replace"), stamp.size
            )


@contextmanager
def _reading() -> Iterator[None]:
    """Turn a reader's errors into messages for the user."""
    try:
        yield
    except READ_ERRORS as error:
        raise Unavailable(f"The log cannot be read: {cause_of(error)}.") from None
    except ValueError:
        raise Unavailable("The log is being rewritten. Try again in a moment.") from None
