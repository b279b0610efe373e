"""Which sessions have a live process, and what it is doing. Each agent's probe supplies the evidence."""

import heapq
import os
import time
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path

from msgspec.structs import replace

from viewer.agents.probe import LogState
from viewer.agents.registry import ADAPTERS
from viewer.follow.processes import ProcessTable
from viewer.model.blocks import Block
from viewer.model.sessions import Session
from viewer.model.status import Presence
from viewer.sources.catalog import Source
from viewer.store.store import Store

THOROUGH_EVERY_S = 1.0
# No process is looked for if a log has been silent for longer, and an ending is remembered for this long.
RECENT = timedelta(days=7)
# At a start, processes are looked for behind this many of the latest logs.
_LOGS_AT_START = 500
# Pending calls are looked for among this many of the latest blocks.
_LATEST_BLOCKS = 30


class PresenceMonitor:
    def __init__(self, roots: list[str]) -> None:
        self.present: dict[str, Presence] = {}
        self._roots, table = roots, ProcessTable()
        self._probes = {name: adapter.probe(table) for name, adapter in ADAPTERS.items() if adapter.probe}
        self._sources: Mapping[str, Source] = {}
        self._changed: set[str] = set()
        self._found: dict[str, Presence] = {}
        self._checked_folders: set[str] = set()
        self._thorough_at = 0.0
        for agent in self._probes:
            # A usual folder of logs may be a link to another disk, so the logs' real paths do not lead here.
            if folder := self._probes[agent].status_folder(str(ADAPTERS[agent].default_roots()[0] / "log")):
                self._allow(agent, os.path.realpath(folder))

    def begin(self, sources: Mapping[str, Source], store: Store, unread: Collection[str] = ()) -> None:
        """`sources` is the catalog's own mapping, which it keeps up to date."""
        self._sources, recent = sources, datetime.now(UTC) - RECENT
        stored = store.sessions.presence().items()
        ended = {session: one for session, one in stored if not one.alive and one.since and one.since > recent}
        self.present = ended | self.present
        for source in sources.values():
            self._add_folder(source)
        self.notice(heapq.nlargest(_LOGS_AT_START, sources, lambda key: sources[key].modified_ns))
        self.look(store, unread)

    def notice(self, keys: Iterable[str]) -> None:
        """Say that these sources have been read further."""
        self._changed.update(keys)

    def look(self, store: Store, unread: Collection[str]) -> set[str]:
        """Returns the sessions whose presence changed. `unread` are the sources that the store is behind on."""
        keys, self._changed = self._changed, {key for key in self._changed if key in unread}
        for key in keys - self._changed:
            if source := self._sources.get(key):
                self._report_log(source, store)
        if thorough := time.monotonic() >= self._thorough_at:
            self._thorough_at = time.monotonic() + THOROUGH_EVERY_S
        found: dict[str, Presence] = {}
        for probe in self._probes.values():
            found |= probe.look(thorough=thorough)
        if found == self._found:
            return set()
        before, self._found = self.present, found
        self.present = {session: self._now(session, found.get(session)) for session in before.keys() | found.keys()}
        return {session for session, presence in self.present.items() if presence != before.get(session)}

    def _now(self, session: str, found: Presence | None) -> Presence:
        if found and found.alive:
            return found
        known, now = self.present.get(session), datetime.now(UTC)
        if known and not known.alive:
            return known
        if found:
            return replace(found, since=now)
        return Presence(alive=False, reason="it exited", since=now, certain=not (known and known.foreign))

    def _report_log(self, source: Source, store: Store) -> None:
        if source.mirror:
            # Another machine's log says nothing about the processes here.
            return
        self._add_folder(source)
        probe, modified = self._probes.get(source.agent), source.modified_ns / 1e9
        if not (probe and probe.needs_logs) or source.kept == "only" or time.time() - modified > RECENT.total_seconds():
            return
        for session in store.sessions.of_source(source.key):
            probe.notice(
                LogState(session, source.files[-1], min(modified, time.time()), _pending_calls(store, session))
            )

    def _add_folder(self, source: Source) -> None:
        if (
            not source.mirror
            and (probe := self._probes.get(source.agent))
            and (folder := probe.status_folder(source.files[0]))
        ):
            self._allow(source.agent, folder)

    def _allow(self, agent: str, folder: str) -> None:
        if folder not in self._checked_folders:
            self._checked_folders.add(folder)
            if any(Path(folder).is_relative_to(root) for root in self._roots) and not os.path.islink(folder):
                self._probes[agent].folders.add(folder)


def _pending_calls(store: Store, session: Session) -> list[Block]:
    """The calls with no result since the last prompt or reply. A script that has returned waits for none."""
    if session.logged_status != "working":
        return []
    calls: list[Block] = []
    for block in store.blocks.before(session.id, None, _LATEST_BLOCKS):
        if block.is_call and block.shown_state == "current":
            calls.append(block)
        elif block.type in ("user", "assistant", "duration"):
            calls = []
    returned = {call.id for call in calls if call.completed}
    pending = [call for call in calls if call.id not in returned and call.parent not in returned]
    return [one for call in pending for one in _awaited_script(store, session, call) or [call]]


def _awaited_script(store: Store, session: Session, call: Block) -> list[Block]:
    """A slow script returns early and goes on. A call that waits for it stands for it and its remaining calls."""
    script = store.blocks.get(session.id, call.waits_for) if call.waits_for else None
    if not (script and script.inner):
        return []
    inner = (store.blocks.get(session.id, one) for one in script.inner_ids)
    return [script, *(one for one in inner if one and not one.completed)]
