"""The latest that agents have logged about their subscriptions."""

from datetime import UTC, datetime
from typing import NamedTuple

from viewer.model.spending import Quota
from viewer.store.store import Store

_SESSIONS = 50


class MachineQuota(NamedTuple):
    machine: str | None
    quota: Quota

    @property
    def has_reset(self) -> bool:
        return self.quota.resets is not None and self.quota.resets < datetime.now(UTC)


def latest_quotas(store: Store) -> list[MachineQuota]:
    """Each machine may be signed in to another account. A limit's windows are those of its latest record."""
    found = [
        MachineQuota(one.machine, quota) for one in store.sessions.latest_of("codex", _SESSIONS) for quota in one.quotas
    ]
    newest = {(machine, quota.name): quota.seen for machine, quota in sorted(found, key=lambda one: one.quota.seen)}
    current = {
        (one.machine or "", one.quota.name, one.quota.minutes): one
        for one in found
        if one.quota.seen == newest[one.machine, one.quota.name]
    }
    return [current[key] for key in sorted(current)]
