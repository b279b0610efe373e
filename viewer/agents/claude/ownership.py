"""Which session a Claude Code record belongs to: the log's own, a sub-agent, or the one that a fork copied."""

from viewer.agents.adapter import Adapter
from viewer.agents.claude import tools
from viewer.agents.claude.state import State
from viewer.agents.draft import Draft, Title
from viewer.agents.records import Json, mappings, text
from viewer.model.ids import child_id, digest, session_id

_RECENT_RECORDS = 40


def sidechain_of(adapter: Adapter[State], record: Json, uuid: str) -> Draft:
    """A sub-agent has a file of its own or, in version 1.0, a chain of records inside its parent's."""
    agent, owner = text(record.get("agentId")), adapter.main.session.id
    if agent == adapter.claim.native_id:
        draft, owner = adapter.main, session_id(adapter.name, text(record.get("sessionId")))
    else:
        if not agent:
            agent = adapter.batch.recall(f"chain {text(record.get('parentUuid'))}") or uuid
            adapter.batch.remember(f"chain {uuid}", agent)
        draft = adapter.batch.draft(child_id(adapter.claim.id, f"in-{agent}"), agent)
    if not draft.session.owner:
        draft.session.owner = owner
        draft.session.links = [f"agent {agent}", *([f"run {adapter.claim.folder}"] if adapter.claim.folder else [])]
    return draft


def track(adapter: Adapter[State], record: Json, uuid: str, content: object) -> None:
    """Remember a turn of the main chain, so that a fork or a compaction can be matched to it later."""
    session, recent, first_time = adapter.main.session, adapter.state.recent, adapter.state.first_time
    result = any(part.get("type") == "tool_result" for part in mappings(content))
    # A sub-agent may begin with a copy of its parent's history, as a side question does, but nothing copies it.
    if uuid and (not recent or (record["type"] == "user" and not result and not session.owner)):
        adapter.main.changes.anchors.append(anchor := digest(uuid, str(adapter.time), *tools.texts_in(content)))
        if not recent:
            # A fork logs its own first prompt as queued before it writes the older records that it copies.
            older = bool(adapter.time and first_time and first_time > adapter.time)
            session.opening = anchor
            session.opening_looks_copied = older or record.get("sessionId") != session.native_id
    recent[short_id(uuid)] = session.last_order + 1
    if len(recent) > _RECENT_RECORDS:
        del recent[next(iter(recent))]


def follow_copy(adapter: Adapter[State], requested_in: str, logged_in: str) -> None:
    """Mark the history that a fork copied as inherited. Only the copied replies name the original session."""
    session = adapter.draft.session
    adapter.state.copying = requested_in not in ("", logged_in) and not session.owner and not adapter.state.replied
    adapter.state.replied = not adapter.state.copying
    if adapter.state.copying:
        session.logged_origin = session_id(adapter.name, requested_in)
        adapter.draft.set_state_from(adapter.state.copied_to + 1, "inherited")
        adapter.state.copied_to = session.last_order
        if session.title_rank == Title.PROMPT:
            session.title_rank = int(Title.INHERITED)


def short_id(uuid: str) -> str:
    return uuid[:4] + uuid[-8:]
