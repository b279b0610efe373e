"""Finding blocks in all sessions. It needs a connection that has the search index attached."""

from collections.abc import Generator
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from viewer.model.blocks import Block
from viewer.model.search import Phrase
from viewer.store.machines import IS_ON_MACHINE
from viewer.store.match_expressions import MOST_ALTERNATIVES, conditions_for, either
from viewer.store.projects import IN_PROJECT
from viewer.store.rows import block_from, effect_bits
from viewer.store.search_index import DOC_BITS, first_key
from viewer.store.table import IN_LIST, Table, listed, where_all
from viewer.store.vocabulary import Vocabulary

_NO_TIME = float("-inf")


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
    # A call must have one of these.
    effects: list[str] | None = None


class Candidate(NamedTuple):
    """A block that may match. Candidates sort by time."""

    at: float
    doc: int


class Search(Table):
    def last_indexed_doc(self) -> int:
        """Blocks up to this `doc` can be searched."""
        return int(self._value("SELECT last_doc FROM progress"))

    def in_scope(self, scope: Scope, limit: int = -1, start: int = 0, after_doc: int = 0) -> list[int]:
        """The `doc` of each block that the filters choose, newest first."""
        where, parameters = where_all(_filters(scope) | {"doc > ?": after_doc or None})
        query = f"SELECT doc FROM blocks WHERE {where} ORDER BY at DESC, doc DESC LIMIT ? OFFSET ?"
        return self._column(query, *parameters, limit, start)

    def candidates(
        self, phrases: list[Phrase], scope: Scope, *, names: bool = True
    ) -> Generator[Candidate, None, None]:
        """The blocks that may have all the phrases, newest first. The index is read only as far as the caller goes."""
        vocabulary = Vocabulary(self._db)
        conditions = [one for phrase in dict.fromkeys(phrases) for one in conditions_for(phrase, vocabulary)]
        if not all(conditions):
            return
        # The narrowest conditions choose the candidates. Checking them is quicker than looking up a wide one.
        conditions.sort(key=len)
        if narrow := [either(one) for one in conditions if len(one) <= MOST_ALTERNATIVES]:
            keys = "SELECT rowid AS key FROM words WHERE words MATCH ?"
            wanted = " AND ".join(narrow) if names else f"text : ({' AND '.join(narrow)})"
        else:
            keys = "SELECT DISTINCT words.rowid AS key FROM json_each(?) CROSS JOIN words WHERE words MATCH value"
            starts = range(0, len(conditions[0]), 20)
            wanted = listed(either(conditions[0][start : start + 20]) for start in starts)
        hours = {
            "key >= ?": scope.since and first_key(scope.since),
            "key < ?": scope.until and first_key(max(scope.until, 0) + 3600),
        }
        where, parameters = where_all(hours | _filters(scope))
        rows = self._db.execute(
            f"SELECT key >> {DOC_BITS}, at, doc FROM ({keys}) CROSS JOIN blocks INDEXED BY blocks_by_doc"
            f" ON doc = key & {2**DOC_BITS - 1} WHERE {where} ORDER BY key DESC",
            [wanted, *parameters],
        )
        try:
            for _, hour in groupby(rows, itemgetter(0)):
                found = sorted([(_NO_TIME if at is None else at, doc) for _, at, doc in hour], reverse=True)
                yield from map(Candidate._make, found)
        finally:
            # An open statement would keep its snapshot alive.
            rows.close()

    def doc_of(self, session: str, order: int) -> int:
        return int(self._value("SELECT doc FROM blocks WHERE session = ? AND ord = ?", session, order))

    def block(self, doc: int) -> tuple[str, Block]:
        """With its session's id."""
        tables = "blocks CROSS JOIN bodies USING (doc) LEFT JOIN calls USING (session, ord)"
        session, body, args = self._db.execute(
            f"SELECT session, body, args FROM {tables} WHERE doc = ?", [doc]
        ).fetchone()
        return session, block_from(body, args)


def _filters(scope: Scope) -> dict[str, object]:
    return {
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
        "effects & ?": scope.effects and effect_bits(scope.effects),
    }
