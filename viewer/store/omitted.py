"""The `omitted` table: what blocks leave out of long outputs and diffs."""

from collections.abc import Iterable

from viewer.model.blocks import Block
from viewer.model.omitted import with_omitted
from viewer.store.rows import Rows, decoded
from viewer.store.table import IN_LIST, Table, listed


class OmittedTexts(Table):
    def save(self, rows: Rows) -> None:
        self._insert("REPLACE INTO omitted", rows.omitted)

    def whole(self, session: str, block: Block, *, preview: bool = True) -> Block:
        """The block with all of its text that can be searched."""
        if not block.is_shortened:
            return block
        rows = self._db.execute("SELECT part, text FROM omitted WHERE session = ? AND ord = ?", [session, block.order])
        return with_omitted(block, {row["part"]: decoded(row["text"]) for row in rows}, preview=preview)

    def saved_as(self, files: Iterable[str]) -> list[tuple[str, int, str]]:
        """The session, the order and the file's name of each call whose output was saved under one of these names."""
        rows = self._db.execute(f"SELECT session, ord, file FROM omitted WHERE file {IN_LIST}", [listed(files)])
        return [(row["session"], row["ord"], row["file"]) for row in rows]

    def unread_files(self) -> list[str]:
        return self._column(
            "SELECT file FROM omitted INDEXED BY omitted_incomplete WHERE NOT complete AND file NOT NULL"
        )

    def count_incomplete(self) -> int:
        """How many outputs and diffs cannot be searched to their end."""
        return int(self._value("SELECT count(*) FROM omitted WHERE NOT complete"))

    def incomplete(self, sessions: list[str]) -> set[tuple[str, int]]:
        """The session and order of the blocks that have such a text."""
        query = f"SELECT session, ord FROM omitted WHERE NOT complete AND session {IN_LIST}"
        return {(row["session"], row["ord"]) for row in self._db.execute(query, [listed(sessions)])}
