"""A scratchpad's three files. A log may choose the folder, so nothing else in it is ever read."""

import os
import re
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal

from pydantic_core import from_json

from viewer.errors import InputError
from viewer.follow.files import Stamp, printable, stamp_of
from viewer.follow.tail import open_plain
from viewer.limits import SCRATCHPAD_BUDGET, SCRATCHPAD_FILE_BYTES
from viewer.scratchpad.format import Note, Section, Style, content_of, render, with_unix_newlines, within_budget
from viewer.scratchpad.journal import Journal

BLOCKS, MARKDOWN, JOURNAL = "scratchpad_blocks.json", "scratchpad.md", "scratchpad_journal.jsonl"
# Files that disagree for longer than this were not caught between two writes.
SETTLE_S = 1.0

Generation = Literal["flat", "capped", "fold"]

_HEAD = re.compile(r"## Scratchpad \(working memory — (\d+)(/10 blocks| blocks?, [\d,]+ characters?)\)")
_CALLED_CORRUPT = re.compile(rf"# Scratchpad\s+⚠️ {BLOCKS} exists but could not be parsed")
_UNTOUCHED = re.compile(r"\s*(# Scratchpad\s+UpdatedAt: \S+\s+\(empty — write anything here\)\s*)?")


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
    def generation(self) -> Generation:
        """Told by the data, as the changes to Ouroboros landed one by one."""
        head = _HEAD.match(self.file_text or "")
        emptied = head and self.blocks == []
        if not (self.blocks or emptied or _UNTOUCHED.fullmatch(self.file_text or "")):
            return "flat"
        if head:
            return "capped" if head[2].startswith("/") else "fold"
        return "fold" if any(block.get("source") == "fold" for block in self.blocks or []) else "capped"

    @property
    def style(self) -> Style:
        return Style(self.has_journal, folds=self.generation == "fold")

    @property
    def agrees(self) -> bool:
        """Whether `scratchpad.md` shows the blocks that the blocks file holds."""
        text, head = with_unix_newlines(self.file_text or ""), _HEAD.match(self.file_text or "")
        if not self.blocks:
            return not head or head[1] == "0"
        if not head or head[1] != str(len(self.blocks)):
            return False
        return all(with_unix_newlines(content_of(block)) in text for block in self.blocks)

    @property
    def text(self) -> str:
        return render(self.blocks, self.style) if self.file_text is None and self.blocks else self.file_text or ""

    def holding(self, blocks: list[Note]) -> "Scratchpad":
        """The scratchpad as its writer would have left it with these blocks. With none, it may not have existed."""
        return Scratchpad(blocks or None, render(blocks, self.style) if blocks else None, self.has_journal)

    def is_preview(self, budget: int) -> bool:
        """The agent has another budget, so a gap at this one is not a loss that it had."""
        return budget != SCRATCHPAD_BUDGET

    def section(self, budget: int) -> Section:
        # The newest generation trims nothing.
        trims = self.generation != "fold" or self.is_preview(budget)
        return within_budget(self.text, (self.blocks or []) if trims else [], budget, self.style)


class Memory:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        """`folder` holds `memory/`."""
        self.path = Path(folder) / "memory"

    def stamps(self) -> tuple[Stamp | None, ...]:
        return tuple(stamp_of(str(self.path / name)) for name in (BLOCKS, MARKDOWN, JOURNAL))

    def read(self) -> Scratchpad:
        """Raises `ScratchpadError` for files that cannot be trusted: corrupt is never taken for empty."""
        with self._opened(BLOCKS) as blocks, self._opened(MARKDOWN) as markdown:
            text = self._whole(markdown, MARKDOWN).decode("utf-8-sig", errors="replace") if markdown else None
            data = self._whole(blocks, BLOCKS) if blocks else None
        return Scratchpad(self._parsed(data, text or ""), text, os.path.lexists(self.path / JOURNAL))

    def is_settling(self) -> bool:
        """Whether the files look wrong and were written a moment ago, so that a writer may still be at work."""
        changed = max((stamp.changed_ns for stamp in self.stamps() if stamp), default=0)
        if abs(time.time() - changed / 1e9) > SETTLE_S:
            return False
        try:
            return not self.read().agrees
        except ScratchpadError:
            return True

    def read_settled(self) -> Scratchpad:
        deadline = time.monotonic() + SETTLE_S
        while self.is_settling() and time.monotonic() < deadline:
            time.sleep(0.02)
        return self.read()

    def journal(self) -> Journal:
        with self._opened(JOURNAL) as file:
            if file is None:
                return Journal()
            start = file.seek(max(0, file.seek(0, os.SEEK_END) - SCRATCHPAD_FILE_BYTES))
            return Journal.parse(file.read(SCRATCHPAD_FILE_BYTES), cut=start > 0)

    @contextmanager
    def _opened(self, name: str) -> Iterator[BinaryIO | None]:
        path = self.path / name
        try:
            if any(step.is_symlink() for step in (path, self.path, self.path.parent)):
                raise self._error(name, "is not read, because it lies behind a symbolic link")
            if not os.path.exists(path):
                yield None
                return
            with open(path, "rb", opener=open_plain) as file:
                if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                    raise self._error(name, "is not read, because it is not a regular file")
                yield file
        except OSError as error:
            raise self._error(name, f"cannot be read: {error.strerror}") from None

    def _whole(self, file: BinaryIO, name: str) -> bytes:
        if os.fstat(file.fileno()).st_size > SCRATCHPAD_FILE_BYTES:
            raise self._error(name, f"is larger than the limit of {SCRATCHPAD_FILE_BYTES // 2**20} MB")
        return file.read(SCRATCHPAD_FILE_BYTES)

    def _parsed(self, data: bytes | None, markdown: str) -> list[Note] | None:
        if data is None or not data.decode("utf-8-sig", errors="replace").strip():
            head, state = _HEAD.match(markdown), "missing" if data is None else "blank"
            if head and head[1] != "0":
                raise self._corrupt(f"it is {state}, but {MARKDOWN} lists blocks")
            # Ouroboros takes anything longer than `[]` that holds no blocks for corrupt.
            if len(data or b"") > len("[]") or (data is not None and _CALLED_CORRUPT.match(markdown)):
                raise self._corrupt("it is blank")
            return None if data is None else []
        try:
            blocks = from_json(data.decode("utf-8-sig").strip())
        except ValueError as error:
            raise self._corrupt(str(error)) from None
        if not isinstance(blocks, list) or not all(isinstance(block, dict) for block in blocks):
            raise self._corrupt("it is not a list of blocks")
        return blocks

    def _corrupt(self, how: str) -> ScratchpadError:
        return self._error(BLOCKS, f"is corrupt ({how}); restore or repair it")

    def _error(self, name: str, told: str) -> ScratchpadError:
        return ScratchpadError(f"{printable(str(self.path / name))} {told}")
