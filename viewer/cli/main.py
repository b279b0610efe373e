"""The command line. Each command's module is imported only when it runs, so that --help is instant."""

import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence
from types import ModuleType

from viewer.cli.arguments import parse
from viewer.cli.terminal import warn
from viewer.errors import InputError


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    arguments = parse(list(sys.argv[1:] if argv is None else argv))
    try:
        status: int = _imported(f"viewer.cli.{arguments.command}").run(arguments)
        sys.stdout.flush()
    except InputError as error:
        warn(str(error))
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status


def _imported(name: str) -> ModuleType:
    """Importing makes many objects and no garbage, so looking for some would only slow the start."""
    gc.disable()
    try:
        return importlib.import_module(name)
    finally:
        gc.enable()
