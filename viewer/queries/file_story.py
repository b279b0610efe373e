"""A file's story: each call that read or changed it, with the prompts that led to the call."""

from typing import Any, NamedTuple

from msgspec import to_builtins

from viewer.model.blocks import Block, Diff
from viewer.model.sessions import Session
from viewer.model.touches import folder_of, full_path
from viewer.store.store import Store
from viewer.store.touches import Touched


class Prompt(NamedTuple):
    """A person's prompt or command, or a sub-agent's brief."""

    session: Session
    block: Block


class FileCall(NamedTuple):
    session: Session
    block: Block
    touched: Touched
    diffs: list[Diff]
    # The person's prompt first, then the brief of each sub-agent down to the one that made the call.
    prompts: list[Prompt]

    def public(self) -> dict[str, Any]:
        block, touched = self.block, self.touched
        plain: dict[str, Any] = to_builtins({"time": block.time, "diffs": self.diffs})
        return plain | {
            **{"session": self.session.id, "block": block.id, "tool": block.tool, "target": block.target},
            **{"outcome": block.outcome, "effects": touched.hows, "inferred": touched.inferred, "named": touched.path},
            "prompts": [{"session": one.id, "block": said.id, "text": said.text} for one, said in self.prompts],
        }


def file_calls(store: Store, path: str, touches: list[Touched]) -> list[FileCall]:
    sessions, calls = store.sessions.by_id({touched.session for touched in touches}), []
    for touched in touches:
        session = sessions[touched.session]
        if block := store.blocks.at_order(session.id, touched.order):
            folder = folder_of(block, session.cwd)
            diffs = [diff for diff in block.diffs or [] if full_path(diff.path, folder) == path]
            calls.append(FileCall(session, block, touched, diffs, prompts_behind(store, session, block)))
    return calls


def prompts_behind(store: Store, session: Session, block: Block) -> list[Prompt]:
    prompts, order = [], block.order
    for ancestor in [*store.sessions.ancestors(session.id), None]:
        prompts += [Prompt(session, prompt) for prompt in store.blocks.before(session.id, order, 1, "causes")]
        parent = store.sessions.get(ancestor or "")
        if not (parent and (call := store.blocks.get(parent.id, session.parent_block or ""))):
            break
        session, order = parent, call.order
    return prompts[::-1]
