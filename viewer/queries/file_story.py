"""The story of a file or a folder: each call that read or changed it, with the prompts that led to the call."""

import math
from collections import deque
from typing import NamedTuple

from viewer.limits import QUERY_CHARS
from viewer.model.blocks import Block, Diff
from viewer.model.machines import LOCAL
from viewer.model.sessions import Session
from viewer.model.touches import Move, folder_of, full_path, is_beneath, moves_of
from viewer.store.store import Store
from viewer.store.touches import FileUse, Touched

_MAX_NAMES = 200

# A call's time, session and order.
When = tuple[float, str, int]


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
    # The file's paths before and after, if this call renamed it.
    move: Move | None


class FileStory(NamedTuple):
    path: str
    # All the calls, newest first, and the details of one page of them.
    touches: list[Touched]
    calls: list[FileCall]
    # As values of the machine filter: the file's machine, and the others that have a file with its path.
    machine: str
    other_machines: list[str]


def files_named(store: Store, typed: str, limit: int, machine: str | None = None) -> list[FileUse]:
    """Surrounding quotes are dropped: they mark a phrase in a search, and are not part of the path."""
    return store.touches.named(typed.strip().strip('"')[:QUERY_CHARS], limit, machine)


def file_story(
    store: Store, path: str, session: str | None, page: slice, *, changes_only: bool, machine: str | None = None
) -> FileStory:
    """With `session`, only the calls of that session and its sub-agents.

    It is the file on that session's machine, or else on `machine`, or else on the first machine that has the path.
    """
    path, within = full_path(path, None), store.sessions.get(session or "")
    having = store.touches.machines_with(path)
    machine = (within.machine or LOCAL) if within else machine or next(iter(having), LOCAL)
    sessions = store.sessions.with_descendants(session) if session else store.machines.sessions_on(machine)
    touches, moves = _across_moves(store, path, sessions) if sessions else ([], {})
    touches = [touched for touched in touches if not changes_only or touched.hows != ["read"]]
    others = [other for other in having if other.lower() != machine.lower()]
    return FileStory(path, touches, _file_calls(store, touches[page], moves), machine, others)


def _across_moves(store: Store, path: str, sessions: list[str] | None) -> tuple[list[Touched], dict[When, Move]]:
    """The calls on a file, with those under each earlier name up to its renaming. And the renamings, by call."""
    touches: dict[When, Touched] = {}
    moves: dict[When, Move] = {}
    names = deque([(path, (math.inf, "", 0))])
    followed: dict[str, When] = {}
    while names:
        name, until = names.popleft()
        if name in followed and followed[name] >= until:
            continue
        followed[name] = until
        for touched in store.touches.story(name, sessions):
            if touched.when <= until:
                touches.setdefault(touched.when, touched)
        for when in sorted(store.touches.possible_moves(name, sessions), reverse=True):
            for move in _moves_at(store, when) if when <= until else []:
                # A folder that is moved into itself would give ever longer names.
                if (earlier := move.before(name)) and len(followed) < _MAX_NAMES:
                    moves.setdefault(when, Move(earlier, name))
                    names.append((earlier, when))
    return [touches[when] for when in sorted(touches, reverse=True)], moves


def _moves_at(store: Store, when: When) -> list[Move]:
    _, session_id, order = when
    session, block = store.sessions.get(session_id), store.blocks.at_order(session_id, order)
    return moves_of(block, session.cwd) if session and block else []


def _file_calls(store: Store, touches: list[Touched], moves: dict[When, Move]) -> list[FileCall]:
    sessions, calls = store.sessions.by_id({touched.session for touched in touches}), []
    for touched in touches:
        session = sessions[touched.session]
        if block := store.blocks.at_order(session.id, touched.order):
            folder = folder_of(block, session.cwd)
            paths = [(full_path(diff.path, folder), diff) for diff in block.diffs or []]
            diffs = [diff for path, diff in paths if path == touched.file or is_beneath(path, touched.file)]
            later = (move.after(touched.file) for move in moves_of(block, session.cwd) if touched.done)
            move = moves.get(touched.when) or next((Move(touched.file, name) for name in later if name), None)
            calls.append(FileCall(session, block, touched, diffs, prompts_behind(store, session, block), move))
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
