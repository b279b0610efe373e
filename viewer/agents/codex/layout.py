"""Codex's folders and file names, and which thread a rollout holds."""

import os
import re
from pathlib import Path

from viewer.agents.adapter import Claim
from viewer.agents.files import Files
from viewer.agents.records import Json, count, embedded, mapping, text
from viewer.follow.files import printable
from viewer.model.ids import UUID, session_id
from viewer.model.sessions import Hints

AGENT = "codex"
TITLES = "session_index.jsonl"

_FOLDERS = ("sessions", "archived_sessions")
FILES = Files(
    "rollout-*.jsonl", home=".codex", log_folders=_FOLDERS, renamed="*.jsonl*", private=("auth.json", "config.toml")
)
_ROLLOUT = re.compile(rf"rollout-.*?(?P<thread>{UUID.pattern})(?P<more>_{UUID.pattern})?\.jsonl", re.IGNORECASE)


def default_roots() -> list[Path]:
    home = Path(os.path.expanduser(os.environ.get("CODEX_HOME") or "~/.codex"))
    return [home / name for name in (*_FOLDERS, TITLES)]


def ignores(path: Path) -> bool:
    return path.name == TITLES


def recognise(path: Path, record: Json | None) -> Claim | None:
    if record is None:
        return None
    named, header = _ROLLOUT.match(path.name), header_of(record) or {}
    thread = text(header.get("id"))
    if not thread and record.get("type") in ("session_meta", "response_item", "event_msg") and "payload" in record:
        # The header is damaged or cut off.
        thread = named["thread"] if named else printable(path.name)
    if not thread:
        return None
    # A thread can continue in further files. Each names the point in the previous file that it continues from.
    base, more = mapping(header.get("history_base")), named["more"] if named else None
    part = f"{text(record.get('timestamp'))} {count(base.get('end_ordinal_exclusive')):012}" if base else ""
    part = part or (f"{text(record.get('timestamp'))} {more}" if more else "")
    return Claim(session_id(AGENT, thread), thread, part, side=str(_home(path) / TITLES), side_is_shared=True)


def lock_of(log: Path) -> str | None:
    """The file that is locked while the log's thread is open. The log's name gives it, and never the log's text."""
    named = _ROLLOUT.match(log.name)
    return str(_home(log) / "thread-writer-locks" / f"{named['thread']}.lock") if named else None


def _home(log: Path) -> Path:
    return next((parent.parent for parent in log.parents if parent.name in _FOLDERS), log.parent)


def header_of(record: Json) -> Json | None:
    if record.get("type") == "session_meta":
        return mapping(record.get("payload"))
    # The oldest format has no envelope.
    bare = "type" not in record and {"id", "timestamp"} <= record.keys() and record.keys() & {"instructions", "git"}
    return record if bare else None


def hints(side: bytes) -> dict[str, Hints]:
    rows = map(embedded, side.decode("utf-8-sig", errors="replace").split("\n"))
    return {text(row["id"]): Hints(title=text(row.get("thread_name")) or None) for row in rows if row.get("id")}
