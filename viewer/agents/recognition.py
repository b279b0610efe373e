"""Detecting from a file's content which agent wrote it."""

import codecs
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from viewer.agents.access import is_named_as_log, is_private, refusal
from viewer.agents.adapter import Claim
from viewer.agents.container import Container, agent_of, is_member
from viewer.agents.records import Json, Record, document_of, records_of
from viewer.agents.registry import ADAPTERS
from viewer.follow.database import WAL_SUFFIX
from viewer.follow.tail import READ_ERRORS, Tail, cause_of, open_tail

RECORDS_TRIED = 1_000
_HEAD_BYTES = 4096
_DATABASES = {adapter.database.file_name for adapter in ADAPTERS.values() if adapter.database}
_CONTAINERS = [(adapter.name, kind) for adapter in ADAPTERS.values() for kind in adapter.containers]


class Finding(NamedTuple):
    agent: str | None = None
    claim: Claim | None = None
    # Why the file is not read, and whether a user would have expected it to be.
    reason: str = ""
    surprising: bool = False
    # Whether appending to the file can no longer change the finding.
    settled: bool = True
    blank: bool = False


def recognise(path: str, original: str | None = None, *, given: bool = False) -> Finding:
    """For a kept copy, adapters get the path of its `original`. A file is `given` if the user named it as a PATH."""
    file = Path(original or path)
    if owner := next((adapter for adapter in ADAPTERS.values() if adapter.ignores(file)), None):
        return Finding(reason=f"{owner.label} keeps a file of this name beside its logs, and it is no transcript")
    if is_member(file.name) and (adapter := ADAPTERS.get(agent_of(file.name))) and adapter.containers:
        return Finding(adapter.name, adapter.recognise(file, None))
    if container_of(path):
        # It is no log itself. The catalog lists the sessions in its container.
        return Finding()
    if refused := refusal(file, given=given):
        return Finding(reason=refused.reason, surprising=refused.surprising)
    if file.name.removesuffix(WAL_SUFFIX) in _DATABASES:
        return _offer(file, None) or Finding(reason="it is a database outside its agent's folder")
    try:
        with open_tail(path) as tail:
            return _examine(file, tail)
    except READ_ERRORS as error:
        return Finding(reason=f"it cannot be read ({cause_of(error)})", surprising=is_named_as_log(file), settled=False)


def container_of(path: str) -> tuple[str, type[Container], str] | None:
    """The agent, the kind and the path of the container that a file is part of."""
    for agent, kind in _CONTAINERS:
        if (container := kind.holding(path)) and not is_private(Path(path)):
            return agent, kind, container
    return None


def _examine(file: Path, tail: Tail) -> Finding:
    head, named = tail.read(_HEAD_BYTES), is_named_as_log(file)
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return Finding(reason="it is UTF-16 text; save it as UTF-8, as the agent wrote it", surprising=named)
    if head.startswith(b"SQLite format 3\0"):
        reason = "it is an SQLite database, and is read only under the name that its agent gives it"
        return Finding(reason=reason, surprising=named)
    start = head.removeprefix(codecs.BOM_UTF8).lstrip()
    if not named and not start.startswith(b"{"):
        reason = "it does not start with a JSON record" if start else "it is empty"
        return Finding(reason=reason, settled=len(start) > len(codecs.BOM_UTF8), blank=not start)
    tail.seek(0)
    lines = records = 0
    likely = None
    for item in islice(records_of(tail), RECORDS_TRIED):
        lines += 1
        if isinstance(item, Record):
            records += 1
            if (found := _offer(file, item.data)) and found.claim:
                if not found.claim.tentative:
                    return found
                likely = likely or found._replace(claim=found.claim._replace(tentative=False))
    if likely:
        return likely._replace(settled=lines == RECORDS_TRIED)
    marked = any(mark in head for adapter in ADAPTERS.values() for mark in adapter.document_markers)
    if marked and (document := document_of(tail)):
        if (found := _offer(file, document.data)) and found.claim:
            return found._replace(claim=found.claim._replace(whole=True))
        records, named = 1, True
    if not records and (found := _offer(file, None)):
        return found._replace(settled=False, blank=True)
    agents = ", ".join(adapter.label for adapter in ADAPTERS.values())
    reason = f"its records are not those of {agents}" if records else "it holds no JSON record"
    settled = lines == RECORDS_TRIED and not marked
    return Finding(reason=reason if start else "it is empty", surprising=named, settled=settled, blank=not records)


def _offer(file: Path, record: Json | None) -> Finding | None:
    adapters = list(ADAPTERS.values())
    if record is None:
        # Only the path can tell whose file it is, so it goes to those who describe most of that.
        best = max(adapter.files.match(file) for adapter in adapters)
        adapters = [adapter for adapter in adapters if adapter.files.match(file) == best]
    for adapter in adapters:
        if claim := adapter.recognise(file, record):
            return Finding(adapter.name, claim)
    return None
