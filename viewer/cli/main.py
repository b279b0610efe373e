"""Runs a command, and turns every way in which it can end into an exit status.

A command's module is imported only when it runs, so that `--help` is instant.
"""

import gc
import importlib
import sys
from collections.abc import Sequence
from types import ModuleType

from viewer.cli.arguments import parse
from viewer.cli.terminal import drop_unwritable_output, prepare_streams, warn, writing_output
from viewer.errors import InputError

# 1 is not among these: it means only that `check` found hits, or that `review` found no passing tests.
BAD_INPUT = 2
INTERNAL_ERROR = 70
INTERRUPTED = 130
PIPE_CLOSED = 141


def main(argv: Sequence[str] | None = None) -> int:
    prepare_streams()
    try:
        return _run(list(sys.argv[1:] if argv is None else argv))
    except InputError as error:
        warn(str(error))
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # The reader, such as `head`, needs no more.
        return PIPE_CLOSED
    except OSError as error:
        warn(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error))
        return BAD_INPUT
    except Exception:
        import traceback

        warn(f"internal error\n{traceback.format_exc().rstrip()}")
        return INTERNAL_ERROR
    finally:
        drop_unwritable_output()


def _run(argv: list[str]) -> int:
    try:
        arguments = parse(argv)
        status: int = _import_command(arguments.command).run(arguments)
        return status
    finally:
        with writing_output():
            sys.stdout.flush()


def _import_command(name: str) -> ModuleType:
    """The garbage collector is paused meanwhile: importing makes many objects and no garbage."""
    gc.disable()
    try:
        return importlib.import_module(f"viewer.cli.{name}")
    finally:
        gc.enable()
