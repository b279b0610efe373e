"""The use of a ChatGPT plan, which Codex logs with its token counts."""

from datetime import UTC, datetime, timedelta

from viewer.agents.records import Json, amount, count, mapping, moment, text
from viewer.model.calls import one_line
from viewer.model.spending import Quota

_MAX_WINDOWS = 8
_MAX_SECONDS, _YEAR_S = 10**10, 365 * 86400


def updated_quotas(quotas: list[Quota], limits: Json, time: datetime) -> list[Quota]:
    """A record has the windows of one limit, and some models have a limit of their own."""
    name = one_line(text(limits.get("limit_name") or limits.get("limit_id")), 60) or "codex"
    windows = [
        Quota(name, amount(one["used_percent"]) or 0, count(one.get("window_minutes")), _reset(one, time), time)
        for one in (mapping(limits.get(key)) for key in ("primary", "secondary"))
        if "used_percent" in one
    ]
    return [*windows, *(one for one in quotas if one.name != name)][:_MAX_WINDOWS] if windows else quotas


def _reset(window: Json, time: datetime) -> datetime | None:
    """Versions differ: seconds since 1970, a time as text, or seconds from now."""
    if 0 < (at := count(window.get("resets_at"))) < _MAX_SECONDS:
        return datetime.fromtimestamp(at, UTC)
    if 0 < (left := count(window.get("resets_in_seconds"))) < _YEAR_S:
        return time + timedelta(seconds=left)
    return moment(window.get("resets_at"))
