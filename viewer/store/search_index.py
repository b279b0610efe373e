"""The full-text index. It is a separate file, filled after blocks are committed, so it never blocks their writer.

It holds only words and each block's `doc`. Entries are not removed one by one: a deleted block's entry joins no row.
"""

import sqlite3

from viewer.model.search import searched_text, spaced
from viewer.store.rows import block_from

# These FTS5 settings make fewer and larger segments, which are written twice as fast as with the defaults.
SCHEMA = """
CREATE VIRTUAL TABLE words USING fts5(text, content = '', columnsize = 0, tokenize = 'unicode61 remove_diacritics 2');
INSERT INTO words (words, rank) VALUES ('automerge', 16), ('crisismerge', 64), ('hashsize', 8000000);
CREATE TABLE progress (last_doc INTEGER NOT NULL, entries INTEGER NOT NULL);
INSERT INTO progress VALUES (0, 0);
"""
_BATCH_ROWS = 8_000


def index_next_blocks(db: sqlite3.Connection, most_chars: int) -> int:
    """Index the next batch of blocks, and return the last `doc` covered. `db` must have the search index attached."""
    db.execute("BEGIN")
    with db:
        # A write that changes nothing locks this file alone. BEGIN IMMEDIATE would lock the main index too.
        (progress,) = db.execute("UPDATE progress SET last_doc = last_doc RETURNING last_doc").fetchall()
        entries: list[tuple[int, str]] = []
        for row in db.execute("SELECT doc, body FROM bodies WHERE doc > ? ORDER BY doc", [progress["last_doc"]]):
            last_doc: int = row["doc"]
            text = spaced(searched_text(block_from(row["body"])))
            entries.append((last_doc, text))
            most_chars -= len(text)
            if most_chars <= 0 or len(entries) == _BATCH_ROWS:
                break
        else:
            last_doc = _last_assigned_doc(db)
        db.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", entries)
        db.execute("UPDATE progress SET last_doc = ?, entries = entries + ?", [last_doc, len(entries)])
    return last_doc


def start_over_if_stale(db: sqlite3.Connection) -> None:
    """Empty the search index if most entries are of deleted blocks, or a power cut left it ahead of the main index."""
    row = db.execute("SELECT last_doc, entries, (SELECT count(*) FROM blocks) AS blocks FROM progress").fetchone()
    if row["last_doc"] > _last_assigned_doc(db) or row["entries"] > 3 * row["blocks"]:
        db.executescript(
            "BEGIN; INSERT INTO words (words) VALUES ('delete-all');"
            " UPDATE progress SET last_doc = 0, entries = 0; COMMIT;"
        )


def _last_assigned_doc(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT coalesce(max(seq), 0) AS doc FROM main.sqlite_sequence").fetchone()["doc"])
