"""Sums over the usage ledger. Rows are priced in SQL, from a small table of rates, since there may be 100,000."""

import json
import math
import os
import sqlite3
from collections.abc import Sequence
from typing import Any, NamedTuple

from viewer.model.cost import Cost
from viewer.model.sessions import WEIGHTS, Tokens
from viewer.model.spending import Rates
from viewer.store.table import IN_LIST, Table, listed, where_all
from viewer.store.usage import DAY_S
from viewer.store.usage_ledger import QUARTER_S

_TOKENS = Tokens.__struct_fields__
_WEIGHT = " + ".join(f"{weight} * {name}" for name, weight in zip(_TOKENS, WEIGHTS, strict=True))
_HOUR = "min(cache_write_1h, cache_write)"
# The number of tokens for each field of `Rates`.
_COUNTS = dict(zip(Rates._fields, ("input", "output", "cache_read", f"(cache_write - {_HOUR})", _HOUR), strict=True))
_LISTED = " + ".join(f"{count} * coalesce({name}_rate, 0)" for name, count in _COUNTS.items())
_UNLISTED = " + ".join(f"{count} * ({name}_rate IS NULL)" for name, count in _COUNTS.items())
# The agent's own figure counts only where there are no rates.
_LOGGED = f"""iif(input_rate IS NULL, coalesce(
    logged, ({_WEIGHT}) * (SELECT rate FROM shares WHERE (shares.top, shares.model) = (chosen.top, used.model))
), NULL)"""
_SUMS = f"sum(requests), {', '.join(f'total({name})' for name in _TOKENS)}"
_SUMS += ", sum(coalesce(listed, logged)), total(iif(logged IS NULL, unlisted, 0)), total(logged)"
# Its parameter lists the roots, each with a separator at its end.
_UNDER_ROOTS = f"""own.id IN (
    SELECT session FROM json_each(?) root CROSS JOIN places WHERE instr(places.path || '{os.sep}', root.value) = 1
)"""
_LOCATION = "json_array(folder, in_repository, remote, machine)"
_KEYS = {
    "day": "(SELECT day FROM days WHERE start <= at ORDER BY start DESC LIMIT 1)",
    "model": "nullif(model, '')",
    "time": "json_array(at, (SELECT name FROM sessions WHERE id = priced.top))",
    **{
        name: f"(SELECT {value} FROM sessions WHERE id = priced.top)"
        for name, value in {"project": _LOCATION, "agent": "agent", "machine": "machine", "session": "name"}.items()
    },
}


class Selection(NamedTuple):
    """None stands for any."""

    roots: Sequence[str] | None = None
    since: float | None = None
    until: float | None = None
    agent: str | None = None
    # Empty for this machine.
    machine: str | None = None
    model: str | None = None
    # Top-level sessions, and the locations of such sessions as `Sums.locations` gives them.
    sessions: Sequence[str] | None = None
    locations: Sequence[str] | None = None

    @property
    def span(self) -> tuple[float, float]:
        return -math.inf if self.since is None else self.since, math.inf if self.until is None else self.until


class PriceKey(NamedTuple):
    """All that a price per token depends on. `day` counts from 1970, in UTC."""

    model: str
    tier: str
    day: int
    bracket: int


class Family(NamedTuple):
    """A top-level session that logged its cost, and the weight of the tokens of one model in its family."""

    id: int
    logged_costs: str
    is_fork: bool
    model: str
    weight: int


class Recorded(NamedTuple):
    """The values that a filter can offer."""

    locations: set[str]
    agents: list[str]
    machines: list[str]


class Sums(Table):
    """Call `select`, then `price`, then `by`. Their temporary tables end with the connection."""

    def __init__(self, db: sqlite3.Connection) -> None:
        super().__init__(db)
        db.execute("PRAGMA temp.cache_size = -16000")

    def select(self, selection: Selection, *, each_request: bool = False) -> list[PriceKey]:
        self._choose_sessions(selection)
        since, until = selection.span
        is_exact = not each_request and not any(edge % QUARTER_S for edge in (since, until) if math.isfinite(edge))
        table = "totals" if is_exact else "(SELECT *, 1 AS requests FROM requests)"
        where, self._parameters = where_all(
            {"+at >= ?": selection.since, "+at < ?": selection.until, "used.model = ?": selection.model}
        )
        self._rows, self._where = f"chosen CROSS JOIN {table} used USING (session)", where
        query = f"SELECT DISTINCT model, tier, CAST(at / {DAY_S} AS INTEGER), bracket FROM {self._rows} WHERE {where}"
        return [PriceKey(*row) for row in self._all(query, 4, self._parameters)]

    def chosen(self, selection: Selection) -> list[int]:
        self._choose_sessions(selection)
        return self._column("SELECT session FROM chosen")

    def families(self, models: list[str]) -> list[Family]:
        """Of the selected sessions, over all time."""
        query = f"""
            SELECT head.id, head.logged_costs, head.is_fork, model, total({_WEIGHT}) FROM sessions head
            CROSS JOIN sessions member ON member.top = head.id CROSS JOIN totals ON session = member.id
            WHERE head.id IN (SELECT top FROM chosen) AND head.logged_costs IS NOT NULL AND model {IN_LIST}
            GROUP BY head.id, model"""
        return [Family(*row) for row in self._all(query, 5, [listed(models)])] if models else []

    def price(self, rates: dict[PriceKey, Rates], shares: list[tuple[int, str, float]], days: dict[float, str]) -> None:
        """`shares` has the dollars per weight for a family and a model. `days` has each day's name by its start."""
        key, columns = "model TEXT, tier TEXT, day INTEGER, bracket INTEGER", [f"{name}_rate" for name in Rates._fields]
        self._temporary(
            "rates",
            f"{key}, {', '.join(columns)}",
            ", ".join(PriceKey._fields),
            [(*key, *one) for key, one in rates.items()],
        )
        self._temporary("shares", "top INTEGER, model TEXT, rate", "top, model", shares)
        self._temporary("days", "start REAL, day", "start", list(days.items()))
        self._db.execute("DROP TABLE IF EXISTS temp.priced")
        self._db.execute(
            f"""CREATE TEMP TABLE priced AS SELECT chosen.top, at, used.model, requests, {", ".join(_TOKENS)},
                iif(input_rate IS NULL, NULL, ({_LISTED}) / 1e6) AS listed, {_UNLISTED} AS unlisted, {_LOGGED} AS logged
            FROM {self._rows} LEFT JOIN rates ON (rates.model, rates.tier, rates.day, rates.bracket)
                = (used.model, used.tier, CAST(at / {DAY_S} AS INTEGER), used.bracket)
            WHERE {self._where}""",
            self._parameters,
        )

    def by(self, key: str, limit: int = -1) -> dict[Any, Cost]:
        """With a limit, the dearest."""
        order = "7 DESC, total(input + cache_read + cache_write) DESC, 1"
        rows = self._all(
            f"SELECT {_KEYS[key]} || '', {_SUMS} FROM priced GROUP BY 1 ORDER BY {order} LIMIT ?", 9, [limit]
        )
        return {
            name: Cost(requests, Tokens(int(fresh), int(output), int(read), int(written)), dollars, int(left), logged)
            for name, requests, fresh, output, read, written, dollars, left, logged in rows
        }

    def locations(self) -> list[str]:
        """Of all top-level sessions, each as a JSON array: folder, whether in a repository, remote, machine."""
        distinct = "SELECT DISTINCT folder, in_repository, remote, machine FROM sessions WHERE top = id"
        return [row[0] for row in self._all(f"SELECT {_LOCATION} || '' FROM ({distinct})", 1, [])]

    def recorded(self, selection: Selection) -> Recorded:
        self._choose_sessions(selection)
        columns = "folder, in_repository, remote, agent, machine"
        distinct = f"SELECT DISTINCT {columns} FROM sessions WHERE id IN (SELECT top FROM chosen)"
        rows = self._all(f"SELECT {_LOCATION} || '', agent, machine FROM ({distinct})", 3, [])
        locations, agents, machines = ({row[column] for row in rows} - {None} for column in range(3))
        return Recorded(locations, sorted(agents), sorted(machines))

    def sessions_named(self, start: str) -> list[str]:
        """The session with this id, or else those whose ids start so. Only top-level ones count for the latter."""
        exact = self._column("SELECT name FROM sessions WHERE name = ?", start)
        return exact or self._column("SELECT name FROM sessions WHERE top = id AND instr(name, lower(?)) = 1", start)

    def titles(self, sessions: list[str]) -> dict[str, str]:
        return dict(self._all(f"SELECT name, title FROM sessions WHERE name {IN_LIST}", 2, [listed(sessions)]))

    def _choose_sessions(self, selection: Selection) -> None:
        lists = {
            _UNDER_ROOTS: selection.roots and [os.path.join(root, "") for root in selection.roots],
            f"own.top IN (SELECT top FROM sessions WHERE name {IN_LIST})": selection.sessions,
            f"(SELECT {_LOCATION} FROM sessions WHERE id = own.top) {IN_LIST}": selection.locations,
        }
        where, parameters = where_all(
            {
                f"own.id IN (SELECT session FROM totals WHERE at > ? - {QUARTER_S})": selection.since,
                "agent = ?": selection.agent,
                "coalesce(machine, '') = ? COLLATE NOCASE": selection.machine,
                **{sql: None if values is None else listed(values) for sql, values in lists.items()},
            }
        )
        self._db.execute("DROP TABLE IF EXISTS temp.chosen")
        query = f"CREATE TEMP TABLE chosen AS SELECT id AS session, top FROM sessions own WHERE {where}"
        self._db.execute(query, parameters)

    def _temporary(self, name: str, columns: str, key: str, rows: Sequence[Sequence[object]]) -> None:
        self._db.execute(f"DROP TABLE IF EXISTS temp.{name}")
        self._db.execute(f"CREATE TEMP TABLE {name} ({columns}, PRIMARY KEY ({key})) WITHOUT ROWID")
        self._insert(f"INSERT INTO {name}", rows)

    def _all(self, query: str, width: int, parameters: Sequence[object]) -> list[Any]:
        """Fetched as one JSON value. Each row would release the GIL, and regaining it can take 5 ms."""
        columns = ", ".join(f"c{number}" for number in range(width))
        wrapped = f"WITH found({columns}) AS ({query}) SELECT json_group_array(json_array({columns})) FROM found"
        rows: list[Any] = json.loads(self._value(wrapped, *parameters))
        return rows
