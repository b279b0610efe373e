"""Ouroboros's scratchpad text, to the byte, and what is left of it within a budget."""

from typing import Any, NamedTuple

Note = dict[str, Any]

MAX_BLOCKS = 10
MAX_CONTENT_CHARS = 60_000
CONSOLIDATION_CHARS = 30_000

_READ_JOURNAL = "`read_file(root='runtime_data', path='memory/scratchpad_journal.jsonl', start_line=1)`"
_READ_FILE = "read_file(root='runtime_data', path='memory/scratchpad.md')"
_FULL = f"## Scratchpad (from `memory/scratchpad.md` — already loaded; do not re-read via {_READ_FILE})"
_PARTIAL = (
    "## Scratchpad (from `memory/scratchpad.md` — PARTIAL: trimmed to the section budget; "
    f"re-read via {_READ_FILE} for the full working memory)"
)
_GAP = (
    "\n⚠️ [budget gap: {reason} — re-read the full working memory with "
    "`read_file(root='runtime_data', path='memory/scratchpad.md', start_line=1)`.]\n"
)


class BudgetGap(NamedTuple):
    """`omitted` oldest blocks were left out. With none omitted, the newest block alone is over the budget."""

    omitted: int
    first: str
    last: str

    @property
    def reason(self) -> str:
        if not self.omitted:
            return "newest block exceeds the section budget"
        span = f"({self.first}..{self.last})"
        return f"{self.omitted} oldest block(s) {span} omitted from this context build for size; they are still live"

    @property
    def marker(self) -> str:
        return _GAP.format(reason=self.reason)


class Section(NamedTuple):
    """The scratchpad as a model receives it."""

    header: str
    body: str
    gap: BudgetGap | None

    @property
    def partial(self) -> bool:
        return self.header == _PARTIAL

    @property
    def text(self) -> str:
        return f"{self.header}\n\n{self.body}"


def content_of(block: Note) -> str:
    return str(block.get("content", ""))


def source_of(block: Note) -> str:
    return str(block.get("source", "?"))


def minute_of(block: Note) -> str:
    return str(block.get("ts", ""))[:16]


def render(blocks: list[Note], *, journal: bool) -> str:
    """`scratchpad.md` for blocks in storage order. It lists them newest first."""
    return "\n".join([*_head(len(blocks), journal), *map(_entry, reversed(blocks))])


def within_budget(file_text: str, blocks: list[Note], budget: int, *, journal: bool) -> Section:
    raw = file_text.replace("\r\n", "\n").replace("\r", "\n")
    if len(raw) <= budget or not blocks:
        return Section(_FULL, raw, None)
    kept, size = 1, len(_entry(blocks[-1])) + 1
    for block in reversed(blocks[:-1]):
        size += len(_entry(block)) + 1
        if len("\n".join(_head(kept + 1, journal))) + size > budget:
            break
        kept += 1
    body, omitted, gap = render(blocks[-kept:], journal=journal), blocks[:-kept], None
    if omitted:
        gap = BudgetGap(len(omitted), minute_of(omitted[0]), minute_of(omitted[-1]))
    elif len(body) > budget:
        gap = BudgetGap(0, "", "")
    body += gap.marker if gap else ""
    return Section(_FULL if body == raw else _PARTIAL, body, gap)


def _head(count: int, journal: bool) -> list[str]:
    pointer = [f"Exact retired/replaced source blocks remain readable with {_READ_JOURNAL}.\n\n"] if journal else []
    return [f"## Scratchpad (working memory — {count}/{MAX_BLOCKS} blocks)\n", *pointer]


def _entry(block: Note) -> str:
    entry = f"### [{minute_of(block)} — {source_of(block)}]\n{content_of(block)}\n\n---\n"
    found: Any = block
    for key in ("metadata", "source_ref", "entry_id"):
        found = found.get(key) if isinstance(found, dict) else None
    return f"{entry}\nExact replaced blocks: {_READ_JOURNAL}; locate `entry_id={found}`.\n\n" if found else entry
