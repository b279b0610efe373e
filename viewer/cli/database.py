"""`session-viewer database`."""

from argparse import Namespace

from viewer.cli.configuration import load_config
from viewer.cli.terminal import say
from viewer.errors import InputError
from viewer.remote.postgres.address import Address
from viewer.remote.postgres.prune import prune
from viewer.remote.postgres.schema import FORMAT
from viewer.render.phrases import counted


def run(arguments: Namespace) -> int:
    if not (url := load_config(arguments).database):
        raise InputError("name the database with --database URL")
    address = Address(url)
    with address.connect() as db:
        if arguments.action == "init":
            say(f"The database {address.label} is ready, in format {FORMAT}.")
            return 0
        pruned = prune(db, arguments.older_than, arguments.machine, dry_run=arguments.dry_run)
    if arguments.machine and not pruned:
        raise InputError(f"this role has no machine named {arguments.machine}")
    verb = "Would remove" if arguments.dry_run else "Removed"
    for one in pruned:
        if one.is_gone:
            say(f"{verb} {one.machine} with its {counted(one.files, 'file')}.")
        elif one.files:
            say(f"{verb} {counted(one.files, 'file')} that {one.machine} no longer sends.")
    if not any(one.is_gone or one.files for one in pruned):
        say(f"Nothing to remove from the {counted(len(pruned), 'machine')} that this role may change.")
    return 0
