"""Which machine each session ran on, and whether that machine is connected."""

from collections.abc import Iterable, Mapping

from msgspec import json

from viewer.model.machines import LOCAL, Contact
from viewer.store.table import IN_LIST, Table, listed

# Conditions whose parameter is a value of the machine filter: on a row of `sessions`, and on one that names a session.
IS_ON_MACHINE = f"coalesce(machine, '{LOCAL}') = ? COLLATE NOCASE"
SESSION_ON_MACHINE = f"(SELECT {IS_ON_MACHINE} FROM sessions WHERE sessions.id = session)"


class Machines(Table):
    def set_contacts(self, contacts: Mapping[str, Contact]) -> None:
        self._db.execute("DELETE FROM machines")
        self._insert("INSERT INTO machines", [(name, json.encode(contact)) for name, contact in contacts.items()])

    def of_sessions(self, sessions: Iterable[str]) -> dict[str, str]:
        """By session, for those of other machines."""
        query = f"SELECT id, machine FROM sessions WHERE id {IN_LIST} AND machine IS NOT NULL"
        return {row["id"]: row["machine"] for row in self._db.execute(query, [listed(sessions)])}

    def sessions_on(self, machine: str) -> list[str]:
        """`machine` is a value of the filter."""
        return self._column(f"SELECT id FROM sessions WHERE {IS_ON_MACHINE}", machine)

    def clock_offsets(self) -> list[int]:
        """Each value of `clock_ahead` that a session has, and 0."""
        return [0, *self._column("SELECT DISTINCT clock_ahead FROM sessions WHERE clock_ahead != 0")]

    def foreign_source(self, session: str, machine: str | None) -> str | None:
        """The source of the session with this id, if that is another machine's."""
        source: str | None = self._value(
            "SELECT source FROM sessions WHERE id = ? AND machine IS NOT ?", session, machine
        )
        return source

    def is_foreign(self, session: str, machine: str | None) -> bool:
        """Whether the session is another machine's. If it is not in the index, its sub-agents stand for it."""
        query = (
            "SELECT coalesce((SELECT machine IS NOT ?2 FROM sessions WHERE id = ?1),"
            " (SELECT machine IS NOT ?2 FROM sessions WHERE owner = ?1 LIMIT 1))"
        )
        return bool(self._value(query, session, machine))

    def misplaced(self, owner: str, machine: str | None, suffix: str) -> list[str]:
        """Other machines' sessions that have this owner, and its own machine's that have its id with the suffix."""
        query = "SELECT id FROM sessions WHERE (owner = ?1 AND machine IS NOT ?2) OR owner = ?1 || ?3"
        return self._column(query, owner, machine, suffix)
