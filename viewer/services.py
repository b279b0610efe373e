"""The long-lived objects of a running viewer, which its routes share."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from viewer.config import Settings
from viewer.events.hub import EventHub
from viewer.hits.reload import LoadedRules
from viewer.indexer.service import IndexerService
from viewer.status.queue import QueueCache
from viewer.store.index import Index
from viewer.store.user_data import UserData


@dataclass(frozen=True)
class Services:
    settings: Settings
    index: Index
    indexer: IndexerService
    events: EventHub
    rules: LoadedRules
    queue: QueueCache
    user_data: UserData


@contextmanager
def open_services(settings: Settings) -> Iterator[Services]:
    """Start them, and stop them afterwards. Raises `InputError` if the rules or the state folder cannot be used."""
    rules, events = LoadedRules(settings.rules, settings.history), EventHub(settings.replay_events)
    index = Index(settings.state_dir, settings.roots)
    with closing(IndexerService(settings, index, events, rules)) as indexer:
        indexer.start()
        queue = QueueCache(index.snapshot, lambda: events.revision)
        yield Services(settings, index, indexer, events, rules, queue, UserData(settings.state_dir))
