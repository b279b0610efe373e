"""The public Python API. docs/python.md describes it; every other module may change between releases."""

import os

from viewer.limits import SCRATCHPAD_BUDGET
from viewer.model.buffer import ReplayBuffer
from viewer.model.calls import Call
from viewer.rules.history import ToolHistory
from viewer.scratchpad.memory import Memory, ScratchpadError
from viewer.scratchpad.writer import append_block

__all__ = ["Call", "ReplayBuffer", "ScratchpadError", "ToolHistory", "add_to_scratchpad", "scratchpad_text"]


def add_to_scratchpad(text: str, folder: str | os.PathLike[str] = ".scratchpad", *, source: str = "task") -> None:
    """Append a block. Once this returns, the block is on disk. On `ScratchpadError`, nothing has changed."""
    append_block(os.path.realpath(folder), text, source)


def scratchpad_text(folder: str | os.PathLike[str] = ".scratchpad", *, budget: int = SCRATCHPAD_BUDGET) -> str:
    """The header, a blank line and the body, as a model should receive them; "" if there is no scratchpad."""
    scratchpad = Memory(os.path.realpath(folder)).read_settled()
    return scratchpad.section(budget).text if scratchpad.exists else ""
