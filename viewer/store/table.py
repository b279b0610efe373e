"""The base class of the tables, and helpers for building SQL."""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain
from typing import Any

# Matches a column against a list of any length, given as one parameter by `listed`.
IN_LIST = "IN (SELECT value FROM json_each(?))"
# Rows per INSERT statement. With only a few sizes, the compiled statements stay in the cache.
_BATCH_SIZES = (64, 8, 1)


class Table:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def _value(self, query: str, *parameters: object) -> Any:
        """The result of a query for one value, or None if it gives no row."""
        row = self._db.execute(query, parameters).fetchone()
        return row[0] if row else None

    def _column(self, query: str, *parameters: object) -> list[Any]:
        """The results of a query for one column."""
        return [row[0] for row in self._db.execute(query, parameters)]

    def _insert(self, statement: str, rows: Sequence[Sequence[object]], ending: str = "") -> None:
        """Insert many rows per statement, because each statement releases the GIL and regaining it can be slow."""
        start = 0
        for size in _BATCH_SIZES if rows else ():
            while len(rows) - start >= size:
                values = [*chain.from_iterable(rows[start : start + size])]
                self._db.execute(_with_placeholders(statement, len(rows[0]), size) + ending, values)
                start += size


@cache
def _with_placeholders(statement: str, columns: int, rows: int) -> str:
    return f"{statement} VALUES " + ",".join([f"({','.join('?' * columns)})"] * rows)


def listed(values: Iterable[str | int]) -> str:
    return json.dumps(list(values))


def where_all(conditions: dict[str, object]) -> tuple[str, list[object]]:
    """Join conditions with AND. Each maps to its one parameter, and is left out if that is None."""
    given = {sql: value for sql, value in conditions.items() if value is not None}
    return " AND ".join(given) or "true", list(given.values())
