"""`session-viewer scratchpad`."""

import os
import shlex
import sys
from argparse import Namespace
from itertools import pairwise
from pathlib import Path

from viewer.cli.terminal import say, terminal_safe, warn, writing_output
from viewer.follow.files import printable
from viewer.limits import SCRATCHPAD_FILE_BYTES
from viewer.render.phrases import counted
from viewer.scratchpad.memory import Memory, ScratchpadError
from viewer.scratchpad.writer import append_block

_USUAL_FOLDER = ".scratchpad"


def run(arguments: Namespace) -> int:
    # Symbolic links are followed here, because the user chose this folder.
    folder = os.path.realpath(arguments.dir or _USUAL_FOLDER)
    if not arguments.dir and (above := _scratchpad_above(Path.cwd())):
        warn(
            f"there is a scratchpad further up, which sessions started in {printable(str(above.parent))} show;"
            f" to use it instead of this folder's, add --dir {shlex.quote(printable(str(above)))}"
        )
    if arguments.action == "add":
        added = append_block(folder, _text(arguments.text), arguments.source)
        evicted = f"; {counted(len(added.evicted), 'older block')} moved to the journal" if added.evicted else ""
        say(f"Added. The scratchpad holds {counted(len(added.blocks), 'block')}{evicted}.")
        return 0
    memory = Memory(folder)
    scratchpad = memory.read_settled()
    if not scratchpad.exists:
        raise ScratchpadError(f"there is no scratchpad in {memory.path}; `scratchpad add` starts one")
    section = scratchpad.section(arguments.budget)
    if section.gap and scratchpad.generation == "fold":
        warn("this gap is a preview: a scratchpad that folds is never trimmed")
    text = section.text
    # A program gets the exact text; a terminal gets it without control characters.
    with writing_output():
        sys.stdout.buffer.write((terminal_safe(text) if sys.stdout.isatty() else text).encode())
    return 0


def _scratchpad_above(folder: Path) -> Path | None:
    """The nearest one in a parent folder. The search ends at the top of a repository or worktree."""
    for inner, parent in pairwise([folder, *folder.parents]):
        if os.path.lexists(inner / ".git"):
            break
        if any(Memory(parent / _USUAL_FOLDER).stamps()):
            return parent / _USUAL_FOLDER
    return None


def _text(given: str) -> str:
    data = sys.stdin.buffer.read(SCRATCHPAD_FILE_BYTES) if given == "-" else os.fsencode(given)
    try:
        # Input that fills the limit may be cut within a character; the writer refuses it for its size.
        return data.decode("utf-8-sig", errors="strict" if len(data) < SCRATCHPAD_FILE_BYTES else "replace")
    except UnicodeDecodeError as error:
        raise ScratchpadError(f"the block is not valid UTF-8 text (at byte {error.start + 1})") from None
