"""What a scratchpad's journal says: what left the scratchpad, and how it stood at an earlier time."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from viewer.agents.records import Json, first_object, integer, mapping, mappings, moment, text
from viewer.limits import SCRATCHPAD_FILE_BYTES
from viewer.scratchpad.format import Note, content_of, entry_id_of, size_of

_FAILURES = {
    "block_append_failed": "An append failed",
    "block_fold_refused": "A fold was refused",
    "block_fold_failed": "A fold failed",
}
_DEPARTURES = {"block_evicted": "Evicted", "blocks_consolidated": "Consolidated", "blocks_folded": "Folded"}


class Loss(NamedTuple):
    """Blocks that are no longer in the scratchpad, or never got there."""

    time: datetime | None
    how: str
    blocks: list[Note]
    # The block that took their place.
    summary: Note | None = None


class Past(NamedTuple):
    blocks: list[Note]
    # Reasons to doubt that this is exact.
    doubts: list[str]


@dataclass
class Journal:
    rows: list[Json] = field(default_factory=list)
    bad_lines: int = 0
    # Only its end was read.
    cut: bool = False

    @classmethod
    def parse(cls, data: bytes, *, cut: bool) -> "Journal":
        journal, lines = cls(cut=cut), data.removeprefix(b"\xef\xbb\xbf").split(b"\n")
        for index, line in enumerate(lines):
            # Where only the end was read, the first line is the rest of a row.
            if not line.strip() or (cut and index == 0):
                continue
            try:
                journal.rows.append(first_object(line.strip())[0])
            except ValueError:
                # The last may still be being written.
                journal.bad_lines += index < len(lines) - 1
        return journal

    @property
    def faults(self) -> list[str]:
        faults = [f"{self.bad_lines} of the journal's lines cannot be read."] if self.bad_lines else []
        return faults + ([f"Only the journal's last {SCRATCHPAD_FILE_BYTES // 2**20} MB are read."] if self.cut else [])

    def changes(self) -> list[datetime]:
        """The times at which the scratchpad came to stand differently."""
        kinds = (None, "block_appended", "blocks_consolidated", "blocks_folded")
        return sorted({time for row in self.rows if row.get("type") in kinds and (time := moment(row.get("ts")))})

    def losses(self, live: list[Note]) -> list[Loss]:
        """Newest first. An eviction is journalled before it happens, so one whose writer died is no loss."""
        known, accounted, losses = self._known(live), set(map(_key, live)), []
        for row in reversed(self.rows):
            kind, time = text(row.get("type")), moment(row.get("ts"))
            if kind in _FAILURES:
                losses.append(Loss(time, _FAILURES[kind], [mapping(row.get("block") or row.get("fold_block"))]))
            elif not kind and "content_preview" in row:
                losses.append(Loss(time, "Written (the journal keeps only the start)", [_preview(row)]))
            elif how := _how(row):
                gone = [block for block in self._removed_by(row, known) if _key(block) not in accounted]
                accounted.update(map(_key, gone))
                losses += [Loss(time, how, gone, _summary(row, known.values()))] if gone else []
        return losses

    def for_repair(self) -> list[Loss]:
        """With no blocks file to go by: the blocks that were added and never left, and then the losses."""
        losses = self.losses([])
        gone = {_key(block) for loss in losses for block in loss.blocks}
        added = [(row, mapping(row.get("block") or row.get("fold_block"))) for row in reversed(self.rows)]
        return [
            Loss(moment(row.get("ts")), "Added", [block])
            for row, block in added
            if row.get("type") in ("block_appended", "fold_sources_preserved") and block and _key(block) not in gone
        ] + losses

    def as_of(self, live: list[Note], time: datetime) -> Past:
        """Undo, from the scratchpad as it is, each change made after `time`."""
        blocks, known, doubts = list(live), self._known(live), []
        earlier = [row for row in self.rows if (moment(row.get("ts")) or time) <= time]
        for row in reversed([row for row in self.rows if (moment(row.get("ts")) or time) > time]):
            if row.get("type") == "block_appended":
                added = mapping(row.get("block")) or (blocks[-1] if blocks else {})
                if _key(added) not in map(_key, blocks):
                    doubts.append("A block left the scratchpad with no row in the journal, so others may have too.")
                blocks = [block for block in blocks if _key(block) != _key(added)]
            elif _how(row):
                summary, keys = _summary(row, blocks), set(map(_key, blocks))
                at = blocks.index(summary) if summary else 0
                restored = [block for block in self._removed_by(row, known) if _key(block) not in keys]
                blocks[at : at + bool(summary)] = restored
        there = [block for block in blocks if (moment(block.get("ts")) or time) <= time]
        if len(there) < len(blocks) and not self.cut:
            doubts.append("Some blocks were added with no row in the journal, so what they replaced is not known.")
        return Past(there, list(dict.fromkeys(doubts + self._doubts(earlier, there))))

    def _doubts(self, earlier: list[Json], blocks: list[Note]) -> list[str]:
        doubts = self.faults
        last = next((row for row in reversed(earlier) if row.get("type") == "block_appended" or _how(row)), {})
        size, logged = size_of(blocks), integer(last.get("content_len"))
        if logged is not None and logged != size:
            doubts.append(f"The journal says that it held {logged:,} characters then, and {size:,} could be recovered.")
        return doubts

    def _known(self, live: list[Note]) -> dict[tuple[str, str], Note]:
        """Every block that is written out in full anywhere. An eviction's row lacks its metadata."""
        logged = [mapping(row.get(key)) for row in self.rows for key in ("block", "fold_block")]
        logged += [block for row in self.rows for block in mappings(row.get("source_blocks"))]
        return {_key(block): block for block in [*logged, *live] if block}

    def _removed_by(self, row: Json, known: dict[tuple[str, str], Note]) -> list[Note]:
        if row.get("type") == "block_evicted":
            block = {name: row.get(f"evicted_block_{name}", "") for name in ("ts", "source", "content")}
            return [known.get(_key(block), block)]
        same_entry = (other for other in (row, *self.rows) if other.get("entry_id") == row.get("entry_id"))
        return next((mappings(other["source_blocks"]) for other in same_entry if "source_blocks" in other), [])


def _how(row: Json) -> str:
    return _DEPARTURES.get(text(row.get("type")), "")


def _summary(row: Json, blocks: Collection[Note]) -> Note | None:
    if not (entry := text(row.get("entry_id"))):
        return None
    marked = next((block for block in blocks if entry_id_of(block) == entry), None)
    # A summary that was evicted in its turn has lost its mark, and is known by the second in which it was made.
    unmarked = (block for block in blocks if block.get("source") == "consolidation" and not entry_id_of(block))
    return marked or next((block for block in unmarked if _key(block)[0][:19] == text(row.get("ts"))[:19]), None)


def _preview(row: Json) -> Note:
    return {"ts": row.get("ts"), "source": "flat", "content": text(row.get("content_preview"))}


def _key(block: Note) -> tuple[str, str]:
    return str(block.get("ts", "")), content_of(block)
