"""Matching a chat message that names no task with the task that it started, which logs the same text again.

Either may be read first, and a block cannot change sessions. So the message is replaced by a pointer to its task.
"""

import json
from datetime import datetime, timedelta
from typing import Any

from viewer.agents.interleaved import Interleaved
from viewer.model.ids import digest

NO_TASK = "Outside any task"

# A task that is received within this time after a message with its text was started by that message.
_WITHIN = timedelta(minutes=1)


def note_message(adapter: Interleaved[Any], block_id: str, words: str, time: datetime) -> None:
    _remember(adapter, "message", words, time, block_id)
    _match(adapter, words)


def note_task(adapter: Interleaved[Any], task: str, words: str, time: datetime) -> None:
    _remember(adapter, "task", words, time, task)
    _match(adapter, words)


def _match(adapter: Interleaved[Any], words: str) -> None:
    tasks = sorted(_recall(adapter, "task", words))
    for sent, block_id in _recall(adapter, "message", words) if tasks else []:
        task = next((task for received, task in tasks if 0 <= received - sent <= _WITHIN.total_seconds()), None)
        draft = adapter.session_for(NO_TASK)
        if task and (block := draft.get(block_id)):
            draft.session.pointer_count += block.type == "user"
            block.type, block.label, block.level, block.text = "system", "Message", "info", f"It started task {task}."
            draft.put(block)


def _recall(adapter: Interleaved[Any], kind: str, words: str) -> list[tuple[float, str]]:
    return [(time, name) for time, name in json.loads(adapter.batch.recall(_key(kind, words)) or "[]")]


def _remember(adapter: Interleaved[Any], kind: str, words: str, time: datetime, name: str) -> None:
    adapter.batch.remember(_key(kind, words), json.dumps([*_recall(adapter, kind, words), (time.timestamp(), name)]))


def _key(kind: str, words: str) -> str:
    return f"{kind} with text {digest(words.strip())}"
