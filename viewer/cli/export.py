"""`session-viewer export`."""

import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from viewer.cli.configuration import load_config
from viewer.cli.configured_rules import load_configured_rules
from viewer.cli.reading import choose_session, read_once
from viewer.cli.terminal import Meter, say
from viewer.errors import InputError
from viewer.export.document import format_for, pieces
from viewer.export.selection import select
from viewer.follow.files import printable
from viewer.hits.evaluate import Evaluator
from viewer.render.environment import environment
from viewer.render.phrases import counted, masking_note
from viewer.sources.kept_folder import KeptFolder
from viewer.sources.roots import roots_for


def run(arguments: Namespace) -> int:
    config, out = load_config(arguments), Path(arguments.output)
    format, masked = format_for(out.suffix[1:]), not arguments.reveal_secrets
    # Jinja would write compiled templates to disk, and this command must leave no state behind.
    environment.bytecode_cache = None
    kept_folder = KeptFolder(config.state_folder)
    with read_once(
        [arguments.path],
        Evaluator(load_configured_rules(config, arguments), config.history),
        kept_folder,
    ) as store:
        session = choose_session(store, arguments.session)
        places = kept_folder.with_copies(roots_for([arguments.path], kept_folder, families=True))
        selection = select(store, places, session, arguments.first, arguments.last, arguments.hit)
        size = selection.size
        _write(out, pieces(selection, format, masked=masked), size)
    say(f"Wrote {counted(size, 'block')} to {printable(str(out))}. {masking_note(masked)}")
    return 0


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
