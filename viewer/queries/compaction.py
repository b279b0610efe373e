"""What a compaction took out of the agent's context, and what of it the summary does not name."""

import posixpath
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from viewer.model.blocks import Block
from viewer.model.sessions import Session
from viewer.model.touches import touches_of
from viewer.store.store import Store


class LostFile(NamedTuple):
    path: str
    changed: bool
    # None if the log holds no summary to look in.
    named: bool | None


class Loss(NamedTuple):
    prompts: list[Block]
    failures: list[Block]
    files: list[LostFile]
    replies: int
    calls: int


def loss_at(store: Store, session: Session, marker: Block) -> Loss:
    prompts, failures, replies, calls = [], [], 0, 0
    changed: dict[str, bool] = {}
    for block in _lost_blocks(store, session.id, marker):
        if block.type == "user":
            prompts.append(block)
        if block.is_failure:
            failures.append(block)
        replies += block.type == "assistant"
        calls += block.is_call
        for touch in touches_of(block, session.cwd):
            if touch.done and block.kind != "search":
                changed[touch.path] = changed.get(touch.path) or touch.how != "read"
    files = [
        LostFile(path, was_changed, posixpath.basename(path) in marker.text if marker.text else None)
        for path, was_changed in changed.items()
    ]
    return Loss(prompts, failures, sorted(files, key=lambda file: (bool(file.named), not file.changed)), replies, calls)


def _lost_blocks(store: Store, session: str, marker: Block) -> Iterable[Block]:
    """As they were at the compaction: one that was taken back only later was still there to be lost."""
    gap = marker.gap
    if gap is None or (first := store.blocks.get(session, gap.first_block or "")) is None:
        return []
    held = (
        block.without([one for one in reversed(block.revisions) if one.position > marker.appeared])
        for block in store.blocks.each(session, first.order, marker.order - 1)
    )
    return islice((block for block in held if block.state != "rewound"), gap.blocks)
