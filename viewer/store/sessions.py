"""Sessions, their families, and the records that they skipped."""

from collections.abc import Iterable
from datetime import UTC, datetime

from msgspec import json, structs

from viewer.limits import LISTED_PROBLEMS
from viewer.model.blocks import Place
from viewer.model.changes import Link
from viewer.model.sessions import WAITING_FOR, Session, Skipped
from viewer.model.status import Presence
from viewer.store.rows import decoded
from viewer.store.table import IN_LIST, Table, listed

IS_TOP = "(parent IS NULL OR NOT EXISTS (SELECT 1 FROM sessions above WHERE above.id = sessions.parent))"
_SESSIONS = json.Decoder(Session)


class Sessions(Table):
    def save(self, session: Session, judged: str | None = None) -> None:
        """`judged` names the rules that judge its latest calls. If others judged the rest, it is unjudged."""
        words = " ".join(filter(None, [session.title, session.cwd, session.branch, session.agent, session.id]))
        started, expires = (time and time.timestamp() for time in (session.started, session.expires))
        row = (
            *(session.id, session.source, session.owner, session.parent, session.opening, session.logged_status),
            *(words.casefold(), session.activity, session.agent, session.project, session.cwd, started),
            *(session.failure_count, session.kept, expires, json.encode(structs.replace(session, presence=None))),
        )
        was = "(SELECT judged FROM sessions WHERE id = ?1)"
        now = f"CASE WHEN ?17 IS NULL THEN {was} WHEN coalesce({was}, ?17) = ?17 THEN ?17 ELSE '' END"
        self._db.execute(f"REPLACE INTO sessions VALUES ({'?, ' * len(row)}{now})", (*row, judged))

    def set_presence(self, present: dict[str, Presence]) -> None:
        rows = [(session, presence.alive, json.encode(presence)) for session, presence in present.items()]
        self._db.execute("DELETE FROM presence")
        self._db.executemany("INSERT INTO presence VALUES (?, ?, ?)", rows)

    def active(self, limit: int) -> list[Session]:
        """Those with a live process, and the latest whose logs say that they work, wait or have failed."""
        since = datetime.now(UTC) - WAITING_FOR
        latest = (
            "SELECT * FROM"
            " (SELECT id FROM sessions WHERE logged_status = ? AND updated > ? ORDER BY updated DESC LIMIT ?)"
        )
        wanted = " UNION ".join(["SELECT session FROM presence WHERE alive", *[latest] * 3])
        parameters = [
            value for status in ("working", "waiting", "failed") for value in (status, since.timestamp(), limit)
        ]
        return self._select(f"id IN ({wanted})", *parameters)

    def matching(self, words: list[str], limit: int) -> list[Session]:
        """The latest with all the words in their title, folder, branch, agent or id."""
        having = " AND ".join(["instr(words, ?)"] * len(words)) or "parent IS NULL"
        return self._select(f"{having} ORDER BY updated DESC, id DESC LIMIT ?", *words, limit)

    def get(self, session: str) -> Session | None:
        return next(iter(self._select("id = ?", session)), None)

    def several(self, sessions: Iterable[str]) -> list[Session]:
        return self._select(f"id {IN_LIST}", listed(sessions))

    def by_id(self, sessions: Iterable[str]) -> dict[str, Session]:
        return {session.id: session for session in self.several(sessions)}

    def of_source(self, source: str) -> list[Session]:
        return self._select("source = ? ORDER BY id", source)

    def owned_by(self, owner: str) -> list[Session]:
        return self._select("owner = ?", owner)

    def holding(self, anchor: str) -> list[Session]:
        return self._select("id IN (SELECT session FROM anchors WHERE anchor = ?)", anchor)

    def shared_openings(self, session: str) -> list[str]:
        """The turns that it has in common with another session, and with which one of the sessions opens."""
        tables = "anchors INDEXED BY anchors_shared CROSS JOIN sessions ON anchor = opening"
        return self._column(f"SELECT anchor FROM {tables} WHERE session = ? AND shared", session)

    def add_anchors(self, session: str, anchors: list[str]) -> None:
        if anchors:
            self._insert("INSERT OR IGNORE INTO anchors (session, anchor)", [(session, anchor) for anchor in anchors])
            elsewhere = f"SELECT anchor FROM anchors WHERE anchor {IN_LIST} AND session != ?"
            self._db.execute(f"UPDATE anchors SET shared = 1 WHERE anchor IN ({elsewhere})", [listed(anchors), session])

    def children(self, parent: str) -> list[Session]:
        return self._select("parent = ?", parent)

    def latest(self, limit: int = -1, before: tuple[float, str] | None = None, *, tops: bool = False) -> list[Session]:
        """Latest activity first. `tops` leaves out the sub-agents of sessions that are in the index."""
        return self._select(
            f"(updated, id) < (?, ?) AND {IS_TOP if tops else 'true'} ORDER BY updated DESC, id DESC LIMIT ?",
            *(before or (float("inf"), "")),
            limit,
        )

    def ancestors(self, session: str) -> list[str]:
        """Nearest first. The last may be a session whose log we do not have."""
        line = [session]
        while (parent := self._value("SELECT parent FROM sessions WHERE id = ?", line[-1])) and parent not in line:
            line.append(parent)
        return line[1:]

    def descendants(self, session: str) -> list[Session]:
        below = self.with_descendants(session)[1:]
        return self.several(below) if below else []

    def with_descendants(self, session: str) -> list[str]:
        return self._column(
            "WITH RECURSIVE tree(id) AS (SELECT ? UNION SELECT sessions.id FROM sessions JOIN tree ON parent = tree.id)"
            " SELECT id FROM tree",
            session,
        )

    def family(self, session: str) -> list[str]:
        """The top session first."""
        return self.with_descendants([session, *self.ancestors(session)][-1])

    def families(self) -> list[list[str]]:
        """All sessions, the most recently active family first."""
        parents = dict(self._db.execute("SELECT id, parent FROM sessions ORDER BY updated DESC"))
        families: dict[str, list[str]] = {}
        for session in parents:
            line = [session]
            while (parent := parents.get(line[-1])) and parent not in line:
                line.append(parent)
            families.setdefault(line[-1], []).append(session)
        return list(families.values())

    def not_judged_by(self, digest: str) -> list[str]:
        return self._column("SELECT id FROM sessions WHERE judged != ? ORDER BY updated DESC", digest)

    def mark_judged(self, sessions: list[str], digest: str) -> None:
        self._db.execute(f"UPDATE sessions SET judged = ? WHERE id {IN_LIST}", [digest, listed(sessions)])

    def add_links(self, links: list[Link]) -> None:
        self._insert("INSERT OR IGNORE INTO links (key, session, block)", links)

    def links(self, sessions: list[str]) -> list[Link]:
        query = f"SELECT key, session, block FROM links WHERE session {IN_LIST} ORDER BY session, rowid"
        return [Link(*row) for row in self._db.execute(query, [listed(sessions)])]

    def add_skipped(self, session: str, skipped: list[Skipped]) -> None:
        self._insert(
            "INSERT INTO skipped (session, file, line, offset, length, kind, message)",
            [(session, *one.place, one.kind, one.message) for one in skipped],
        )

    def skipped(self, session: str, kind: str = "", limit: int = LISTED_PROBLEMS, start: int = 0) -> list[Skipped]:
        """The records of one unknown kind or, with no kind, the problems."""
        rows = self._db.execute(
            "SELECT message, file, line, offset, length FROM skipped WHERE session = ? AND kind = ?"
            " ORDER BY file, offset LIMIT ? OFFSET ?",
            [session, kind, limit, start],
        )
        return [Skipped(Place(*place), kind, message) for message, *place in rows]

    def _select(self, where: str, *parameters: object) -> list[Session]:
        # A sub-agent runs in its owner's process.
        said = "(SELECT said FROM presence WHERE session = coalesce(owner, id))"
        sessions = []
        for data, presence in self._db.execute(f"SELECT data, {said} FROM sessions WHERE {where}", parameters):
            sessions.append(decoded(data, _SESSIONS))
            if presence:
                sessions[-1].presence = json.decode(presence, type=Presence)
        return sessions
