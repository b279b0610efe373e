"""A session's scratchpad, now or at an earlier time, for the page and the API."""

import os
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from viewer.agents.records import moment
from viewer.follow.files import printable
from viewer.follow.mirrors import MirrorFolder, for_display
from viewer.model.ids import digest
from viewer.model.sessions import Session
from viewer.scratchpad.format import RawBlock, Section, content_of, source_of
from viewer.scratchpad.journal import REMOVAL_LABELS, Journal, Removal
from viewer.scratchpad.memory import Generation, Memory, Scratchpad, ScratchpadError


class Entry(NamedTuple):
    id: str
    time: datetime | None
    source: str
    content: str

    @classmethod
    def of(cls, block: RawBlock) -> "Entry":
        content = content_of(block)
        return cls(digest(str(block.get("ts")), content), moment(block.get("ts")), source_of(block), content)


class HistoryItem(NamedTuple):
    time: datetime | None
    how: str
    entries: list[Entry]
    summary: Entry | None


class Loss(NamedTuple):
    """All the blocks that have left the scratchpad in one way."""

    how: str
    blocks: int
    latest: datetime | None
    # Only the end of the journal was read.
    maybe_more: bool


@dataclass(frozen=True)
class View:
    budget: int
    path: str | None = None
    error: str | None = None
    section: Section | None = None
    generation: Generation | None = None
    preview: bool = False
    size: int = 0
    # The requested time is earlier than the first known block.
    before_first: bool = False
    # Newest first. Omitted blocks are still live; only the budget left them out.
    kept: list[Entry] = field(default_factory=list)
    omitted: list[Entry] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    losses: tuple[Loss, ...] = ()
    # These two come from the journal, and are given only for the history or for an earlier time.
    history: list[HistoryItem] = field(default_factory=list)
    changes: list[datetime] = field(default_factory=list)

    @property
    def entries(self) -> list[Entry]:
        return self.kept + self.omitted


def memory_of(session: Session) -> Memory | None:
    if session.memory:
        return Memory(session.memory)
    return memory_in(session.cwd, session.mirror)


def memory_in(cwd: str | None, mirror: str | None = None) -> Memory | None:
    """Another machine's folder is looked for in its mirror, whatever exists here under its path."""
    cwd = MirrorFolder(mirror).copy_of(cwd or "") if mirror else cwd
    # A relative path would be resolved against the viewer's own working directory.
    usable = cwd and os.path.isabs(cwd) and "\0" not in cwd
    return Memory(os.path.join(cwd or "", ".scratchpad")) if usable else None


def view_of(memory: Memory | None, budget: int, *, history: bool = False, at: datetime | None = None) -> View:
    if memory is None:
        return View(budget)
    view = View(budget, printable(for_display(str(memory.path))))
    try:
        scratchpad = memory.read_settled()
    except ScratchpadError as error:
        view = replace(view, error=str(error))
        return _with_recoverable_blocks(view, memory, at) if history or at else view
    if not scratchpad.exists:
        return view
    if not scratchpad.files_match and scratchpad.file_text is not None and not at:
        view.doubts.append("scratchpad.md, which the model receives, does not match the blocks file, which is listed.")
    try:
        if history or at:
            view, scratchpad = _with_journal(view, scratchpad, memory.journal(), at)
        else:
            view = replace(view, losses=_current_losses(memory.path.parent, memory.stamps()))
    except ScratchpadError as error:
        view.doubts.append(f"{error}.")
    # The journal does not say whether a file existed before the first block, so no text is shown for that time.
    return _with_text(view, scratchpad) if scratchpad.exists else replace(view, before_first=True)


@lru_cache(maxsize=32)
def _current_losses(folder: Path, stamps: object) -> tuple[Loss, ...]:
    """Cached until the files' `stamps` change, because a journal can be large and every session page asks."""
    memory = Memory(folder)
    journal = memory.journal()
    return _losses(journal.removals(memory.read().blocks or []), None, maybe_more=journal.truncated)


def _losses(removals: list[Removal], at: datetime | None, *, maybe_more: bool) -> tuple[Loss, ...]:
    losses = []
    for how in REMOVAL_LABELS.values():
        if found := [one for one in removals if one.how == how and not (at and one.time and one.time > at)]:
            losses.append(Loss(how, sum(len(one.blocks) for one in found), found[0].time, maybe_more))
    return tuple(losses)


def _with_recoverable_blocks(view: View, memory: Memory, at: datetime | None) -> View:
    try:
        journal = memory.journal()
    except ScratchpadError as error:
        return replace(view, doubts=[f"{error}."])
    return replace(view, history=_history_items(journal.recoverable(), at), doubts=journal.warnings)


def _history_items(removals: list[Removal], at: datetime | None) -> list[HistoryItem]:
    return [
        HistoryItem(time, how, [Entry.of(block) for block in blocks], Entry.of(summary) if summary else None)
        for time, how, blocks, summary in removals
        if not (at and time and time > at)
    ]


def _with_journal(view: View, scratchpad: Scratchpad, journal: Journal, at: datetime | None) -> tuple[View, Scratchpad]:
    live = scratchpad.blocks or []
    removals = journal.removals(live)
    losses = _losses(removals, at, maybe_more=journal.truncated)
    view = replace(view, losses=losses, history=_history_items(removals, at), changes=journal.changes())
    if at is None:
        view.doubts.extend(journal.warnings)
    elif scratchpad.generation == "flat":
        view.doubts.append("A flat scratchpad's journal keeps only previews, so this is its text as it is now.")
    else:
        past = journal.as_of(live, at)
        view.doubts.extend(past.doubts)
        scratchpad = scratchpad.with_blocks(past.blocks)
    return view, scratchpad


def _with_text(view: View, scratchpad: Scratchpad) -> View:
    section = scratchpad.section(view.budget)
    entries = [Entry.of(block) for block in reversed(scratchpad.blocks or [])]
    kept = len(entries) - (section.gap.omitted if section.gap else 0)
    view = replace(view, generation=scratchpad.generation, preview=scratchpad.is_preview(view.budget))
    return replace(view, section=section, size=len(scratchpad.text), kept=entries[:kept], omitted=entries[kept:])
