"""`session-viewer scratchpad`."""

import os
import sys
from argparse import Namespace

from viewer.cli.terminal import say, terminal_safe, warn, writing_output
from viewer.limits import SCRATCHPAD_FILE_BYTES
from viewer.render.phrases import counted
from viewer.scratchpad.memory import Memory, ScratchpadError
from viewer.scratchpad.writer import append_block


def run(arguments: Namespace) -> int:
    # Symbolic links are followed here, because the user chose this folder.
    folder = os.path.realpath(arguments.dir)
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


def _text(given: str) -> str:
    data = sys.stdin.buffer.read(SCRATCHPAD_FILE_BYTES) if given == "-" else os.fsencode(given)
    try:
        # Input that fills the limit may be cut within a character; the writer refuses it for its size.
        return data.decode("utf-8-sig", errors="strict" if len(data) < SCRATCHPAD_FILE_BYTES else "replace")
    except UnicodeDecodeError as error:
        raise ScratchpadError(f"the block is not valid UTF-8 text (at byte {error.start + 1})") from None
