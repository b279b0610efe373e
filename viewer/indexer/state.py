"""What the indexer reports about itself."""

from typing import NamedTuple

from viewer.store.store import Store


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
    passed_over: dict[str, str] = {}  # noqa: RUF012
    # Whether some stored calls have not been checked against the current rules yet.
    checking: bool = False
    dismissals_error: str | None = None
