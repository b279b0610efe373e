"""The `touches` table: which calls read, wrote or deleted which files."""

import re
import sqlite3
from pathlib import PurePosixPath
from typing import NamedTuple

from viewer.model.machines import LOCAL
from viewer.model.touches import is_beneath
from viewer.store.machines import IS_ON_MACHINE
from viewer.store.rows import Rows
from viewer.store.table import IN_LIST, Table, listed


class Touched(NamedTuple):
    """What one call did to one file."""

    session: str
    order: int
    # As the call named it: the file, a folder above it, a pattern, or the first of the paths beneath it.
    path: str
    hows: list[str]
    inferred: bool
    done: bool
    at: float
    # The file's own path at that time.
    file: str

    @property
    def is_beneath(self) -> bool:
        return is_beneath(self.path, self.file)

    @property
    def when(self) -> tuple[float, str, int]:
        return self.at, self.session, self.order


class FileUse(NamedTuple):
    """The totals of all calls on one file."""

    path: str
    changes: int
    reads: int
    deleted: bool
    # Whether all its changes were worked out from command lines.
    inferred: bool
    added: int | None
    removed: int | None
    sessions: int
    # None stands for this one. The same path on two machines is two files.
    machine: str | None


class Change(NamedTuple):
    """One write or deletion of a file."""

    path: str
    session: str
    at: float
    inferred: bool


_WILDCARD = re.compile(r"[*?\[]")
# A sortable key for a file's latest write or deletion, by time and then order. The later one says if it is deleted.
_LATEST = "max(iif(how = '{}', printf('%020.6f %020d', at, ord), ''))"
_SELECT_USES = f"""
    SELECT path, machine, sum(how != 'read') AS changes, sum(how = 'read') AS reads,
        {_LATEST.format("delete")} > {_LATEST.format("write")} AS deleted,
        min(inferred OR how = 'read') AS all_inferred, count(DISTINCT session) AS sessions,
        sum(iif(how != 'read', added, NULL)) AS lines_added, sum(iif(how != 'read', removed, NULL)) AS lines_removed
    FROM touches
"""


class Touches(Table):
    def save(self, session: str, rows: Rows) -> None:
        if rows.changed_calls:
            orders = listed(rows.changed_calls)
            self._db.execute(f"DELETE FROM touches WHERE session = ? AND ord {IN_LIST}", [session, orders])
        self._insert("REPLACE INTO touches", rows.touches)

    def changed_in(self, sessions: list[str]) -> list[FileUse]:
        return self._uses(f"session {IN_LIST} AND done GROUP BY path HAVING max(how != 'read')", listed(sessions))

    def changed_since(self, sessions: list[str], since: float) -> list[FileUse]:
        calls = f"SELECT session, ord FROM calls WHERE session {IN_LIST} AND own AND at >= ?"
        where = f"(session, ord) IN ({calls}) AND done"
        return self._uses(f"{where} GROUP BY path HAVING max(how != 'read')", listed(sessions), since)

    def shared_changes(self, since: float, until: float, clock_ahead: int) -> list[Change]:
        """The changes in that time to the paths that several sessions changed in it, oldest first.

        Only for the sessions whose clock is that far ahead. The times that it takes and gives are by our clock.
        """
        changing = "touches INDEXED BY touches_changing WHERE how != 'read' AND done AND NOT pattern"
        changes = f"{changing} AND at BETWEEN ?1 + ?3 AND ?2 + ?3"
        shared = f"SELECT path FROM {changes} GROUP BY path HAVING min(session) != max(session)"
        rows = self._db.execute(
            f"SELECT path, session, at - ?3 AS at, inferred FROM {changes} AND path IN ({shared})"
            " AND (SELECT clock_ahead FROM sessions WHERE id = session) = ?3 ORDER BY 3",
            [since, until, clock_ahead],
        )
        return [Change(row["path"], row["session"], row["at"], bool(row["inferred"])) for row in rows]

    def changed_by_others(self, path: str, sessions: list[str], since: float, until: float) -> tuple[str, int] | None:
        """The session and the order of a call that changed the file in that time, outside this family."""
        query = f"""
            SELECT session, ord FROM touches INDEXED BY touches_by_path CROSS JOIN calls USING (session, ord)
            WHERE path = ? AND how != 'read' AND done AND touches.at BETWEEN ? AND ?
            AND own AND NOT session {IN_LIST} AND machine IS (SELECT machine FROM sessions WHERE id = ?)"""
        row = self._db.execute(query, [path, since, until, listed(sessions), sessions[0]]).fetchone()
        return (row["session"], row["ord"]) if row else None

    def named(self, part: str, limit: int, machine: str | None) -> list[FileUse]:
        """The files with `part` in their path, the most changed first."""
        on_machine, order = (
            f"(? IS NULL OR {IS_ON_MACHINE})",
            "ORDER BY changes DESC, reads DESC, path, machine LIMIT ?",
        )
        totals = "SELECT path, nullif(machine, '') AS machine, changes, reads FROM paths"
        paths = f"SELECT path FROM ({totals}) WHERE instr(lower(path), lower(?)) AND {on_machine} {order}"
        where = f"path IN ({paths}) AND done AND NOT pattern AND {on_machine} GROUP BY path, machine {order}"
        uses = self._uses(where, part, *[machine, machine, limit] * 2)
        patterns = self._patterns() if uses else []
        return [self._with_wider_deletions(use, patterns) for use in uses]

    def machines_with(self, path: str) -> list[str]:
        """The values of the machine filter under which a call has named this path. This machine comes first."""
        query = "SELECT DISTINCT machine FROM touches INDEXED BY touches_by_path WHERE path = ? ORDER BY machine"
        return [machine or LOCAL for machine in self._column(query, path)]

    def story(self, path: str, sessions: list[str] | None) -> list[Touched]:
        """The calls on a path, newest first.

        They include those on a matching pattern, deletions of a folder above it, and changes beneath it.
        """
        matching, above = _wider_paths(path, self._patterns())
        folder = path.rstrip("/")
        rows = self._db.execute(
            "SELECT session, ord, min(path) AS named, group_concat(DISTINCT how) AS hows, inferred, done,"
            " coalesce(calls.at, 0) AS called_at"
            " FROM touches CROSS JOIN calls USING (session, ord) WHERE (path IN (SELECT value FROM json_each(?1))"
            " OR (how = 'delete' AND path IN (SELECT value FROM json_each(?2)))"
            # "0" is the character after "/".
            " OR (how != 'read' AND path > ?4 || '/' AND path < ?4 || '0'))"
            " AND (?3 IS NULL OR session IN (SELECT value FROM json_each(?3)))"
            " GROUP BY session, ord ORDER BY calls.at DESC, session, ord DESC",
            [listed([path, *matching]), listed(above), sessions and listed(sessions), folder],
        )
        return [_touched_from(row, path) for row in rows]

    def possible_moves(self, path: str, sessions: list[str] | None) -> list[tuple[float, str, int]]:
        """The time, session and order of the calls that wrote a file or a folder above it, and deleted something."""
        rows = self._db.execute(
            "SELECT DISTINCT coalesce(calls.at, 0) AS called_at, session, ord"
            " FROM touches AS written CROSS JOIN calls USING (session, ord)"
            " WHERE path IN (SELECT value FROM json_each(?1)) AND how = 'write' AND done"
            " AND (?2 IS NULL OR session IN (SELECT value FROM json_each(?2))) AND EXISTS"
            " (SELECT 1 FROM touches WHERE session = written.session AND ord = written.ord AND how = 'delete')",
            [listed([path, *map(str, PurePosixPath(path).parents)]), sessions and listed(sessions)],
        )
        return [(row["called_at"], row["session"], row["ord"]) for row in rows]

    def _patterns(self) -> list[str]:
        """It steps from each to the next, because DISTINCT would visit every use of each."""
        after = "SELECT min(path) FROM touches INDEXED BY touches_by_pattern WHERE pattern AND path > last"
        steps = f"WITH RECURSIVE steps (last) AS (SELECT '' UNION ALL SELECT ({after}) FROM steps WHERE last NOT NULL)"
        return self._column(f"{steps} SELECT last FROM steps WHERE last != ''")

    def _with_wider_deletions(self, use: FileUse, patterns: list[str]) -> FileUse:
        """Count it as deleted if a folder above it, or a pattern, was deleted after the last call that named it."""
        matching, above = _wider_paths(use.path, patterns)
        row = self._db.execute(
            f"SELECT inferred FROM touches INDEXED BY touches_by_path WHERE path {IN_LIST} AND how = 'delete' AND done"
            " AND machine IS ?2 AND at >= (SELECT max(at) FROM touches WHERE path = ?3 AND machine IS ?2 AND done)",
            [listed([*matching, *above]), use.machine, use.path],
        ).fetchone()
        if use.deleted or not row:
            return use
        inferred = bool(row["inferred"]) and (use.inferred or not use.changes)
        return use._replace(changes=use.changes + 1, deleted=True, inferred=inferred)

    def _uses(self, where: str, *parameters: object) -> list[FileUse]:
        return [_use_from(row) for row in self._db.execute(f"{_SELECT_USES} WHERE {where}", parameters)]


def _touched_from(row: sqlite3.Row, file: str) -> Touched:
    hows = sorted(row["hows"].split(","))
    inferred, done = bool(row["inferred"]), bool(row["done"])
    return Touched(row["session"], row["ord"], row["named"], hows, inferred, done, row["called_at"], file)


def _use_from(row: sqlite3.Row) -> FileUse:
    return FileUse(
        path=row["path"],
        changes=row["changes"],
        reads=row["reads"],
        deleted=bool(row["deleted"]),
        inferred=bool(row["all_inferred"] and row["changes"]),
        added=row["lines_added"],
        removed=row["lines_removed"],
        sessions=row["sessions"],
        machine=row["machine"],
    )


def _wider_paths(path: str, patterns: list[str]) -> tuple[list[str], list[str]]:
    """The patterns that match a path; and the folders above it, with the patterns that match those."""
    file = PurePosixPath(path)
    # Most patterns are ruled out by their plain start, which is much quicker than matching them.
    patterns = [one for one in patterns if path.startswith(_WILDCARD.split(one, 1)[0])]
    above = [str(folder) for folder in file.parents if folder.name]
    above += [one for one in patterns if any(_matches(folder, one) for folder in file.parents)]
    return [one for one in patterns if _matches(file, one)], above


def _matches(file: PurePosixPath, pattern: str) -> bool:
    # A shell's wildcard does not match hidden files.
    hidden = file.name.startswith(".") and not PurePosixPath(pattern).name.startswith(".")
    return not hidden and len(file.parts) == len(PurePosixPath(pattern).parts) and file.match(pattern)
