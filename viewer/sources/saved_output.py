"""Output that an agent saved in a file of its own, leaving only its start in the log."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from viewer.agents.adapter import Adapter
from viewer.follow.files import printable
from viewer.follow.tail import open_plain
from viewer.limits import SEARCHED_CHARS
from viewer.model.omitted import Omitted
from viewer.sources.reader import Unavailable


class SavedOutputs(NamedTuple):
    """Those of one log. `places` are the folders from which they may be read."""

    adapter: type[Adapter[Any]]
    log: str
    native_id: str
    places: Iterable[str]

    @contextmanager
    def open(self, name: str) -> Iterator[BinaryIO]:
        path = self._path(name)
        try:
            with open(path, "rb", opener=open_plain) as file:
                yield file
        except OSError as error:
            raise Unavailable(f"The whole output was in {printable(str(path))}: {error.strerror}.") from None

    def for_search(self, name: str) -> Omitted:
        try:
            with self.open(name) as file:
                text = (file.read(SEARCHED_CHARS) or b"").decode(errors="replace")
                return Omitted(text, not file.read(1), name)
        except Unavailable:
            return Omitted("", complete=False, file=name)

    def _path(self, name: str) -> Path:
        """Only the file's name comes from the log's text. The folder follows from the log's own path."""
        path = self.adapter.output_path(Path(self.log), self.native_id, name)
        if path is None or path.name != name or "\0" in name:
            raise Unavailable("The log names no usable file for the whole output.")
        real = Path(os.path.realpath(path))
        if real != path or not any(real.is_relative_to(place) for place in self.places):
            raise Unavailable(f"The whole output is in {printable(str(path))}, which is outside the watched folders.")
        return path
