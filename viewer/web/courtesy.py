"""Long work that must not hold up a new line."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_USUAL_S, _BRIEF_S = sys.getswitchinterval(), 0.0003
_lock, _workers = threading.Lock(), 0


@contextmanager
def giving_way() -> Iterator[None]:
    """A line lets go of the interpreter at each of its queries, and would wait 5 ms for it each time.

    Switching this often all the time would slow a busy server.
    """
    _count(1)
    try:
        yield
    finally:
        _count(-1)


def _count(step: int) -> None:
    global _workers
    with _lock:
        _workers += step
        sys.setswitchinterval(_BRIEF_S if _workers else _USUAL_S)
