"""Blocks, by page and by change."""

from collections.abc import Iterable
from datetime import datetime

from pydantic_core import from_json

from viewer.model.blocks import Block
from viewer.store.table import Table

_END = 2**62


class Blocks(Table):
    def save(self, session: str, blocks: Iterable[Block]) -> None:
        self._db.executemany(
            "INSERT INTO blocks VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)"
            " ON CONFLICT (session, id) DO UPDATE SET changed = ?4, copied = ?5, note = ?6, at = ?7,"
            " facets = ?8, body = ?9",
            [(session, *_row(block)) for block in blocks],
        )

    def get(self, session: str, block: str) -> Block | None:
        return next(iter(self._select(session, "id = ?", block)), None)

    def before(self, session: str, order: int | None, limit: int, facet: str = "") -> list[Block]:
        """The last blocks before `order`, or the newest page, oldest first."""
        where = "instr(facets, ?) AND blocks.ord < ? ORDER BY blocks.ord DESC LIMIT ?"
        return self._select(session, where, _spaced(facet), _END if order is None else order, limit)[::-1]

    def after(self, session: str, order: int, limit: int = -1, facet: str = "") -> list[Block]:
        where = "instr(facets, ?) AND blocks.ord > ? ORDER BY blocks.ord LIMIT ?"
        return self._select(session, where, _spaced(facet), order, limit)

    def nth(self, session: str, number: int) -> Block | None:
        order = self._value(
            "SELECT ord FROM blocks WHERE session = ? ORDER BY ord LIMIT 1 OFFSET ?", session, number - 1
        )
        return next(iter(self._select(session, "blocks.ord = ?", order)), None)

    def last_at(self, session: str, time: datetime) -> Block | None:
        where = "blocks.at <= ? ORDER BY blocks.ord DESC LIMIT 1"
        return next(iter(self._select(session, where, time.timestamp())), None)

    def notes(self, session: str, note: str, end: int, limit: int) -> list[Block]:
        """Newest first."""
        return self._select(session, "note = ? AND blocks.ord <= ? ORDER BY blocks.ord DESC LIMIT ?", note, end, limit)

    def count_notes(self, session: str, note: str, end: int) -> int:
        return int(
            self._value("SELECT count(*) FROM blocks WHERE session = ? AND note = ? AND ord <= ?", session, note, end)
        )

    def ids(self, session: str) -> list[str]:
        return self._column("SELECT id FROM blocks WHERE session = ? ORDER BY ord", session)

    def copied(self, session: str) -> set[str]:
        return set(self._column("SELECT id FROM blocks WHERE session = ? AND copied", session))

    def count_before(self, session: str, order: int) -> int:
        return int(self._value("SELECT count(*) FROM blocks WHERE session = ? AND ord < ?", session, order))

    def changed_since(self, session: str, event: int, most: int) -> list[Block] | None:
        """None if there are more than `most`."""
        query = "SELECT 1 FROM blocks WHERE session = ? AND changed > ? LIMIT 1 OFFSET ?"
        return None if self._value(query, session, event, most) else self._select(session, "changed > ?", event)

    def _select(self, session: str, where: str, *parameters: object) -> list[Block]:
        rows = self._db.execute(
            f"SELECT body, args FROM blocks LEFT JOIN calls USING (session, ord) WHERE session = ? AND {where}",
            [session, *parameters],
        )
        blocks = []
        for body, args in rows:
            blocks.append(Block.model_validate_json(body))
            blocks[-1].args = None if args is None else from_json(args)
        return blocks


def _row(block: Block) -> tuple[object, ...]:
    at, body = block.time and block.time.timestamp(), block.model_dump_json(exclude_none=True, exclude={"args"})
    return block.id, block.order, block.changed, block.copied, block.note, at, f" {' '.join(block.facets)} ", body


def _spaced(facet: str) -> str:
    return f" {facet} " if facet else " "
