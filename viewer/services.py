"""The long-lived objects of a running viewer, which its routes share."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass

from viewer.alerts.service import Alerts
from viewer.config import Settings
from viewer.events.hub import EventHub
from viewer.hits.reload import LoadedRules
from viewer.hooks.listener import Listener
from viewer.hooks.pairing import Pairing
from viewer.hooks.service import HookService
from viewer.indexer.client import Indexer
from viewer.indexer.messages import Options
from viewer.remote.connection import Connections
from viewer.remote.machines import Machines
from viewer.rules.own_files import OwnFiles
from viewer.status.queue import QueueCache
from viewer.store.hook_data import HookData
from viewer.store.index import Index
from viewer.store.user_data import UserData
from viewer.usage.service import UsageService


@dataclass(frozen=True)
class Services:
    settings: Settings
    index: Index
    indexer: Indexer
    events: EventHub
    rules: LoadedRules
    queue: QueueCache
    user_data: UserData
    alerts: Alerts
    machines: Machines
    hooks: HookService
    hook_listener: Listener
    pairing: Pairing
    usage: UsageService


@contextmanager
def open_services(settings: Settings) -> Iterator[Services]:
    """Start them, and stop them afterwards. Raises `InputError` if a rule, an address or the state is unusable."""
    own = OwnFiles(settings.config_file, settings.state_dir)
    rules = LoadedRules(settings.rules, settings.rules_folder, settings.history, own)
    events = EventHub(settings.replay_events)
    options = Options(*(getattr(settings, name) for name in Options._fields))
    alerts = Alerts(settings)
    with (
        closing(Index(settings.state_dir, settings.roots)) as index,
        closing(Indexer(options, index, events, rules)) as indexer,
        closing(rules),
        closing(alerts),
        closing(UsageService(settings, index, events)) as usage,
        closing(HookService(settings, index, rules, events, indexer.report_status)) as hooks,
        closing(Listener(settings.state_dir, hooks.handle, events.notify_all)) as listener,
        closing(Connections(settings, machines := Machines(indexer, events.notify_all), hooks.handle)),
        _following_database(settings, machines),
    ):

        def rules_changed() -> None:
            alerts.rules_changed()
            indexer.rules_changed()

        events.on_viewed_change = indexer.viewed_changed
        rules.watch(rules_changed)
        queue = QueueCache(index.snapshot, lambda: events.revision, usage.causes)
        alerts.start(queue, events, indexer)
        user_data, pairing = UserData(settings.state_dir), Pairing(settings.token, HookData(settings.state_dir))
        yield Services(
            settings, index, indexer, events, rules, queue, user_data, alerts, machines, hooks, listener, pairing, usage
        )


def _following_database(settings: Settings, machines: Machines) -> AbstractContextManager[object]:
    if settings.database is None:
        return nullcontext()
    # Imported here, since it needs psycopg.
    from viewer.remote.postgres.follower import Follower

    return closing(Follower(settings, settings.database, machines))
