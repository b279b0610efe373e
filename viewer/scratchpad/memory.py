"""Reads a scratchpad's three files. The folder's path can come from a log, so no other file in it is ever read."""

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
from viewer.scratchpad.format import RawBlock, Section, Style, content_of, render, with_unix_newlines, within_budget
from viewer.scratchpad.journal import Journal

BLOCKS, MARKDOWN, JOURNAL = "scratchpad_blocks.json", "scratchpad.md", "scratchpad_journal.jsonl"
# A writer replaces the files one after another, so they may disagree for this long before that is reported.
SETTLE_S = 1.0

Generation = Literal["flat", "capped", "fold"]

_HEADING = re.compile(r"## Scratchpad \(working memory — (\d+)(/10 blocks| blocks?, [\d,]+ characters?)\)")
_CORRUPTION_NOTICE = re.compile(rf"# Scratchpad\s+⚠️ {BLOCKS} exists but could not be parsed")
_EMPTY_TEMPLATE = re.compile(r"\s*(# Scratchpad\s+UpdatedAt: \S+\s+\(empty — write anything here\)\s*)?")


class ScratchpadError(InputError):
    pass


@dataclass(frozen=True)
class Scratchpad:
    # None where there is no such file.
    blocks: list[RawBlock] | None
    file_text: str | None
    has_journal: bool

    @property
    def exists(self) -> bool:
        return self.blocks is not None or self.file_text is not None

    @property
    def generation(self) -> Generation:
        """Which of Ouroboros's three formats this is. The files have no version, so it is inferred from their text."""
        heading = _HEADING.match(self.file_text or "")
        emptied = heading and self.blocks == []
        if not (self.blocks or emptied or _EMPTY_TEMPLATE.fullmatch(self.file_text or "")):
            return "flat"
        if heading:
            return "capped" if heading[2].startswith("/") else "fold"
        return "fold" if any(block.get("source") == "fold" for block in self.blocks or []) else "capped"

    @property
    def style(self) -> Style:
        return Style(self.has_journal, folds=self.generation == "fold")

    @property
    def files_match(self) -> bool:
        """Whether `scratchpad.md` shows the blocks that the blocks file holds."""
        text, heading = with_unix_newlines(self.file_text or ""), _HEADING.match(self.file_text or "")
        if not self.blocks:
            return not heading or heading[1] == "0"
        if not heading or heading[1] != str(len(self.blocks)):
            return False
        return all(with_unix_newlines(content_of(block)) in text for block in self.blocks)

    @property
    def text(self) -> str:
        return render(self.blocks, self.style) if self.file_text is None and self.blocks else self.file_text or ""

    def with_blocks(self, blocks: list[RawBlock]) -> "Scratchpad":
        """This scratchpad as it would be with other blocks. With no blocks it counts as not existing."""
        return Scratchpad(blocks or None, render(blocks, self.style) if blocks else None, self.has_journal)

    def is_preview(self, budget: int) -> bool:
        """Whether `budget` differs from the agent's own, so that a gap shown at it is only hypothetical."""
        return budget != SCRATCHPAD_BUDGET

    def section(self, budget: int) -> Section:
        # Ouroboros never trims the "fold" generation, so we do that only for a preview.
        trims = self.generation != "fold" or self.is_preview(budget)
        return within_budget(self.text, (self.blocks or []) if trims else [], budget, self.style)


class Memory:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        """`folder` holds `memory/`."""
        self.path = Path(folder) / "memory"

    def stamps(self) -> tuple[Stamp | None, ...]:
        return tuple(stamp_of(str(self.path / name)) for name in (BLOCKS, MARKDOWN, JOURNAL))

    def read(self) -> Scratchpad:
        """Raises `ScratchpadError` for an unsafe or corrupt file, which must never be mistaken for an empty one."""
        with self._open(BLOCKS) as blocks, self._open(MARKDOWN) as markdown:
            text = self._read_all(markdown, MARKDOWN).decode("utf-8-sig", errors="replace") if markdown else None
            data = self._read_all(blocks, BLOCKS) if blocks else None
        return Scratchpad(self._parse_blocks(data, text or ""), text, os.path.lexists(self.path / JOURNAL))

    def is_settling(self) -> bool:
        """Whether the files look wrong and were written a moment ago, so that a writer may not have finished."""
        changed = max((stamp.changed_ns for stamp in self.stamps() if stamp), default=0)
        if abs(time.time() - changed / 1e9) > SETTLE_S:
            return False
        try:
            return not self.read().files_match
        except ScratchpadError:
            return True

    def read_settled(self) -> Scratchpad:
        deadline = time.monotonic() + SETTLE_S
        while self.is_settling() and time.monotonic() < deadline:
            time.sleep(0.02)
        return self.read()

    def journal(self) -> Journal:
        with self._open(JOURNAL) as file:
            if file is None:
                return Journal()
            start = file.seek(max(0, file.seek(0, os.SEEK_END) - SCRATCHPAD_FILE_BYTES))
            return Journal.parse(file.read(SCRATCHPAD_FILE_BYTES), truncated=start > 0)

    @contextmanager
    def _open(self, name: str) -> Iterator[BinaryIO | None]:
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

    def _read_all(self, file: BinaryIO, name: str) -> bytes:
        if os.fstat(file.fileno()).st_size > SCRATCHPAD_FILE_BYTES:
            raise self._error(name, f"is larger than the limit of {SCRATCHPAD_FILE_BYTES // 2**20} MB")
        return file.read(SCRATCHPAD_FILE_BYTES)

    def _parse_blocks(self, data: bytes | None, markdown: str) -> list[RawBlock] | None:
        if data is None or not data.decode("utf-8-sig", errors="replace").strip():
            heading, state = _HEADING.match(markdown), "missing" if data is None else "blank"
            if heading and heading[1] != "0":
                raise self._corrupt(f"it is {state}, but {MARKDOWN} lists blocks")
            # Like Ouroboros, treat a blank file as corrupt if it is longer than `[]`.
            if len(data or b"") > len("[]") or (data is not None and _CORRUPTION_NOTICE.match(markdown)):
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

    def _error(self, name: str, problem: str) -> ScratchpadError:
        return ScratchpadError(f"{printable(str(self.path / name))} {problem}")
