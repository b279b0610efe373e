"""`session-viewer send --database`."""

import re
import signal
import socket
from argparse import Namespace
from functools import partial

from viewer.cli.configuration import Config
from viewer.cli.terminal import say, warn
from viewer.errors import InputError
from viewer.follow.files import printable
from viewer.model.machines import machine_name
from viewer.remote.postgres.address import Address
from viewer.remote.postgres.database_sender import DatabaseSender
from viewer.remote.project_filter import ProjectFilter
from viewer.remote.sender import Sender
from viewer.render.phrases import counted
from viewer.sources.roots import roots_for

_WHOLE = "Logs are sent whole, secrets included, and all the database's viewers can read them."


def send_to_database(arguments: Namespace, config: Config) -> int:
    if not arguments.to_database:
        raise InputError("--database: the URL is empty")
    # The config file's paths say what to view, which is no agreement to share it.
    if not (arguments.paths or arguments.project or arguments.all):
        raise InputError(f"{_WHOLE} Say which to send: PATHs, --project or --all")
    # An empty path means the current folder, so a shell variable that is not set would share every log below it.
    if "" in arguments.paths:
        raise InputError("a PATH is empty, so nothing was sent")
    if arguments.all and (arguments.paths or arguments.project):
        raise InputError("--all cannot be combined with PATHs or --project")
    address, roots, name = Address(arguments.to_database), roots_for(config.paths), arguments.machine or _host_name()
    projects = ProjectFilter(arguments.project) if arguments.project else None
    make_sender = partial(Sender, roots, notifications=not config.poll, projects=projects)
    sender = DatabaseSender(address, name, make_sender, warn)
    which = f"the sessions of {', '.join(map(printable, arguments.project))}" if projects else "the logs"
    say(f"Sending {which} in {', '.join(map(printable, roots))} to the database {address.label}, as {name}.")
    say(_WHOLE, flush=True)
    for number in () if arguments.once else (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, partial(_stop, sender))
    sender.run(once=arguments.once)
    if arguments.once:
        say(f"Done: the database has {counted(sender.files, 'file')}." if sender.files else "No log was found.")
    return 0


def _stop(sender: DatabaseSender, number: int, _: object) -> None:
    """The sender tells the database that it has stopped. If that hangs, a second signal ends the process."""
    signal.signal(number, signal.SIG_DFL)
    sender.stopped.set()


def _host_name() -> str:
    try:
        return machine_name(re.sub(r"[^A-Za-z0-9_-]", "-", socket.gethostname().partition(".")[0])[:64])
    except ValueError:
        raise InputError("this host's name cannot name a machine; give one with --machine") from None
