"""What a review covers: a session with its sub-agents, or one turn of it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from viewer.model.blocks import Block
from viewer.model.calls import Call
from viewer.model.sessions import Session
from viewer.model.touches import full_path
from viewer.queries.summary import SessionBlock
from viewer.store.store import Store


class Scope(NamedTuple):
    session: Session
    family: dict[str, Session]
    # The prompt of the one turn, and the prompt after it.
    prompt: Block | None = None
    next_prompt: Block | None = None

    @property
    def cwd(self) -> str | None:
        return self.session.cwd and full_path(self.session.cwd, None)

    @property
    def first_order(self) -> int:
        return self.prompt.order if self.prompt else 0

    @property
    def last_order(self) -> int:
        return self.next_prompt.order - 1 if self.next_prompt else self.session.last_order

    @property
    def since(self) -> float:
        return self.prompt.time.timestamp() if self.prompt and self.prompt.time else 0

    @property
    def until(self) -> float:
        return self.next_prompt.time.timestamp() if self.next_prompt and self.next_prompt.time else math.inf

    def calls(self, store: Store) -> Iterator[Call]:
        """In the order of time. The session's own belong to a turn by their place, and a sub-agent's by their time."""
        # A clock that was set back dates a call before its prompt.
        start = min(self.since, store.calls.earliest(self.session.id, self.first_order, []))
        for call in store.calls.between(list(self.family), start, math.inf, arguments=False):
            is_own = call.session == self.session.id
            if self.first_order <= call.order <= self.last_order if is_own else self.since <= call.at <= self.until:
                # A session's folder may be learnt after its calls were stored, from a file beside the log.
                cwd = self.family[call.session].cwd
                yield call if call.folder or not cwd else replace(call, folder=cwd)

    def block_of(self, store: Store, call: Call) -> SessionBlock:
        block = store.blocks.at_order(call.session, call.order)
        assert block, "a call is stored with its block"
        return SessionBlock(self.family[call.session], block)


def scope_of(store: Store, session: Session, within: Block | None = None) -> Scope:
    """With a block, the turn that holds it."""
    family = {one.id: one for one in (session, *store.sessions.descendants(session.id))}
    if within is None:
        return Scope(session, family)
    before, after = (
        store.blocks.before(session.id, within.order + 1, 1, "causes"),
        store.blocks.after(session.id, within.order, 1, "causes"),
    )
    return Scope(session, family, next(iter(before), None), next(iter(after), None))
