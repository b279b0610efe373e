"""A file's story: each call that read or changed it, with the prompts that led to the call."""

from typing import NamedTuple

from viewer.limits import QUERY_CHARS
from viewer.model.blocks import Block, Diff
from viewer.model.sessions import Session
from viewer.model.touches import folder_of, full_path
from viewer.store.store import Store
from viewer.store.touches import FileUse, Touched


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


class FileStory(NamedTuple):
    path: str
    # All the calls, newest first, and the details of one page of them.
    touches: list[Touched]
    calls: list[FileCall]


def files_named(store: Store, typed: str, limit: int) -> list[FileUse]:
    """Surrounding quotes are dropped: they mark a phrase in a search, and are not part of the path."""
    return store.touches.named(typed.strip().strip('"')[:QUERY_CHARS], limit)


def file_story(store: Store, path: str, session: str | None, page: slice, *, changes_only: bool) -> FileStory:
    """With `session`, only the calls of that session and its sub-agents."""
    path = full_path(path, None)
    touches = store.touches.story(path, store.sessions.with_descendants(session) if session else None)
    touches = [touched for touched in touches if not changes_only or touched.hows != ["read"]]
    return FileStory(path, touches, _file_calls(store, path, touches[page]))


def _file_calls(store: Store, path: str, touches: list[Touched]) -> list[FileCall]:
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
