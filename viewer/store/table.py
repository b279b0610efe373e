import json
import sqlite3
from collections.abc import Iterable
from typing import Any

# Matches a column against a list of any length, given as one parameter by `listed`.
IN_LIST = "IN (SELECT value FROM json_each(?))"


class Table:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def _value(self, query: str, *parameters: object) -> Any:
        """The first column of the first row, or None."""
        row = self._db.execute(query, parameters).fetchone()
        return row[0] if row else None

    def _column(self, query: str, *parameters: object) -> list[Any]:
        return [row[0] for row in self._db.execute(query, parameters)]


def listed(values: Iterable[str]) -> str:
    return json.dumps(list(values))
