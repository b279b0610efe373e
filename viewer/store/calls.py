"""Tool calls in the order of the log's time. A fork's inherited calls are stored, but never listed."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Any

from pydantic_core import from_json, to_json

from viewer.model.blocks import Block
from viewer.model.calls import Call
from viewer.store.table import IN_LIST, Table, listed

_FOREVER = float("inf")
_PARSED_TOGETHER = 32


class Calls(Table):
    def save(self, session: str, blocks: list[Block]) -> list[float]:
        times = []
        for block in sorted(blocks, key=lambda block: block.order):
            # A call with no time keeps its place behind the one before it.
            earlier = "SELECT at FROM calls WHERE session = ? AND ord < ? ORDER BY ord DESC LIMIT 1"
            at = block.time.timestamp() if block.time else self._value(earlier, session, block.order) or 0
            was = self._value("SELECT at FROM calls WHERE session = ? AND ord = ?", session, block.order)
            row = (session, block.order, at, block.shown_state != "inherited", block.tool, bool(block.target))
            texts = (to_json(value).decode() for value in (_facts(session, block, at), block.args))
            self._db.execute("REPLACE INTO calls VALUES (?, ?, ?, ?, ?, ?, ?, ?)", [*row, *texts])
            times += [at] if was is None else [at, was]
        return times

    def last(
        self, session: str, limit: int, start: float = 0, before: float = _FOREVER, *, arguments: bool = False
    ) -> list[Call]:
        """Oldest first."""
        where = "session = ? AND at >= ? AND at < ? ORDER BY at DESC, ord DESC LIMIT ?"
        return list(self._select(where, [session, start, before, limit], arguments))[::-1]

    def newest(self, limit: int) -> list[Call]:
        """Of all sessions, newest first."""
        return list(self._select("true ORDER BY at DESC, rowid DESC LIMIT ?", [limit], False))

    def between(self, sessions: list[str], start: float, end: float, *, arguments: bool) -> Iterator[Call]:
        if len(sessions) == 1:
            return self._select(
                "session = ? AND at BETWEEN ? AND ? ORDER BY at, ord", [*sessions, start, end], arguments
            )
        where = f"session {IN_LIST} AND at BETWEEN ? AND ? ORDER BY at, session, ord"
        return self._select(where, [listed(sessions), start, end], arguments)

    def get(self, session: str, block: Block) -> Call | None:
        return next(self._select("session = ? AND ord = ?", [session, block.order], True), None)

    def counts(self, session: str, before: float) -> Counter[str]:
        query = "SELECT tool, count(*) FROM calls WHERE own AND session = ? AND at < ? GROUP BY tool"
        return Counter(dict(self._db.execute(query, [session, before])))

    def _select(self, where: str, parameters: list[Any], arguments: bool) -> Iterator[Call]:
        # Arguments can be whole files. Without a target they are still needed, for the summary.
        args = "args" if arguments else "iif(has_target, '{}', args)"
        rows = self._db.execute(f"SELECT facts, {args} FROM calls WHERE own AND {where}", parameters)
        # One document for many rows parses faster than one for each.
        while some := rows.fetchmany(_PARSED_TOGETHER):
            values = iter(from_json(f"[{','.join(chain.from_iterable(some))}]".encode(), cache_strings="keys"))
            for facts, given in zip(values, values, strict=True):
                facts.insert(3, given)
                yield Call(*facts)


def _facts(session: str, block: Block, at: float) -> list[object]:
    """In the order of `Call`'s fields, without the arguments."""
    verdict = block.verdict or ("block" if block.outcome == "denied" else "allow")
    effects = [(effect.kind, effect.target) for effect in block.effects or []]
    what = [block.tool, at, verdict, block.kind, block.target, block.outcome, effects]
    return [*what, session, block.id, block.order, block.time is not None, block.shown_outcome]
