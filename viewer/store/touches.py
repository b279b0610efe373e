"""Files, by the calls that read and changed them."""

from pathlib import PurePosixPath
from typing import NamedTuple

from viewer.store.rows import Rows
from viewer.store.table import IN_LIST, Table, listed


class Touched(NamedTuple):
    session: str
    order: int
    # As the call named it: the file, a folder above it, or a pattern.
    path: str
    hows: list[str]
    inferred: bool
    done: bool


class FileUse(NamedTuple):
    path: str
    changes: int
    reads: int
    deleted: bool
    # Whether all its changes were worked out from command lines.
    inferred: bool
    added: int | None
    removed: int | None
    sessions: int


# Its last change, in time and then in order, says whether a file is deleted.
_LAST = "max(iif(how = '{}', printf('%020.6f %020d', at, ord), ''))"
_USE = (
    f"SELECT path, total(how != 'read'), total(how = 'read'), {_LAST.format('delete')} > {_LAST.format('write')},"
    " min(inferred OR how = 'read'), sum(iif(how != 'read', added, NULL)), sum(iif(how != 'read', removed, NULL)),"
    " count(DISTINCT session) FROM touches"
)


class Touches(Table):
    def save(self, session: str, rows: Rows) -> None:
        if rows.changed_calls:
            orders = listed(rows.changed_calls)
            self._db.execute(f"DELETE FROM touches WHERE session = ? AND ord {IN_LIST}", [session, orders])
        self._insert("REPLACE INTO touches", rows.touches)

    def changed_in(self, sessions: list[str]) -> list[FileUse]:
        return self._uses(f"session {IN_LIST} AND done GROUP BY path HAVING max(how != 'read')", listed(sessions))

    def named(self, part: str, limit: int) -> list[FileUse]:
        """Those with `part` in their path. The most changed come first."""
        paths = "SELECT DISTINCT path FROM touches INDEXED BY touches_by_path WHERE instr(lower(path), lower(?))"
        where = f"path IN ({paths}) AND done AND NOT pattern GROUP BY path ORDER BY 2 DESC, 3 DESC, path LIMIT ?"
        return self._uses(where, part, limit)

    def story(self, path: str, sessions: list[str] | None) -> list[Touched]:
        """Newest first. A file also goes with its folder, and changes with a pattern that fits it."""
        file = PurePosixPath(path)
        above = [str(folder) for folder in file.parents if folder.name]
        patterns = self._column("SELECT DISTINCT path FROM touches INDEXED BY touches_by_pattern WHERE pattern")
        fitting = [one for one in patterns if _fits(file, one)]
        above += [one for one in patterns if any(_fits(folder, one) for folder in file.parents)]
        rows = self._db.execute(
            "SELECT session, ord, min(path), group_concat(DISTINCT how), inferred, done"
            " FROM touches CROSS JOIN calls USING (session, ord) WHERE (path IN (SELECT value FROM json_each(?1))"
            " OR (how = 'delete' AND path IN (SELECT value FROM json_each(?2))))"
            " AND (?3 IS NULL OR session IN (SELECT value FROM json_each(?3)))"
            " GROUP BY session, ord ORDER BY calls.at DESC, session, ord DESC",
            [listed([path, *fitting]), listed(above), sessions and listed(sessions)],
        )
        return [
            Touched(one, order, named, sorted(hows.split(",")), *map(bool, rest))
            for one, order, named, hows, *rest in rows
        ]

    def _uses(self, where: str, *parameters: object) -> list[FileUse]:
        return [
            FileUse(path, int(changes), int(reads), bool(deleted), bool(inferred and changes), *rest)
            for path, changes, reads, deleted, inferred, *rest in self._db.execute(f"{_USE} WHERE {where}", parameters)
        ]


def _fits(file: PurePosixPath, pattern: str) -> bool:
    # A shell's wildcard passes over hidden files.
    hidden = file.name.startswith(".") and not PurePosixPath(pattern).name.startswith(".")
    return not hidden and len(file.parts) == len(PurePosixPath(pattern).parts) and file.match(pattern)
