"""Which task was running when. The flat generation names none on its progress, answers and timeouts."""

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


class Turn(NamedTuple):
    """A task's start or end."""

    time: datetime
    ends: bool
    task: str


def task_of(row: Json) -> str:
    return text(mapping(row.get("task")).get("id") or row.get("task_id"))


def turn_of(row: Json) -> Turn | None:
    ends, time, task = _ENDS.get(text(row.get("type"))), moment(row.get("ts")), task_of(row)
    return Turn(time, ends, task) if time and task and ends is not None else None


def timeline_of(folder: str) -> dict[Turn, str]:
    """Each turn in order, with the task that runs after it if exactly one does.

    This looks ahead in the events, because the chat is read before them and a block cannot change sessions.
    """
    paths = [str(path) for inner in ("", "logs", "archive") for path in Path(folder, inner).glob("events*.jsonl")]
    running: set[str] = set()
    timeline = {}
    for turn in sorted(turn for path in paths if os.path.isfile(path) for turn in _turns_in(path, stamp_of(path))):
        (running.discard if turn.ends else running.add)(turn.task)
        timeline[turn] = next(iter(running)) if len(running) == 1 else ""
    return timeline


@lru_cache(maxsize=256)
def _turns_in(path: str, stamp: Stamp | None) -> list[Turn]:
    """`stamp` keys the cache. A bad file or line is reported when the log itself is read."""
    turns = []
    with suppress(OSError), open(path, "rb", opener=open_plain) as file:
        while line := file.readline(_LINE_BYTES):
            if b'"task_received"' in line or b'"task_done"' in line or b'"task_error"' in line:
                with suppress(ValueError):
                    turns.append(turn_of(first_object(line.removeprefix(b"\xef\xbb\xbf").strip())[0]))
    return [turn for turn in turns if turn]
