"""Log text on its way to a terminal."""

import json
import math
import re
import sys
import time
from contextlib import AbstractContextManager
from datetime import datetime

_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class Meter(AbstractContextManager["Meter"]):
    """Progress, on a terminal, once the work has taken a moment."""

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


def inert(text: str) -> str:
    """Colour and cursor codes are dropped, and any other control character is spelled out."""
    plain = _ESCAPE_SEQUENCE.sub("", text.replace("\r\n", "\n"))
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], plain)


def say(text: str = "") -> None:
    print(inert(text))


def warn(text: str) -> None:
    print(f"session-viewer: {inert(text)}", file=sys.stderr)


def when(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}Z" if moment else "no time"


def as_json(value: object) -> str:
    """ASCII only, so that no control character gets through."""
    return json.dumps(value, indent=2, sort_keys=True).replace("\x7f", "\\u007f")
