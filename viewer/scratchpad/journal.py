"""Parses a scratchpad's journal, to list the blocks that were removed and to rebuild an earlier state."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from viewer.agents.records import Json, broken_start, first_object, integer, mapping, mappings, moment, text
from viewer.limits import SCRATCHPAD_FILE_BYTES
from viewer.scratchpad.format import RawBlock, content_of, entry_id_of, size_of

_FAILURE_LABELS = {
    "block_append_failed": "An append failed",
    "block_fold_refused": "A fold was refused",
    "block_fold_failed": "A fold failed",
}
REMOVAL_LABELS = {"block_evicted": "Evicted", "blocks_consolidated": "Consolidated", "blocks_folded": "Folded"}


class Removal(NamedTuple):
    """Blocks that were removed from the scratchpad, or that could not be added to it."""

    time: datetime | None
    how: str
    blocks: list[RawBlock]
    # The block that replaced them.
    summary: RawBlock | None = None


class PastState(NamedTuple):
    blocks: list[RawBlock]
    # Warnings that the rebuilt state may not be exact.
    doubts: list[str]


@dataclass
class Journal:
    rows: list[Json] = field(default_factory=list)
    bad_lines: int = 0
    # The journal is over the size limit, so only its end was read.
    truncated: bool = False

    @classmethod
    def parse(cls, data: bytes, *, truncated: bool) -> "Journal":
        journal, lines = cls(truncated=truncated), data.removeprefix(b"\xef\xbb\xbf").split(b"\n")
        for index, line in enumerate(lines):
            # Reading began in the middle of the file, so the first line is only part of a row.
            if not line.strip() or (truncated and index == 0):
                continue
            try:
                journal.rows.append(first_object(line.strip())[0])
            except ValueError:
                # An unfinished last line is not counted as bad, because a writer may still be appending it.
                journal.bad_lines += index < len(lines) - 1
                if half := broken_start(line.strip()):
                    journal.rows.append(first_object(line.strip()[half:])[0])
        return journal

    @property
    def warnings(self) -> list[str]:
        warnings = [f"{self.bad_lines} of the journal's lines cannot be read."] if self.bad_lines else []
        return warnings + (
            [f"Only the journal's last {SCRATCHPAD_FILE_BYTES // 2**20} MB are read."] if self.truncated else []
        )

    def changes(self) -> list[datetime]:
        """The times at which the scratchpad changed."""
        kinds = (None, "block_appended", "blocks_consolidated", "blocks_folded")
        return sorted({time for row in self.rows if row.get("type") in kinds and (time := moment(row.get("ts")))})

    def removals(self, live: list[RawBlock]) -> list[Removal]:
        """Newest first. Blocks that are still live are skipped: their writer died after journalling the eviction."""
        known, seen, removals = self._full_blocks(live), set(map(_key, live)), []
        for row in reversed(self.rows):
            kind, time = text(row.get("type")), moment(row.get("ts"))
            if kind in _FAILURE_LABELS:
                removals.append(
                    Removal(time, _FAILURE_LABELS[kind], [mapping(row.get("block") or row.get("fold_block"))])
                )
            elif not kind and "content_preview" in row:
                removals.append(Removal(time, "Written (the journal keeps only the start)", [_preview_block(row)]))
            elif how := _removal_label(row):
                gone = [block for block in self._removed_by(row, known) if _key(block) not in seen]
                seen.update(map(_key, gone))
                removals += [Removal(time, how, gone, _summary_block(row, known.values()))] if gone else []
        return removals

    def recoverable(self) -> list[Removal]:
        """For repairing a corrupt blocks file: the blocks that were added and never removed, then the removals."""
        removals = self.removals([])
        gone = {_key(block) for removal in removals for block in removal.blocks}
        added = [(row, mapping(row.get("block") or row.get("fold_block"))) for row in reversed(self.rows)]
        return [
            Removal(moment(row.get("ts")), "Added", [block])
            for row, block in added
            if row.get("type") in ("block_appended", "fold_sources_preserved") and block and _key(block) not in gone
        ] + removals

    def as_of(self, live: list[RawBlock], time: datetime) -> PastState:
        """Rebuild the state at `time` by undoing each later change, starting from the live blocks."""
        blocks, known, doubts = list(live), self._full_blocks(live), []
        earlier = [row for row in self.rows if (moment(row.get("ts")) or time) <= time]
        for row in reversed([row for row in self.rows if (moment(row.get("ts")) or time) > time]):
            if row.get("type") == "block_appended":
                added = mapping(row.get("block")) or (blocks[-1] if blocks else {})
                if _key(added) not in map(_key, blocks):
                    doubts.append("A block left the scratchpad with no row in the journal, so others may have too.")
                blocks = [block for block in blocks if _key(block) != _key(added)]
            elif _removal_label(row):
                summary, keys = _summary_block(row, blocks), set(map(_key, blocks))
                at = blocks.index(summary) if summary else 0
                restored = [block for block in self._removed_by(row, known) if _key(block) not in keys]
                blocks[at : at + bool(summary)] = restored
        existing = [block for block in blocks if (moment(block.get("ts")) or time) <= time]
        if len(existing) < len(blocks) and not self.truncated:
            doubts.append("Some blocks were added with no row in the journal, so what they replaced is not known.")
        return PastState(existing, list(dict.fromkeys(doubts + self._rebuild_warnings(earlier, existing))))

    def _rebuild_warnings(self, earlier: list[Json], blocks: list[RawBlock]) -> list[str]:
        doubts = self.warnings
        last = next(
            (row for row in reversed(earlier) if row.get("type") == "block_appended" or _removal_label(row)), {}
        )
        size, logged = size_of(blocks), integer(last.get("content_len"))
        if logged is not None and logged != size:
            doubts.append(f"The journal says that it held {logged:,} characters then, and {size:,} could be recovered.")
        return doubts

    def _full_blocks(self, live: list[RawBlock]) -> dict[tuple[str, str], RawBlock]:
        """Every block of which a full copy exists, by key. An eviction's own row lacks the block's metadata."""
        logged = [mapping(row.get(key)) for row in self.rows for key in ("block", "fold_block")]
        logged += [block for row in self.rows for block in mappings(row.get("source_blocks"))]
        return {_key(block): block for block in [*logged, *live] if block}

    def _removed_by(self, row: Json, known: dict[tuple[str, str], RawBlock]) -> list[RawBlock]:
        if row.get("type") == "block_evicted":
            block = {name: row.get(f"evicted_block_{name}", "") for name in ("ts", "source", "content")}
            return [known.get(_key(block), block)]
        same_entry = (other for other in (row, *self.rows) if other.get("entry_id") == row.get("entry_id"))
        return next((mappings(other["source_blocks"]) for other in same_entry if "source_blocks" in other), [])


def _removal_label(row: Json) -> str:
    return REMOVAL_LABELS.get(text(row.get("type")), "")


def _summary_block(row: Json, blocks: Collection[RawBlock]) -> RawBlock | None:
    if not (entry := text(row.get("entry_id"))):
        return None
    by_id = next((block for block in blocks if entry_id_of(block) == entry), None)
    # An evicted summary has lost its entry id, so it is matched by the second in which it was written.
    without_id = (block for block in blocks if block.get("source") == "consolidation" and not entry_id_of(block))
    return by_id or next((block for block in without_id if _key(block)[0][:19] == text(row.get("ts"))[:19]), None)


def _preview_block(row: Json) -> RawBlock:
    return {"ts": row.get("ts"), "source": "flat", "content": text(row.get("content_preview"))}


def _key(block: RawBlock) -> tuple[str, str]:
    return str(block.get("ts", "")), content_of(block)
