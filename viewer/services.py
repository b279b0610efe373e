"""The long-lived objects of a running viewer, which its routes share."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from viewer.config import Settings
from viewer.events.hub import EventHub
from viewer.hits.reload import LoadedRules
from viewer.indexer.client import Indexer
from viewer.indexer.messages import Options
from viewer.status.queue import QueueCache
from viewer.store.index import Index
from viewer.store.user_data import UserData


@dataclass(frozen=True)
class Services:
    settings: Settings
    index: Index
    indexer: Indexer
    events: EventHub
    rules: LoadedRules
    queue: QueueCache
    user_data: UserData


@contextmanager
def open_services(settings: Settings) -> Iterator[Services]:
    """Start them, and stop them afterwards. Raises `InputError` if the rules or the state folder cannot be used."""
    rules, events = LoadedRules(settings.rules, settings.history), EventHub(settings.replay_events)
    options = Options(*(getattr(settings, name) for name in Options._fields))
    with (
        closing(Index(settings.state_dir, settings.roots)) as index,
        closing(Indexer(options, index, events, rules)) as indexer,
        closing(rules),
    ):
        events.on_viewed_change = indexer.viewed_changed
        rules.watch(indexer.rules_changed)
        queue = QueueCache(index.snapshot, lambda: events.revision)
        yield Services(settings, index, indexer, events, rules, queue, UserData(settings.state_dir))
