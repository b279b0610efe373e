"""`session-viewer send`."""

import os
import sys
from argparse import Namespace

from viewer.cli.configuration import load_config
from viewer.errors import InputError
from viewer.remote.pipe_sender import PipeSender
from viewer.sources.roots import roots_for


def run(arguments: Namespace) -> int:
    config = load_config(arguments)
    if arguments.to_database is not None:
        # Imported here, since it needs psycopg.
        from viewer.cli.send_to_database import send_to_database

        return send_to_database(arguments, config)
    if given := [flag for flag in ("machine", "project", "all", "once") if getattr(arguments, flag)]:
        raise InputError(f"--{given[0]} needs --database")
    roots = roots_for(config.paths)
    if sys.stdout.isatty():
        raise InputError(
            "`send` speaks to a viewer, not to a terminal. Start that viewer with --remote, or give --database."
        )
    # Not `sys.stdin`: at exit, Python would wait for the thread that is reading it.
    source, sink = os.fdopen(os.dup(sys.stdin.fileno()), "rb"), os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    PipeSender(source, sink, config.state_folder).run(roots, notifications=not config.poll)
    return 0
