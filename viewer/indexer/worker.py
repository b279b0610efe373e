"""A worker process, and what it is asked to do. It ends when its standard input does."""

import gc
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from viewer.indexer.ahead import Ahead
from viewer.model.buffer import ReplayBuffer
from viewer.sources.batch import Batch, Task, read
from viewer.store.index import open_shared
from viewer.store.search_index import index_next_blocks


def read_stretch(index: Path, task: Task, before: Batch | None) -> Batch:
    """`before` is the stretch before this one, if that may not have been committed yet."""
    if task.checkpoint is None:
        stretch = read(task, None)
    else:
        with open_shared(index) as store:
            store.db.execute("BEGIN")
            stretch = read(task, Ahead(store, before) if before else store)
    for changes, _ in stretch.sessions:
        # The rows hold the blocks, and a replay buffer that misses events is filled from the store.
        changes.blocks, changes.events = {}, ReplayBuffer(1, changes.session.last_event)
    return stretch


def index_words(index: Path, most_chars: int) -> int:
    with open_shared(index) as store:
        return index_next_blocks(store.db, most_chars)


def _answer(function: Callable[..., object], arguments: tuple[object, ...]) -> bytes:
    try:
        return pickle.dumps((function(*arguments), None))
    except Exception as error:
        return pickle.dumps((None, error))


def _listen(orders: SimpleQueue[Any]) -> None:
    """On a thread of its own, so that the worker ends with the server even in the middle of a task."""
    try:
        while True:
            orders.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(int(sys.argv[1]))
    # Nearly all that is made here is freed by its count, so looking for cycles often is a waste.
    gc.freeze()
    gc.set_threshold(50_000)
    orders: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=[orders], daemon=True).start()
    while True:
        sys.stdout.buffer.write(_answer(*orders.get()))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
