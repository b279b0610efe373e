"""The interface for reading one file of a source, whatever its format."""

import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from viewer.agents.adapter import Adapter, Rewritten
from viewer.agents.records import Json, Record, first_object
from viewer.follow.files import Stamp
from viewer.model.blocks import Block, Place
from viewer.model.sessions import Skipped

Feed = Callable[[Record | Skipped], None]


class Truncated(Rewritten):
    """The source is shorter than what was read from it."""


class Unavailable(Exception):
    """Something cannot be read back from a log. The message tells the user why."""


class FileCursor(NamedTuple):
    """How far one file has been read."""

    path: str
    stamp: Stamp
    # About how many of the file's bytes the next read can skip.
    read_bytes: int
    # Where to go on, as JSON values that only the file's reader interprets.
    position: Any


class ReadRequest(NamedTuple):
    # The files of the source, as the catalog last saw them.
    stamps: Mapping[str, Stamp]
    # Reading stops after the record that uses this up. A record is never split.
    budget_bytes: int
    # Compare every byte that was read before, and not only the last ones.
    verify_all: bool


class Progress(NamedTuple):
    used_bytes: int = 0
    # Below 1 if the budget ran out before the end of the file.
    share_read: float = 1.0
    # The size of a last record that is still being written.
    waiting_bytes: int = 0


class Reader(ABC):
    """Gives a file's new records to the indexer, and gives records back by their place."""

    def __init__(self, adapter: type[Adapter[Any]], path: str, file: int, cursor: FileCursor | None) -> None:
        """`file` is the file's number in its source."""
        self.adapter, self.path, self.file, self.cursor = adapter, path, file, cursor

    @abstractmethod
    def read(self, request: ReadRequest, feed: Feed) -> Progress:
        """Feed the records after `self.cursor` and move it past them, even if an error follows.

        Raises `Rewritten` if the file no longer holds what was read, and one of `READ_ERRORS` if it cannot be read.
        """

    @abstractmethod
    def raw(self, place: Place) -> Iterator[bytes]:
        """The bytes of the record at a place, in chunks."""

    @abstractmethod
    def lines(self, start: Place, width: int) -> Iterator[tuple[Place, bytes]]:
        """The place and the first `width` bytes of each line from `start` on."""

    def record(self, place: Place) -> Json:
        """Raises `ValueError` if the place no longer holds a record."""
        # Unlike joining the chunks, this never holds the bytes twice.
        data = io.BytesIO()
        data.writelines(self.raw(place))
        return first_object(data.getvalue())[0]

    def size(self, place: Place) -> int:
        """How many bytes `record` has to parse."""
        return place.length

    def version(self) -> object:
        """A value that changes when `record` may give something else for the same place."""
        return self.cursor

    def excerpt(self, block: Block, record: Json) -> list[Json]:
        """The parts of a record that belong to a block."""
        return [record]
