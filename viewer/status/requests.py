"""What a waiting agent wants: the calls that its prompt may be about."""

from datetime import datetime, timedelta
from itertools import islice
from typing import NamedTuple

from viewer.agents.records import text
from viewer.agents.registry import ADAPTERS
from viewer.model.blocks import Block
from viewer.model.sessions import Session
from viewer.store.store import Store

# How far back from a log's end a pending call is looked for.
LATEST_BLOCKS = 50
# A prompt appears straight after its call, or after the result before it. Hooks may run in between.
PROMPT_DELAY = timedelta(seconds=10)
# The arguments in which agents explain a command or an edit.
_REASONS = ("justification", "description", "instruction")


class Request(NamedTuple):
    """A call that waits for permission, or a question that waits for an answer."""

    # The waiting session, or one of its sub-agents.
    session: Session
    block: Block

    @property
    def url(self) -> str:
        return f"/sessions/{self.session.id}?block={self.block.id}"

    @property
    def reason(self) -> str:
        """The agent's own explanation. Other kinds of tools use the same argument names for other things."""
        args = self.block.args or {} if self.block.kind in ("shell", "write") else {}
        return next(filter(None, (text(args.get(name)) for name in _REASONS)), "")

    @property
    def text(self) -> str:
        """In plain text, and not yet masked."""
        block = self.block
        if block.questions:
            return " ".join(_with_aside(one.text, " / ".join(one.options)) for one in block.questions)
        wanted = block.target if block.kind == "shell" else f"{block.tool} {block.target}"
        return _with_aside((wanted or "").strip(), self.reason)


def open_questions(store: Store, session: Session) -> list[Request]:
    """The questions that the agent asked without pausing."""
    blocks = (store.blocks.get(session.id, block) for block in session.open_questions)
    return [Request(session, block) for block in blocks if block]


def pending_requests(store: Store, session: Session, since: datetime | None) -> list[Request]:
    """The calls that a wait may be about. There are several if the logs do not tell which, and none if they lack it."""
    if session.awaiting_permission:
        # The agent shows its prompts one by one.
        block = store.blocks.get(session.id, session.awaiting_permission[0])
        return [Request(session, block)] if block else []
    if ADAPTERS[session.agent].logs_calls_before_asking:
        calls, known = _likeliest(_pending_calls(store, session)), presence_call(store, session)
        # The latest call may only be waiting for the script that asks.
        return [Request(session, block) for block in (calls if not known or known in calls else [known])]
    requests = []
    for one in (session, *store.sessions.descendants(session.id)):
        # The call may not be on disk yet. A log that was silent when the prompt appeared holds only older calls.
        if since and one.updated and one.updated < since - PROMPT_DELAY:
            continue
        # Such an agent asks about a reply's calls one by one.
        calls = [block for block in _pending_calls(store, one) if block.id not in one.started_calls]
        requests += [Request(one, block) for block in calls if not _runs_sub_agent(store, one, block)][:1]
    return requests


def presence_call(store: Store, session: Session) -> Block | None:
    """The call that the session's process was found to be at."""
    return store.blocks.get(session.id, session.presence.call) if session.presence and session.presence.call else None


def _pending_calls(store: Store, session: Session) -> list[Block]:
    """The calls with no result among those that the model made last, oldest first."""
    calls: list[Block] = []
    for block in islice(store.blocks.backwards(session.id), LATEST_BLOCKS):
        batch = calls and _batch_of(calls[0])
        if block.is_call and not block.inner and (not calls or _batch_of(block) == batch):
            calls.append(block)
        elif "causes" in block.facets or block.is_call or (block.type != "system" and not batch):
            break
    return [block for block in reversed(calls) if not block.completed and block.shown_state == "current"]


def _batch_of(call: Block) -> str | None:
    """The script or the message that made a call, if the log says."""
    return call.parent or call.request


def _likeliest(calls: list[Block]) -> list[Block]:
    """All the calls of a batch can stay pending together, including those that never need permission."""
    return [block for block in calls if block.type == "question" or block.kind in ("shell", "write")] or calls


def _runs_sub_agent(store: Store, session: Session, call: Block) -> bool:
    return call.kind == "agent" and any(child.parent_block == call.id for child in store.sessions.children(session.id))


def _with_aside(words: str, aside: str) -> str:
    return f"{words} ({aside})" if aside else words
