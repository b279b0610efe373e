"""Queries for blocks: by id, by page, and by what has changed."""

from collections.abc import Iterator
from datetime import datetime

from viewer.model.blocks import Block
from viewer.store.rows import Rows, block_from
from viewer.store.table import Table

_END = 2**62


class Blocks(Table):
    def save(self, rows: Rows) -> None:
        if rows.blocks:
            first = self.last_doc() + 1
            self._insert("REPLACE INTO blocks", [(doc, *row) for doc, row in enumerate(rows.blocks, first)])
            self._insert("INSERT INTO bodies", list(enumerate(rows.bodies, first)))

    def last_doc(self) -> int:
        return int(self._value("SELECT seq FROM sqlite_sequence WHERE name = 'blocks'") or 0)

    def at_order(self, session: str, order: int) -> Block | None:
        return next(iter(self._select(session, "blocks.ord = ?", order)), None)

    def each(self, session: str, first: int = 0, last: int = _END) -> Iterator[Block]:
        """The blocks from one order to another, loaded a page at a time."""
        while page := self._select(session, "blocks.ord BETWEEN ? AND ? ORDER BY blocks.ord LIMIT 200", first, last):
            yield from page
            first = page[-1].order + 1

    def get(self, session: str, block: str) -> Block | None:
        # Adapters look up every new block. This query rules out a miss from the index alone, without the joins.
        if self._db.execute("SELECT 1 FROM blocks WHERE session = ? AND id = ?", (session, block)).fetchone() is None:
            return None
        return next(iter(self._select(session, "id = ?", block)), None)

    def before(self, session: str, order: int | None, limit: int, facet: str = "") -> list[Block]:
        """The last blocks before `order`, or the newest page, oldest first."""
        where = "instr(facets, ?) AND blocks.ord < ? ORDER BY blocks.ord DESC LIMIT ?"
        return self._select(session, where, _spaced(facet), _END if order is None else order, limit)[::-1]

    def backwards(self, session: str) -> Iterator[Block]:
        """From the newest block on. Only a few are loaded at a time, for callers that soon stop."""
        order = None
        while page := self.before(session, order, 4):
            yield from reversed(page)
            order = page[0].order

    def after(self, session: str, order: int, limit: int = -1, facet: str = "") -> list[Block]:
        where = "instr(facets, ?) AND blocks.ord > ? ORDER BY blocks.ord LIMIT ?"
        return self._select(session, where, _spaced(facet), order, limit)

    def waits_for(self, session: str, call: Block, limit: int) -> list[Block]:
        """The last calls that waited for this one or for its script, oldest first."""
        where = "blocks.ord > ? AND waits_for IN (?, ?) ORDER BY blocks.ord DESC LIMIT ?"
        return self._select(session, where, call.order, call.id, call.parent, limit)[::-1]

    def nth(self, session: str, number: int) -> Block | None:
        order = self._value(
            "SELECT ord FROM blocks WHERE session = ? ORDER BY ord LIMIT 1 OFFSET ?", session, number - 1
        )
        return self.at_order(session, order)

    def cause_between(self, session: str, after: int, until: int) -> Block | None:
        """Of the blocks that appeared between two positions: the last prompt, or else the last of any type."""
        where = "appeared > ? AND appeared <= ? ORDER BY instr(facets, ' causes ') > 0 DESC, blocks.ord DESC LIMIT 1"
        return next(iter(self._select(session, where, after, until)), None)

    def calls_appeared(self, session: str, after: int, until: int) -> list[Block]:
        return self._select(session, "appeared > ? AND appeared <= ? AND type = 'tool_call'", after, until)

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

    def count_from(self, session: str, order: int) -> int:
        """Near the end of a long session, this visits far fewer rows than `count_before`."""
        return int(self._value("SELECT count(*) FROM blocks WHERE session = ? AND ord >= ?", session, order))

    def changed_since(self, session: str, event: int, most: int) -> list[Block] | None:
        """The blocks that changed after an event, or None if there are more than `most`."""
        query = "SELECT 1 FROM blocks WHERE session = ? AND changed > ? LIMIT 1 OFFSET ?"
        return None if self._value(query, session, event, most) else self._select(session, "changed > ?", event)

    def _select(self, session: str, where: str, *parameters: object) -> list[Block]:
        tables = "blocks CROSS JOIN bodies USING (doc) LEFT JOIN calls USING (session, ord)"
        query = f"SELECT body, args FROM {tables} WHERE session = ? AND {where}"
        return [block_from(row["body"], row["args"]) for row in self._db.execute(query, [session, *parameters])]


def _spaced(facet: str) -> str:
    return f" {facet} " if facet else " "
