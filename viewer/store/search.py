"""Finding blocks in all sessions. It needs a connection that has the search index attached."""

from typing import NamedTuple

from viewer.model.blocks import Block
from viewer.model.search import Query
from viewer.store.machines import IS_ON_MACHINE
from viewer.store.projects import IN_PROJECT
from viewer.store.rows import block_from
from viewer.store.table import IN_LIST, Table, listed, where_all


class Scope(NamedTuple):
    """The filters of a search. A field that is None does not filter."""

    # In the form that `comparable` gives.
    project: str | None = None
    agent: str | None = None
    machine: str | None = None
    since: float | None = None
    until: float | None = None
    tool: str | None = None
    outcome: str | None = None
    sessions: list[str] | None = None


class Search(Table):
    def last_indexed_doc(self) -> int:
        """Blocks up to this `doc` can be searched."""
        return int(self._value("SELECT last_doc FROM progress"))

    def blocks(self, query: Query, scope: Scope, limit: int, start: int = 0) -> list[tuple[str, Block]]:
        """The matches, newest first, each with its session's id. An empty query matches every block in the scope."""
        where, parameters = where_all(
            {
                "words MATCH ?": " ".join(f'"{" ".join(words)}"' for words in query.phrases) or None,
                f"session IN {IN_PROJECT}": scope.project,
                "session IN (SELECT id FROM sessions WHERE agent = ?)": scope.agent,
                f"session IN (SELECT id FROM sessions WHERE {IS_ON_MACHINE})": scope.machine,
                "at >= ?": scope.since,
                "at < ?": scope.until,
                # A tool can be given by its name or by its kind.
                "EXISTS (SELECT 1 FROM (SELECT lower(?) AS name)"
                " WHERE tool IS NOT NULL AND (lower(tool) = name OR instr(facets, ' ' || name || ' ')))": scope.tool,
                # `error` selects what is counted as a failure elsewhere: failed requests too, and a failed script once.
                "instr(facets, ?)": " failures " if scope.outcome == "error" else None,
                "outcome = ?": None if scope.outcome == "error" else scope.outcome,
                f"session {IN_LIST}": None if scope.sessions is None else listed(scope.sessions),
            }
        )
        tables = "words CROSS JOIN blocks INDEXED BY blocks_by_doc ON doc = words.rowid" if query.phrases else "blocks"
        page = f"SELECT doc FROM {tables} WHERE {where} ORDER BY at DESC, doc DESC LIMIT ? OFFSET ?"
        rows = self._db.execute(
            f"SELECT session, body FROM ({page}) CROSS JOIN blocks USING (doc) CROSS JOIN bodies USING (doc)"
            " ORDER BY at DESC, doc DESC",
            [*parameters, limit, start],
        )
        return [(row["session"], block_from(row["body"])) for row in rows]
