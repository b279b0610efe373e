"""Which task was running at each time. Old versions name no task in progress, answer and timeout rows."""

import os
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from viewer.agents.records import Json, first_object, mapping, moment, text
from viewer.follow.files import Stamp, stamp_of
from viewer.follow.tail import open_plain

_ENDS = {"task_received": False, "task_done": True, "task_error": True}
_LINE_BYTES = 2**20


class TaskEvent(NamedTuple):
    """A task's start or end."""

    time: datetime
    ends: bool
    task: str


def task_of(row: Json) -> str:
    return text(mapping(row.get("task")).get("id") or row.get("task_id"))


def task_event_of(row: Json) -> TaskEvent | None:
    ends, time, task = _ENDS.get(text(row.get("type"))), moment(row.get("ts")), task_of(row)
    return TaskEvent(time, ends, task) if time and task and ends is not None else None


def timeline_of(folder: str) -> dict[TaskEvent, str]:
    """Each task start and end in order, with the task that is running after it if there is exactly one.

    This looks ahead in the events, because the chat is read before them and a block cannot change sessions.
    """
    paths = [str(path) for inner in ("", "logs", "archive") for path in Path(folder, inner).glob("events*.jsonl")]
    running: set[str] = set()
    timeline = {}
    for event in sorted(
        event for path in paths if os.path.isfile(path) for event in _task_events_in(path, stamp_of(path))
    ):
        (running.discard if event.ends else running.add)(event.task)
        timeline[event] = next(iter(running)) if len(running) == 1 else ""
    return timeline


@lru_cache(maxsize=256)
def _task_events_in(path: str, stamp: Stamp | None) -> list[TaskEvent]:
    """`stamp` keys the cache. A bad file or line is reported when the log itself is read."""
    events = []
    with suppress(OSError), open(path, "rb", opener=open_plain) as file:
        while line := file.readline(_LINE_BYTES):
            if b'"task_received"' in line or b'"task_done"' in line or b'"task_error"' in line:
                with suppress(ValueError):
                    events.append(task_event_of(first_object(line.removeprefix(b"\xef\xbb\xbf").strip())[0]))
    return [event for event in events if event]
