"""The full-text index. It is a separate file, filled after blocks are committed, so it never blocks their writer.

It holds only words and each block's key. Entries are not removed one by one: a deleted block's entry joins no row.
A key is the block's hour followed by its `doc`, so a search meets the newest matches first, and can stop early.
"""

import sqlite3

from viewer.model.search import texts_of
from viewer.model.words import fold
from viewer.store import vocabulary
from viewer.store.blocks import Blocks
from viewer.store.omitted import OmittedTexts
from viewer.store.rows import block_from

# The text is folded already, so the tokenizer only has to split it at spaces.
# These FTS5 settings make fewer and larger segments, which are written twice as fast as with the defaults.
SCHEMA = f"""
CREATE VIRTUAL TABLE words USING fts5(text, names, content = '', columnsize = 0, tokenize = 'ascii');
INSERT INTO words (words, rank) VALUES ('automerge', 16), ('crisismerge', 64), ('hashsize', 8000000);
CREATE TABLE progress (last_doc INTEGER NOT NULL, entries INTEGER NOT NULL);
INSERT INTO progress VALUES (0, 0);
{vocabulary.SCHEMA}
"""
DOC_BITS = 32
_BATCH_ROWS = 8_000
_MERGE_PAGES = 100
_NEXT_BLOCKS = """
    SELECT doc, blocks.at, session, body, args FROM blocks NOT INDEXED CROSS JOIN bodies USING (doc)
    LEFT JOIN calls USING (session, ord) WHERE doc > ? ORDER BY doc"""


def first_key(at: float | None) -> int:
    """The least key of a block with this time."""
    return int(max(at or 0, 0) // 3600) << DOC_BITS


def index_next_blocks(db: sqlite3.Connection, most_chars: int) -> int:
    """Index the next batch of blocks, and return the last `doc` covered. `db` must have the search index attached."""
    db.execute("BEGIN")
    with db:
        # A write that changes nothing locks this file alone. BEGIN IMMEDIATE would lock the main index too.
        (progress,) = db.execute("UPDATE progress SET last_doc = last_doc RETURNING last_doc").fetchall()
        entries, words, omitted = list[tuple[int, bytes, bytes]](), set[bytes](), OmittedTexts(db)
        for last_doc, at, session, body, args in db.execute(_NEXT_BLOCKS, [progress["last_doc"]]):
            text, names = map(fold, texts_of(omitted.whole(session, block_from(body, args))))
            entries.append((first_key(at) | last_doc, text, names))
            words.update(text.split(), names.split())
            most_chars -= len(text)
            if most_chars <= 0 or len(entries) == _BATCH_ROWS:
                break
        else:
            last_doc = Blocks(db).last_doc()
        # FTS5 starts a new segment whenever a key is less than the one before.
        db.executemany("INSERT INTO words (rowid, text, names) VALUES (?, ?, ?)", sorted(entries))
        vocabulary.Vocabulary(db).add(words)
        db.execute("UPDATE progress SET last_doc = ?, entries = entries + ?", [last_doc, len(entries)])
    return int(last_doc)


def merge_segments(db: sqlite3.Connection, *, begin: bool) -> bool:
    """Do a little of merging the index into one segment, as each word is looked up in each. Returns if more is left."""
    before = db.total_changes
    # A negative number starts a merge of everything, and a positive one goes on with it.
    db.execute("INSERT INTO words (words, rank) VALUES ('merge', ?)", [-_MERGE_PAGES if begin else _MERGE_PAGES])
    return db.total_changes - before > 1


def start_over_if_stale(db: sqlite3.Connection) -> None:
    """Empty the search index if most entries are of deleted blocks, or a power cut left it ahead of the main index."""
    row = db.execute("SELECT last_doc, entries, (SELECT count(*) FROM blocks) AS blocks FROM progress").fetchone()
    if row["last_doc"] > Blocks(db).last_doc() or row["entries"] > 3 * row["blocks"]:
        db.executescript(
            "BEGIN; INSERT INTO words (words) VALUES ('delete-all'); DELETE FROM known_words; DELETE FROM word_lists;"
            " UPDATE progress SET last_doc = 0, entries = 0; COMMIT;"
        )
