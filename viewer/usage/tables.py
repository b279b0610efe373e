"""A report's rows as CSV, and as a table for the terminal."""

import csv
import io

from viewer.model.cost import Cost
from viewer.model.sessions import PATH_CHARS
from viewer.queries.cost import total_of
from viewer.render import ansi
from viewer.render.phrases import cost_caveat, dollars
from viewer.render.secrets import without_placeholders
from viewer.usage.report import Row

_COLUMNS = ("requests", "input", "output", "cache_read", "cache_write")
_FORMULA_STARTS = ("=", "+", "-", "@")
_LABEL_CHARS = 48


def as_csv(by: str, rows: list[Row]) -> str:
    """Secrets are masked. `dollars` is empty where nothing has a price."""
    writer = csv.writer(output := io.StringIO(), lineterminator="\n")
    writer.writerow([by, "label", *_COLUMNS, "dollars", "unpriced_tokens", "logged_dollars"])
    for key, label, cost in rows:
        amount = "" if cost.dollars is None else f"{cost.dollars:.6f}"
        writer.writerow(
            [
                _cell(key or ""),
                _cell(label),
                *_numbers(cost),
                amount,
                cost.unpriced_tokens,
                f"{cost.logged_dollars:.6f}",
            ]
        )
    return output.getvalue()


def as_text(by: str, rows: list[Row]) -> str:
    total = total_of(row.cost for row in rows)
    labels = [f"{row.key:.8} {row.label}" if by == "session" else row.label for row in rows]
    lines = [[name.replace("_", " ").capitalize() for name in (by, *_COLUMNS, "cost")]]
    for label, cost in [*zip(labels, (row.cost for row in rows), strict=True), ("Total", total)]:
        lines.append([_line(label, _LABEL_CHARS), *(f"{number:,}" for number in _numbers(cost)), dollars(cost.dollars)])
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    table = ["  ".join([label.ljust(first), *map(str.rjust, cells, widths)]) for label, *cells in lines]
    caveat = [f"Total: {dollars(total.dollars)}, {words}."] if (words := cost_caveat(total)) else []
    return "\n".join([*table, "", *caveat, "Costs are at list prices, and are not a subscription's bill."])


def _numbers(cost: Cost) -> tuple[int, ...]:
    return cost.requests, cost.tokens.input, cost.tokens.output, cost.tokens.cache_read, cost.tokens.cache_write


def _line(text: str, most: int) -> str:
    return without_placeholders(ansi.masked_line(text, most))


def _cell(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula. An apostrophe makes it text."""
    line = _line(text, PATH_CHARS).strip()
    return f"'{line}" if line.startswith(_FORMULA_STARTS) else line
