"""Long work that must not hold up a new line."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

_USUAL_S, _BRIEF_S = sys.getswitchinterval(), 0.0003


@contextmanager
def giving_way() -> Iterator[None]:
    """A line lets go of the interpreter at each of some thirty queries, and would wait 5 ms for it each time.

    Switching this often all the time would slow a busy server.
    """
    sys.setswitchinterval(_BRIEF_S)
    try:
        yield
    finally:
        sys.setswitchinterval(_USUAL_S)
