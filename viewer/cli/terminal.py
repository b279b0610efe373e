"""Writing to the standard streams, without letting untrusted text control a terminal."""

import io
import json
import math
import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import datetime

from viewer.errors import InputError

_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class Meter(AbstractContextManager["Meter"]):
    """A progress line on standard error. It appears only on a terminal, and only after half a second."""

    def __init__(self, what: str, total: int) -> None:
        self._what, self._total = what, total
        self._due, self._shown = time.monotonic() + 0.5 if sys.stderr.isatty() else math.inf, False

    def show(self, done: int) -> None:
        if time.monotonic() >= self._due:
            self._due, self._shown = time.monotonic() + 0.1, True
            print(f"\r{self._what}: {min(done, self._total):,} of {self._total:,}", end="", file=sys.stderr, flush=True)

    def __exit__(self, *error: object) -> None:
        if self._shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def prepare_streams() -> None:
    """Output is UTF-8 in any locale. A stream that the caller closed (`>&-`) is None, and becomes the null device."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.open(os.devnull, os.O_RDWR), mode, closefd=False))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")


def drop_unwritable_output() -> None:
    """Otherwise Python would try to write it again at exit, print an error and change the exit status."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def writing_output() -> Iterator[None]:
    """Report a failed write to standard output, such as on a full disk, as an `InputError`."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write the output: {error.strerror}") from None


def terminal_safe(text: str) -> str:
    """Colour and cursor codes are dropped, and any other control character is spelled out."""
    plain = _ESCAPE_SEQUENCE.sub("", text.replace("\r\n", "\n"))
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], plain)


def say(text: str = "", *, end: str = "\n", flush: bool = False) -> None:
    with writing_output():
        print(terminal_safe(text), end=end, flush=flush)


def warn(text: str) -> None:
    """If standard error cannot be written, there is nowhere left to report that."""
    with suppress(OSError):
        print(f"session-viewer: {terminal_safe(text)}", file=sys.stderr)


def when(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}Z" if moment else "no time"


def as_json(value: object) -> str:
    """The result is ASCII with every control character escaped, so it is safe to print."""
    return json.dumps(value, indent=2, sort_keys=True).replace("\x7f", "\\u007f")
