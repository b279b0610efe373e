"""Joins what other machines say of their processes with what is seen here. Each speaks only for its own sessions."""

from collections.abc import Mapping

from viewer.model.machines import Contact, id_suffix
from viewer.model.status import Presence
from viewer.store.store import Store


class MachineReports:
    def __init__(self) -> None:
        # It is replaced and never modified, since another thread reads it.
        self._reports: dict[str, tuple[Contact, dict[str, Presence]]] = {}

    @property
    def contacts(self) -> dict[str, Contact]:
        return {machine: contact for machine, (contact, _) in self._reports.items()}

    def set(self, machine: str, contact: Contact, present: dict[str, Presence]) -> None:
        self._reports = self._reports | {machine: (contact, present)}

    def joined_with(self, local: Mapping[str, Presence], store: Store) -> dict[str, Presence]:
        said = {
            (session + suffix, machine): presence
            for machine, (_, present) in self._reports.items()
            for suffix in ("", id_suffix(machine))
            for session, presence in present.items()
        }
        machines = store.machines.of_sessions([*local, *(session for session, _ in said)]) if self._reports else {}
        remote = {session: one for (session, machine), one in said.items() if machines.get(session) == machine}
        return {session: one for session, one in local.items() if session not in machines} | remote
