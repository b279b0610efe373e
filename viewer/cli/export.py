"""`session-viewer export`."""

import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from viewer.cli.configuration import load_config
from viewer.cli.reading import read_once
from viewer.cli.terminal import Meter, say
from viewer.errors import InputError
from viewer.export.document import format_for, pieces
from viewer.export.selection import select
from viewer.follow.files import printable
from viewer.hits.evaluate import Evaluator
from viewer.model.sessions import Session
from viewer.render.environment import environment
from viewer.render.phrases import counted, masking_note
from viewer.rules.loader import load_rules
from viewer.sources.kept_folder import KeptFolder
from viewer.sources.roots import roots_for
from viewer.store.store import Store

_MAX_LISTED_SESSIONS = 10


def run(arguments: Namespace) -> int:
    config, out = load_config(arguments), Path(arguments.output)
    format, masked = format_for(out.suffix[1:]), not arguments.reveal_secrets
    # Jinja would write compiled templates to disk, and this command must leave no state behind.
    environment.bytecode_cache = None
    kept_folder = KeptFolder(config.state_folder)
    with read_once(
        [arguments.path], Evaluator(load_rules(config.rules, config.rules_folder), config.history), kept_folder
    ) as store:
        session = _choose_session(store, arguments.session)
        places = kept_folder.with_copies(roots_for([arguments.path], kept_folder, families=True))
        selection = select(store, places, session, arguments.first, arguments.last, arguments.hit)
        size = selection.size
        _write(out, pieces(selection, format, masked=masked), size)
    say(f"Wrote {counted(size, 'block')} to {printable(str(out))}. {masking_note(masked)}")
    return 0


def _choose_session(store: Store, wanted: str) -> Session:
    """`wanted` is an id, or a prefix that only one id has."""
    sessions = store.sessions.latest(tops=not wanted)
    matching = [one for one in sessions if wanted.lower() in (one.id.lower(), one.native_id.lower())]
    matching = matching or [one for one in sessions if one.id.startswith(wanted.lower())]
    tops = [one for one in matching if one.parent not in {other.id for other in matching}]
    if len(tops) == 1:
        return tops[0]
    if not tops:
        raise InputError(f"there is no session {wanted} in that path" if wanted else "there is no session to export")
    listed = "".join(f"\n  {one.id}  {one.title}" for one in tops[:_MAX_LISTED_SESSIONS])
    raise InputError(f"there are {len(tops):,} sessions; choose one with --session. The latest:{listed}")


def _write(out: Path, text: Iterator[str], size: int) -> None:
    """Write to a temporary file and rename it, so that a failure leaves an existing file unchanged."""
    partial = out.with_name(f".{out.name}.{os.getpid()}.partial")
    try:
        with partial.open("w", encoding="utf-8", newline="\n") as file, Meter("Writing blocks", size) as meter:
            for number, piece in enumerate(text):
                file.write(piece)
                meter.show(number)
        partial.replace(out)
    except OSError as error:
        raise InputError(f"{printable(str(out))} cannot be written: {error.strerror}") from None
    finally:
        with suppress(OSError):
            partial.unlink()
