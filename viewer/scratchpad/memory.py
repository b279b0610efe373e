"""A scratchpad's three files. A log may choose the folder, so nothing else in it is ever read."""

import os
import stat
from dataclasses import dataclass
from pathlib import Path

from pydantic_core import from_json

from viewer.errors import InputError
from viewer.follow.files import Stamp, stamp_of
from viewer.follow.tail import open_plain
from viewer.limits import SCRATCHPAD_FILE_BYTES
from viewer.scratchpad.format import Note, Section, render, within_budget

BLOCKS, MARKDOWN, JOURNAL = "scratchpad_blocks.json", "scratchpad.md", "scratchpad_journal.jsonl"


class ScratchpadError(InputError):
    pass


@dataclass(frozen=True)
class Scratchpad:
    # None where there is no such file.
    blocks: list[Note] | None
    file_text: str | None
    has_journal: bool

    @property
    def exists(self) -> bool:
        return self.blocks is not None or self.file_text is not None

    @property
    def is_flat(self) -> bool:
        """Text that was not written from blocks."""
        text = (self.file_text or "").strip()
        untouched = (
            text.startswith("# Scratchpad") and text.endswith("(empty — write anything here)") and len(text) < 120
        )
        return self.blocks is None and bool(text) and not untouched

    @property
    def text(self) -> str:
        if self.file_text is None and self.blocks:
            return render(self.blocks, journal=self.has_journal)
        return self.file_text or ""

    def section(self, budget: int) -> Section:
        return within_budget(self.text, self.blocks or [], budget, journal=self.has_journal)


class Memory:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        """`folder` holds `memory/`."""
        self.path = Path(folder) / "memory"

    def stamps(self) -> tuple[Stamp | None, ...]:
        return tuple(stamp_of(str(self.path / name)) for name in (BLOCKS, MARKDOWN, JOURNAL))

    def read(self) -> Scratchpad:
        """Raises `ScratchpadError` for files that cannot be trusted: corrupt is never taken for empty."""
        blocks, text = self.text_of(BLOCKS), self.text_of(MARKDOWN)
        return Scratchpad(None if blocks is None else self._parsed(blocks), text, os.path.lexists(self.path / JOURNAL))

    def text_of(self, name: str) -> str | None:
        path = self.path / name
        try:
            if any(step.is_symlink() for step in (path, self.path, self.path.parent)):
                raise ScratchpadError(f"{path} is not read, because it lies behind a symbolic link")
            with open(path, "rb", opener=open_plain) as file:
                if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                    raise ScratchpadError(f"{path} is not read, because it is not a regular file")
                data = file.read(SCRATCHPAD_FILE_BYTES + 1)
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return None
        except OSError as error:
            raise ScratchpadError(f"{path} cannot be read: {error.strerror}") from None
        if len(data) > SCRATCHPAD_FILE_BYTES:
            raise ScratchpadError(f"{path} is larger than the limit of {SCRATCHPAD_FILE_BYTES // 2**20} MB")
        return data.decode("utf-8-sig", errors="replace")

    def _parsed(self, text: str) -> list[Note]:
        try:
            blocks = from_json(text.strip() or "[]")
        except ValueError as error:
            raise ScratchpadError(f"{self.path / BLOCKS} is corrupt, not empty: {error}") from None
        if not isinstance(blocks, list) or not all(isinstance(block, dict) for block in blocks):
            raise ScratchpadError(f"{self.path / BLOCKS} is corrupt, not empty: it is not a list of blocks")
        return blocks
