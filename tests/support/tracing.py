"""Observing the product's Python code as it runs, without changing it."""

import sys
import threading
from contextlib import contextmanager
from functools import cache

FILE_OPERATIONS = {"open", "fstat", "read", "write", "utime", "replace"}


_recorders = []


@cache
def _watch_opens():
    """An audit hook cannot be removed, so it is added once, by the first test that needs it."""

    def hook(event, arguments):
        if _recorders and event in ("open", "sqlite3.connect"):
            _recorders[-1].add(str(arguments[0]))

    sys.addaudithook(hook)


@contextmanager
def files_opened():
    """A set of the paths that this process opens in the block, by whatever means."""
    _watch_opens()
    _recorders.append(set())
    try:
        yield _recorders[-1]
    finally:
        _recorders.pop()


def _is_in(package, frame):
    return frame.f_code.co_filename.startswith(package.__path__[0])


@contextmanager
def before_each_file_operation(package, action):
    """Call `action` whenever the package, on this thread, is about to open, read, write or rename a file."""

    def profile(frame, event, function):
        if event == "c_call" and function.__name__ in FILE_OPERATIONS and _is_in(package, frame):
            action()

    earlier = sys.getprofile()
    sys.setprofile(profile)
    try:
        yield
    finally:
        sys.setprofile(earlier)


@contextmanager
def lines_run(package):
    """A list with an item for each line that the package runs, on this thread and on threads started in the block.

    Its length measures work, and unlike a time it does not depend on the machine.
    """
    lines = []

    def trace(frame, event, argument):
        if event == "line":
            lines.append(frame.f_lineno)
        return trace if _is_in(package, frame) else None

    earlier, earlier_for_threads = sys.gettrace(), threading.gettrace()
    sys.settrace(trace)
    threading.settrace(trace)
    try:
        yield lines
    finally:
        sys.settrace(earlier)
        threading.settrace(earlier_for_threads)
