"""A session's scratchpad as it is now, for the page and the API."""

import os
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from viewer.agents.records import moment
from viewer.limits import SCRATCHPAD_BUDGET
from viewer.model.ids import digest
from viewer.model.sessions import Session
from viewer.scratchpad.format import Note, Section, content_of, source_of
from viewer.scratchpad.memory import Memory, ScratchpadError


class Entry(NamedTuple):
    id: str
    time: datetime | None
    source: str
    content: str

    @classmethod
    def of(cls, block: Note) -> "Entry":
        content = content_of(block)
        return cls(digest(str(block.get("ts")), content), moment(block.get("ts")), source_of(block), content)


@dataclass(frozen=True)
class View:
    budget: int
    path: str | None = None
    error: str | None = None
    section: Section | None = None
    size: int = 0
    # Newest first.
    kept: list[Entry] = field(default_factory=list)
    omitted: list[Entry] = field(default_factory=list)

    @property
    def preview(self) -> bool:
        """The agent has another budget, so a gap here is not a loss that it had."""
        return self.budget != SCRATCHPAD_BUDGET

    def public(self) -> dict[str, Any]:
        section = self.section
        gap = section and section.gap
        blocks = [(entry, False) for entry in self.kept] + [(entry, True) for entry in self.omitted]
        return {
            "exists": bool(section or self.error),
            "path": self.path,
            "error": self.error,
            "budget": self.budget,
            "preview": self.preview,
            "size": self.size,
            "partial": bool(section and section.partial),
            **{name: section and getattr(section, name) for name in ("header", "body", "text")},
            "gaps": [gap._asdict() | {"marker": gap.marker}] if gap else [],
            "blocks": [
                {"time": time and time.isoformat(), "source": source, "content": content, "omitted": omitted}
                for (_, time, source, content), omitted in blocks
            ],
        }


def memory_of(session: Session) -> Memory | None:
    # A relative path would be resolved against the viewer's own working directory.
    return Memory(os.path.join(session.cwd, ".scratchpad")) if session.cwd and os.path.isabs(session.cwd) else None


def view_of(memory: Memory | None, budget: int) -> View:
    if memory is None:
        return View(budget)
    try:
        scratchpad = memory.read()
    except ScratchpadError as error:
        return View(budget, str(memory.path), str(error))
    if not scratchpad.exists:
        return View(budget, str(memory.path))
    section = scratchpad.section(budget)
    entries = [Entry.of(block) for block in reversed(scratchpad.blocks or [])]
    kept = len(entries) - (section.gap.omitted if section.gap else 0)
    return View(budget, str(memory.path), None, section, len(scratchpad.text), entries[:kept], entries[kept:])
