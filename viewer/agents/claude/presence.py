"""Claude Code's status files: `sessions/<pid>.json`, one for each process. A killed process leaves its file."""

import os
from datetime import UTC, datetime

from viewer.agents.claude.layout import AGENT
from viewer.agents.records import Json, count, text
from viewer.follow.processes import is_alive
from viewer.model.ids import session_id
from viewer.model.status import Presence, Status

_STATUSES: dict[str, Status] = {"busy": "working", "shell": "working", "idle": "idle", "waiting": "waiting"}
_REASONS = {"permission prompt": "for permission", "input needed": "for an answer", "dialog open": "in a dialog"}
_LAST_MS = 253_370_764_800_000


def status_folder(log: str) -> str | None:
    home, found, _ = log.rpartition(f"{os.sep}projects{os.sep}")
    return os.path.join(home, "sessions") if found else None


def presence(file: Json) -> tuple[str, Presence] | None:
    native, pid = text(file.get("sessionId")), count(file.get("pid"))
    if not native or not pid:
        return None
    changed_ms, awaited = count(file.get("statusUpdatedAt")), text(file.get("waitingFor"))
    return session_id(AGENT, native), Presence(
        alive=is_alive(pid, str(file.get("procStart", "")), count(file.get("startedAt")) / 1000 or None),
        status=_STATUSES.get(text(file.get("status"))),
        reason=_REASONS.get(awaited, awaited or "for you"),
        since=datetime.fromtimestamp(changed_ms / 1000, UTC) if 0 < changed_ms < _LAST_MS else None,
    )
