"""What the classes for the tables have in common."""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain
from typing import Any

# Matches a column against a list of any length, given as one parameter by `listed`.
IN_LIST = "IN (SELECT value FROM json_each(?))"
# Few sizes, so that each statement is compiled once.
_ROWS_AT_ONCE = (64, 8, 1)


class Table:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def _value(self, query: str, *parameters: object) -> Any:
        """The first column of the first row, or None."""
        row = self._db.execute(query, parameters).fetchone()
        return row[0] if row else None

    def _column(self, query: str, *parameters: object) -> list[Any]:
        return [row[0] for row in self._db.execute(query, parameters)]

    def _insert(self, statement: str, rows: Sequence[Sequence[object]]) -> None:
        """Many rows to a statement, because after each one the thread must wait for its turn again."""
        start = 0
        for size in _ROWS_AT_ONCE if rows else ():
            while len(rows) - start >= size:
                values = [*chain.from_iterable(rows[start : start + size])]
                self._db.execute(_with_marks(statement, len(rows[0]), size), values)
                start += size


@cache
def _with_marks(statement: str, columns: int, rows: int) -> str:
    return f"{statement} VALUES " + ",".join([f"({','.join('?' * columns)})"] * rows)


def listed(values: Iterable[str | int]) -> str:
    return json.dumps(list(values))


def where_all(conditions: dict[str, object]) -> tuple[str, list[object]]:
    """Each condition has one parameter, and is left out if that is None."""
    given = {sql: value for sql, value in conditions.items() if value is not None}
    return " AND ".join(given) or "true", list(given.values())
