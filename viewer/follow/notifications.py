"""The operating system's file notifications. They only lower the delay: polling finds every change without them."""

import logging
import os
from collections.abc import Callable, Iterable

from watchdog import events
from watchdog.observers import Observer

from viewer.follow.files import scan

_WANTED: list[type[events.FileSystemEvent]] = [
    *(events.FileModifiedEvent, events.FileCreatedEvent, events.FileMovedEvent, events.FileDeletedEvent),
    *(events.DirCreatedEvent, events.DirMovedEvent),
]

log = logging.getLogger(__name__)


class _Handler(events.FileSystemEventHandler):
    def __init__(self, report: Callable[[Iterable[str]], None]) -> None:
        self._report = report

    def dispatch(self, event: events.FileSystemEvent) -> None:
        paths = [os.fsdecode(path) for path in (event.src_path, event.dest_path) if path]
        # Files written just after their folder was made get no notification of their own.
        self._report(scan(paths).files if event.is_directory else paths)


def watch(folders: Iterable[str], report: Callable[[Iterable[str]], None]) -> Callable[[], None]:
    """Returns the function that ends the watch."""
    observer = Observer()
    observer.start()
    for folder in folders:
        try:
            observer.schedule(_Handler(report), folder, recursive=True, event_filter=_WANTED)
        except OSError as error:
            log.debug("No file notifications for %s; polling goes on: %s", folder, error)
    return observer.stop
