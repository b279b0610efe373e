"""Renders blocks as scratchpad text, byte for byte as Ouroboros does, and trims that text to a budget."""

import hashlib
import json
from typing import Any, NamedTuple

# A block as the blocks file stores it, normally with `ts`, `source` and `content`.
RawBlock = dict[str, Any]

MAX_BLOCKS = 10
MAX_CONTENT_CHARS = 60_000

_READ_JOURNAL = "`read_file(root='runtime_data', path='memory/scratchpad_journal.jsonl', start_line=1)`"
_READ_FILE = "read_file(root='runtime_data', path='memory/scratchpad.md')"
_FULL_HEADER = f"## Scratchpad (from `memory/scratchpad.md` — already loaded; do not re-read via {_READ_FILE})"
_PARTIAL_HEADER = (
    "## Scratchpad (from `memory/scratchpad.md` — PARTIAL: trimmed to the section budget; "
    f"re-read via {_READ_FILE} for the full working memory)"
)
_GAP_MARKER = (
    "\n⚠️ [budget gap: {reason} — re-read the full working memory with "
    "`read_file(root='runtime_data', path='memory/scratchpad.md', start_line=1)`.]\n"
)
_FOLD_NOTE = (
    "Nothing leaves by age or size: a block leaves only through a fold I accept "
    "(`update_scratchpad` with `replaces` = the sha256 after its heading).\n"
)


class Style(NamedTuple):
    # The text refers to the journal only if there is one.
    journal: bool = True
    # The "fold" generation has other headings.
    folds: bool = False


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
        return _GAP_MARKER.format(reason=self.reason)


class Section(NamedTuple):
    """The scratchpad as a model receives it."""

    header: str
    body: str
    gap: BudgetGap | None

    @property
    def partial(self) -> bool:
        return self.header == _PARTIAL_HEADER

    @property
    def text(self) -> str:
        return f"{self.header}\n\n{self.body}"


def content_of(block: RawBlock) -> str:
    return str(block.get("content", ""))


def size_of(blocks: list[RawBlock]) -> int:
    """The characters that count towards `MAX_CONTENT_CHARS`."""
    return sum(len(content_of(block)) for block in blocks)


def with_unix_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def source_of(block: RawBlock) -> str:
    return str(block.get("source", "?"))


def minute_of(block: RawBlock) -> str:
    return str(block.get("ts", ""))[:16]


def entry_id_of(block: RawBlock) -> str:
    """The id of the journal row that holds the blocks which a summary replaced; empty for any other block."""
    return str(_nested_value(block, "metadata", "source_ref", "entry_id") or "")


def render(blocks: list[RawBlock], style: Style) -> str:
    """The text of `scratchpad.md`. It takes the blocks oldest first, and lists them newest first."""
    entries = (_entry(block, style) for block in reversed(blocks))
    return "\n".join([_preamble(len(blocks), size_of(blocks), style), *entries])


def within_budget(file_text: str, blocks: list[RawBlock], budget: int, style: Style) -> Section:
    raw = with_unix_newlines(file_text)
    if len(raw) <= budget or not blocks:
        return Section(_FULL_HEADER, raw, None)
    kept = content = size = 0
    for block in reversed(blocks):
        content, size = content + len(content_of(block)), size + len(_entry(block, style)) + 1
        if kept and len(_preamble(kept + 1, content, style)) + size > budget:
            break
        kept += 1
    body, omitted, gap = render(blocks[-kept:], style), blocks[:-kept], None
    if omitted:
        gap = BudgetGap(len(omitted), minute_of(omitted[0]), minute_of(omitted[-1]))
    elif len(body) > budget:
        gap = BudgetGap(0, "", "")
    body += gap.marker if gap else ""
    return Section(_FULL_HEADER if body == raw else _PARTIAL_HEADER, body, gap)


def _preamble(count: int, content: int, style: Style) -> str:
    size = f"{count} blocks, {content:,} characters" if style.folds else f"{count}/{MAX_BLOCKS} blocks"
    parts = [f"## Scratchpad (working memory — {size})\n", *([_FOLD_NOTE] if style.folds else [])]
    if style.journal:
        parts.append(f"Exact retired/replaced source blocks remain readable with {_READ_JOURNAL}.\n\n")
    return "\n".join(parts)


def _entry(block: RawBlock, style: Style) -> str:
    heading = f"### [{minute_of(block)} — {source_of(block)}]"
    if style.folds:
        whole = json.dumps(block, ensure_ascii=False, sort_keys=True, separators=(",", ":"))
        heading += f" sha256 {hashlib.sha256(whole.encode()).hexdigest()}"
    parts = [f"{heading}\n{content_of(block)}\n\n---\n"]
    if style.folds and isinstance(covers := _nested_value(block, "metadata", "fold", "covers"), dict):
        role, task = (_nested_value(block, "metadata", "focus", key) for key in ("role", "task_id"))
        span = f"{str(covers.get('from', ''))[:16]}..{str(covers.get('to', ''))[:16]}"
        accepter = f"{role or 'unknown'} {task or ''}".rstrip()
        parts.append(f"Fold of {covers.get('blocks')} blocks ({span}), accepted by {accepter}.\n")
    if entry := entry_id_of(block):
        parts.append(f"Exact replaced blocks: {_READ_JOURNAL}; locate `entry_id={entry}`.\n\n")
    return "\n".join(parts)


def _nested_value(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
