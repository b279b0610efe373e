"""Sessions, their families, and the records that they skipped."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime

from msgspec import json, structs

from viewer.limits import LISTED_PROBLEMS
from viewer.model.blocks import Place
from viewer.model.machines import Contact
from viewer.model.sessions import WAITING_FOR, Session, Skipped, folder_name
from viewer.model.status import HookReport, Presence
from viewer.projects.paths import comparable
from viewer.store.machines import IS_ON_MACHINE
from viewer.store.projects import IN_PROJECT_CONTAINING, IS_TOP, PROJECT_LABEL
from viewer.store.rows import decoded
from viewer.store.table import IN_LIST, Table, listed

_COPIED = (
    "id",
    "source",
    "owner",
    "parent",
    "opening",
    "logged_status",
    "agent",
    "kept",
    "machine",
    "clock_ahead",
    "listed",
)
_SESSIONS, _PRESENCE = json.Decoder(Session), json.Decoder(Presence)
_CONTACT = json.Decoder(Contact)
_HOOK_REPORT = json.Decoder(HookReport)


class Sessions(Table):
    def save(self, session: Session) -> None:
        words = " ".join(filter(None, [session.title, session.cwd, session.branch, session.agent, session.id]))
        words += f" {session.machine}" if session.machine else ""
        row = {name: getattr(session, name) for name in _COPIED} | {
            "words": words.casefold(),
            "location": session.location and json.encode(session.location),
            "folder": comparable(session.cwd or ""),
            "folder_name": comparable(folder_name(session.cwd or "")),
            "updated": session.activity,
            "started": session.started and session.started.timestamp(),
            "expires": session.expires and session.expires.timestamp(),
            "failures": session.failure_count,
            "data": json.encode(
                structs.replace(session, presence=None, contact=None, reported=None, project_label=None)
            ),
        }
        self._db.execute(f"REPLACE INTO sessions ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)

    def set_presence(self, present: dict[str, Presence]) -> None:
        rows = [(session, presence.alive, json.encode(presence)) for session, presence in present.items()]
        self._db.execute("DELETE FROM presence")
        self._db.executemany("INSERT INTO presence VALUES (?, ?, ?)", rows)

    def set_reports(self, reports: Mapping[str, HookReport | None]) -> None:
        self._db.execute(f"DELETE FROM hook_reports WHERE session {IN_LIST}", [listed(reports)])
        rows = [(session, one.status, json.encode(one)) for session, one in reports.items() if one]
        self._db.executemany("INSERT INTO hook_reports VALUES (?, ?, ?)", rows)

    def clear_reports(self) -> None:
        self._db.execute("DELETE FROM hook_reports")

    def presence(self) -> dict[str, Presence]:
        rows = self._db.execute("SELECT session, said FROM presence")
        return {row["session"]: decoded(row["said"], _PRESENCE) for row in rows}

    def active(self, limit: int) -> list[Session]:
        """Those with a live process, and the latest whose logs say that they work, wait or have failed."""
        since = datetime.now(UTC) - WAITING_FOR
        latest = (
            "SELECT * FROM"
            " (SELECT id FROM sessions WHERE logged_status = ? AND updated > ? ORDER BY updated DESC LIMIT ?)"
        )
        reported = "SELECT session FROM hook_reports WHERE status IN ('working', 'waiting', 'failed')"
        wanted = " UNION ".join(["SELECT session FROM presence WHERE alive", reported, *[latest] * 3])
        parameters = [
            value for status in ("working", "waiting", "failed") for value in (status, since.timestamp(), limit)
        ]
        return self._select(f"id IN ({wanted})", *parameters)

    def matching(self, words: list[str], limit: int) -> list[Session]:
        """The latest with all the words in their title, project, folder, branch, agent or id."""
        having = " AND ".join([f"(instr(words, ?) OR id IN {IN_PROJECT_CONTAINING})"] * len(words)) or "parent IS NULL"
        twice = [word for word in words for _ in range(2)]
        return self._select(f"{having} AND listed ORDER BY updated DESC, id DESC LIMIT ?", *twice, limit)

    def get(self, session: str) -> Session | None:
        return next(iter(self._select("id = ?", session)), None)

    def several(self, sessions: Iterable[str]) -> list[Session]:
        return self._select(f"id {IN_LIST}", listed(sessions))

    def by_id(self, sessions: Iterable[str]) -> dict[str, Session]:
        return {session.id: session for session in self.several(sessions)}

    def saved_between(self, after: int, until: int, others: Iterable[str]) -> list[Session]:
        """By serial, and some others. They have only what their logs say, with no presence or project."""
        query = f"SELECT data FROM sessions WHERE serial > ? AND serial <= ? OR id {IN_LIST}"
        return [decoded(data, _SESSIONS) for data in self._column(query, after, until, listed(others))]

    def of_source(self, source: str) -> list[Session]:
        return self._select("source = ? ORDER BY id", source)

    def stored_form(self, source: str) -> list[bytes]:
        """The source's sessions, undecoded, to tell later whether any has changed."""
        return self._column("SELECT data FROM sessions WHERE source = ? ORDER BY id", source)

    def owned_by(self, owner: str) -> list[Session]:
        return self._select("owner = ?", owner)

    def children(self, parent: str) -> list[Session]:
        return self._select("parent = ?", parent)

    def latest(
        self,
        limit: int = -1,
        before: tuple[float, str] | None = None,
        *,
        tops: bool = False,
        machine: str | None = None,
    ) -> list[Session]:
        """Latest activity first. `tops` leaves out the sub-agents of sessions that are in the index."""
        return self._select(
            f"(updated, id) < (?, ?) AND listed AND {IS_TOP if tops else 'true'}"
            f" AND (? IS NULL OR {IS_ON_MACHINE}) ORDER BY updated DESC, id DESC LIMIT ?",
            *(before or (float("inf"), "")),
            machine,
            machine,
            limit,
        )

    def latest_of(self, agent: str, limit: int) -> list[Session]:
        return self._select("agent = ? ORDER BY updated DESC, id DESC LIMIT ?", agent, limit)

    def ancestors(self, session: str) -> list[str]:
        """Nearest first. The last may be a session whose log we do not have."""
        line = [session]
        while (parent := self._value("SELECT parent FROM sessions WHERE id = ?", line[-1])) and parent not in line:
            line.append(parent)
        return line[1:]

    def top(self, session: str) -> str:
        """The highest of its ancestors whose log we have, or else itself."""
        line = [session, *self.ancestors(session)]
        return line[-1] if len(line) == 1 or self.get(line[-1]) else line[-2]

    def descendants(self, session: str) -> list[Session]:
        below = self.with_descendants(session)[1:]
        return self.several(below) if below else []

    def with_descendants(self, session: str, limit: int = -1) -> list[str]:
        tree = "SELECT ? UNION SELECT sessions.id FROM sessions JOIN tree ON parent = tree.id LIMIT ?"
        return self._column(f"WITH RECURSIVE tree(id) AS ({tree}) SELECT id FROM tree", session, limit)

    def family(self, session: str) -> list[str]:
        """Its topmost ancestor, followed by all of that one's descendants."""
        return self.with_descendants([session, *self.ancestors(session)][-1])

    def families(self) -> list[list[str]]:
        """All sessions, the most recently active family first."""
        parents = {
            row["id"]: row["parent"]
            for row in self._db.execute("SELECT id, parent FROM sessions ORDER BY updated DESC")
        }
        families: dict[str, list[str]] = {}
        for session in parents:
            line = [session]
            while (parent := parents.get(line[-1])) and parent not in line:
                line.append(parent)
            families.setdefault(line[-1], []).append(session)
        return list(families.values())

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
        return [Skipped(Place(*(row[name] for name in Place._fields)), kind, row["message"]) for row in rows]

    def _select(self, where: str, *parameters: object) -> list[Session]:
        own, owners = (f"(SELECT said FROM presence WHERE session = {column})" for column in ("id", "owner"))
        sessions, columns = [], f"data, {own} AS own, {owners} AS owners, {PROJECT_LABEL} AS project"
        columns += ", (SELECT contact FROM machines WHERE name = machine) AS contact"
        columns += ", (SELECT said FROM hook_reports WHERE session = id) AS reported"
        for row in self._db.execute(f"SELECT {columns} FROM sessions WHERE {where}", parameters):
            sessions.append(session := decoded(row["data"], _SESSIONS))
            session.project_label = row["project"]
            if session.machine:
                session.contact = decoded(row["contact"] or b"{}", _CONTACT)
            session.reported = decoded(row["reported"], _HOOK_REPORT) if row["reported"] else None
            if row["own"]:
                session.presence = decoded(row["own"], _PRESENCE)
            elif row["owners"]:
                # A sub-agent runs in its owner's process, but the owner's status does not describe it.
                session.presence = structs.replace(decoded(row["owners"], _PRESENCE), status=None, call=None)
        return sessions
