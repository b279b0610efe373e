"""What passes between the server and the indexer's process, apart from the updates for pages."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from viewer.errors import InputError
from viewer.follow.files import printable
from viewer.follow.mirrors import for_display
from viewer.store.store import Store

# The process's exit status when it has found the index damaged.
EXIT_DAMAGED = 3
# The indexer repeats its state this often, so that the server can tell a quiet one from one that hangs.
HEARTBEAT_S = 3.0


class Options(NamedTuple):
    """The settings that concern the indexer. They are plain values, so that its process needs no pydantic."""

    roots: list[str]
    state_dir: Path
    replay_events: int
    history: int
    notifications: bool
    keep_all: bool


class Request(NamedTuple):
    """A call of an `IndexerService` method. One with a number gets a reply."""

    number: int | None
    method: str
    arguments: dict[str, object]


class Reply(NamedTuple):
    number: int
    error: InputError | None


class Progress(NamedTuple):
    """Counted in sources."""

    total: int = 0
    done: int = 0
    # Whether the first scan of the folders is over. Until then, the counts mean nothing.
    begun: bool = False

    def searchable(self, store: Store) -> int:
        """How many of the sources that are done a search covers. Take the snapshot after reading the progress."""
        return max(0, self.done - store.sources.count_read_after(store.search.last_indexed_doc()))


class IndexerState(NamedTuple):
    progress: Progress = Progress()
    # Why new lines are not shown, or a kept copy is behind.
    trouble: str | None = None
    # Files that look like logs and are not read, each with the reason.
    unread_files: Mapping[str, str] = {}
    # Whether some stored calls have not been checked against the current rules yet.
    checking: bool = False
    user_data_error: str | None = None
    # While some sources are pending: the viewed sessions that are not among them.
    up_to_date: frozenset[str] = frozenset()
    # For the words of recent searches that no pending source can have: the last `doc` that may have them.
    looked_for: Mapping[tuple[bytes, ...], int] = {}

    @property
    def passed_over(self) -> dict[str, str]:
        """The unread files, for display."""
        return {printable(for_display(path)): reason for path, reason in sorted(self.unread_files.items())}
