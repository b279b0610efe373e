"""Saved output that appears or grows after its call was indexed, as when logs come from another machine."""

from collections.abc import Iterable, Mapping

from viewer.agents.registry import ADAPTERS
from viewer.model.buffer import ReplayBuffer
from viewer.model.changes import Changes
from viewer.model.omitted import SAVED_OUTPUT
from viewer.sources.catalog import Source
from viewer.sources.saved_output import SavedOutputs
from viewer.store.rows import rows_of
from viewer.store.store import Store


def read_again(store: Store, names: Iterable[str], sources: Mapping[str, Source], places: Iterable[str]) -> None:
    """Store the text of the saved outputs with these file names."""
    for session_id, order, name in store.omitted.saved_as(names):
        session, block = store.sessions.get(session_id), store.blocks.at_order(session_id, order)
        if not (session and block and (source := sources.get(session.source))):
            continue
        saved = SavedOutputs(ADAPTERS[source.agent], source.files[0], source.claim.native_id, places).for_search(name)
        if saved.text:
            # The block has not changed, so there is no event. Saving it gives it a new `doc`, which is indexed.
            changes = Changes(session, session.last_event, ReplayBuffer(1, session.last_event), {block.id: block})
            changes.omitted[order, SAVED_OUTPUT] = saved
            with store.savepoint():
                store.blocks.save(rows := rows_of(changes))
                store.omitted.save(rows)
