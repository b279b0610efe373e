"""What the indexer announces after each transaction."""

from dataclasses import dataclass, field

from viewer.model.events import Event


@dataclass
class Update:
    # The sessions whose pages may look different now.
    changed: set[str] = field(default_factory=set)
    # Whether all pages may.
    everything: bool = False
    removed: set[str] = field(default_factory=set)
    # Each session's id and epoch, with its latest events.
    events: list[tuple[str, str, list[Event]]] = field(default_factory=list)
    # The keys of the sources that were read.
    sources: set[str] = field(default_factory=set)
