"""The filters of a search and of the history, as a person types them."""

from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from typing import get_args
from zoneinfo import ZoneInfo

from viewer.agents.registry import ADAPTERS
from viewer.errors import InputError
from viewer.model.blocks import Outcome
from viewer.store.search import Scope
from viewer.store.store import Store

FIELDS = ("project", "agent", "tool", "outcome", "since", "until", "session")
OUTCOMES = get_args(Outcome)


def scope_of(given: Mapping[str, str], store: Store) -> Scope:
    """A date is a whole day in the zone that `zone` names, or else in this machine's."""
    project, agent, tool, outcome, since, until, session = (given.get(name, "").strip() or None for name in FIELDS)
    zone = _zone(given.get("zone", ""))
    return Scope(
        project=project and (project.rstrip("/\\") or project),
        agent=_one_of("agent", agent, tuple(ADAPTERS)),
        since=_instant("since", since, zone, timedelta()),
        until=_instant("until", until, zone, timedelta(days=1)),
        tool=tool,
        outcome=_one_of("outcome", outcome, OUTCOMES),
        sessions=store.sessions.with_descendants(session) if session else None,
    )


def _one_of(name: str, value: str | None, choices: tuple[str, ...]) -> str | None:
    if value and value.lower() not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}.")
    return value and value.lower()


def _zone(name: str) -> ZoneInfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (LookupError, ValueError, OSError):
        raise InputError("zone must be the name of a time zone, such as Europe/Paris.") from None


def _instant(name: str, text: str | None, zone: ZoneInfo | None, into_day: timedelta) -> float | None:
    if text is None:
        return None
    try:
        if len(text) <= len("2026-03-02"):
            return datetime.combine(date.fromisoformat(text) + into_day, time(), zone).timestamp()
        instant = datetime.fromisoformat(text.upper())
        return instant.replace(tzinfo=instant.tzinfo or zone).timestamp()
    except (ValueError, OverflowError, OSError):
        raise InputError(f"{name} must be a date such as 2026-03-02, or a time such as 2026-03-02T14:30.") from None
