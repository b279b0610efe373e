"""A worker process, and the two things that it is asked to do. It ends when its standard input does."""

import gc
import os
import pickle
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from viewer.live.reading import Stretch, Task, read
from viewer.model.buffer import ReplayBuffer
from viewer.store.index import visiting
from viewer.store.words import enter_words


def read_stretch(index: Path, task: Task) -> Stretch:
    if task.checkpoint is None:
        stretch = read(task, None)
    else:
        with visiting(index) as store:
            store.db.execute("BEGIN")
            stretch = read(task, store)
    for changes, _ in stretch.sessions:
        # The rows hold the blocks, and a replay buffer that misses events is filled from the store.
        changes.blocks, changes.events = {}, ReplayBuffer(1, changes.session.last_event)
    return stretch


def index_words(index: Path, most_chars: int) -> int:
    with visiting(index) as store:
        return enter_words(store.db, most_chars)


def _answer(function: Callable[..., object], arguments: tuple[object, ...]) -> bytes:
    try:
        return pickle.dumps((function(*arguments), None))
    except Exception as error:
        return pickle.dumps((None, error))


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        # Whatever a live session needs comes first.
        os.nice(10)
    # Nearly all that is made here is freed by its count, so looking for cycles often is a waste.
    gc.freeze()
    gc.set_threshold(50_000)
    with suppress(EOFError):
        while True:
            sys.stdout.buffer.write(_answer(*pickle.load(sys.stdin.buffer)))
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
