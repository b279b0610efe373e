"""All the words in the search index. A part of a word is looked up here, and the words that have it in the index.

`known_words` tells whether a word is new. `word_lists` has the same words as long texts, which are quick to scan.
"""

import json
from collections.abc import Iterable, Iterator

from viewer.store.table import Table

SCHEMA = """
CREATE TABLE known_words (word TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE word_lists (words BLOB NOT NULL);
"""
# New words join the last list while it is shorter than this, so that live sessions do not make many tiny ones.
_SHORT_LIST_BYTES = 3_000


class Vocabulary(Table):
    def add(self, words: Iterable[bytes]) -> None:
        given = json.dumps(b" ".join(sorted(words)).decode().split(), ensure_ascii=False)
        new = self._column("INSERT OR IGNORE INTO known_words SELECT value FROM json_each(?) RETURNING word", given)
        if new:
            last = "DELETE FROM word_lists WHERE rowid = (SELECT max(rowid) FROM word_lists) AND length(words) < ?"
            (start,) = self._column(f"{last} RETURNING words", _SHORT_LIST_BYTES) or [b" "]
            self._db.execute("INSERT INTO word_lists VALUES (?)", [start + " ".join(new).encode() + b" "])

    def containing(self, part: bytes) -> Iterator[bytes]:
        """A space at either end of `part` stands for that end of the word."""
        skip = part.startswith(b" ")
        for (words,) in self._db.execute("SELECT words FROM word_lists"):
            end = 0
            while (at := words.find(part, end)) >= 0:
                end = words.index(b" ", at + skip)
                yield words[words.rindex(b" ", 0, at + 1) + 1 : end]
