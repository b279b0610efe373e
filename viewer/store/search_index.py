"""The search index. It is a file of its own, which follows the blocks at its own pace and never holds up their writer.

It has only words and each block's `doc`. Nothing is ever removed from it: a `doc` that is gone joins with no block.
"""

import sqlite3

from viewer.model.search import searched_text, spaced
from viewer.store.rows import block_from

# Few, large segments are written twice as fast as the default's.
SCHEMA = """
CREATE VIRTUAL TABLE words USING fts5(text, content = '', columnsize = 0, tokenize = 'unicode61 remove_diacritics 2');
INSERT INTO words (words, rank) VALUES ('automerge', 16), ('crisismerge', 64), ('hashsize', 8000000);
CREATE TABLE reach (doc INTEGER NOT NULL, entered INTEGER NOT NULL);
INSERT INTO reach VALUES (0, 0);
"""
_ROWS_AT_ONCE = 8_000


def index_next_blocks(db: sqlite3.Connection, most_chars: int) -> int:
    """Enter the next blocks, through a connection that has the search index attached. Returns the `doc` reached."""
    db.execute("BEGIN")
    with db:
        # Writing first takes the lock, on this file alone.
        ((reached,),) = db.execute("UPDATE reach SET doc = doc RETURNING doc").fetchall()
        rows: list[tuple[int, str]] = []
        for reached, body in db.execute("SELECT doc, body FROM bodies WHERE doc > ? ORDER BY doc", [reached]):  # noqa: B020
            rows.append((reached, spaced(searched_text(block_from(body)))))
            most_chars -= len(rows[-1][1])
            if most_chars <= 0 or len(rows) == _ROWS_AT_ONCE:
                break
        else:
            (reached,) = db.execute("SELECT coalesce(max(seq), 0) FROM main.sqlite_sequence").fetchone()
        db.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", rows)
        db.execute("UPDATE reach SET doc = ?, entered = entered + ?", [reached, len(rows)])
    return int(reached)


def start_over_if_stale(db: sqlite3.Connection) -> None:
    """When most of it is of blocks that are gone, or a power cut has left it ahead of them."""
    reached, entered = db.execute("SELECT doc, entered FROM reach").fetchone()
    (last,) = db.execute("SELECT coalesce(max(seq), 0) FROM main.sqlite_sequence").fetchone()
    if reached > last or entered > 3 * db.execute("SELECT count(*) FROM blocks").fetchone()[0]:
        db.executescript(
            "BEGIN; INSERT INTO words (words) VALUES ('delete-all'); UPDATE reach SET doc = 0, entered = 0; COMMIT;"
        )
