"""What a compaction took out of the agent's context, and what of it the summary does not name."""

import posixpath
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
    gap, prompts, failures, replies, calls = marker.gap, [], [], 0, 0
    first = store.blocks.get(session.id, gap.first_block or "") if gap else None
    held = store.blocks.each(session.id, first.order, marker.order - 1) if first else ()
    changed: dict[str, bool] = {}
    # A block that was taken back only later was still there to be lost.
    then = (block.without([one for one in block.revisions[::-1] if one.position > marker.appeared]) for block in held)
    for block in islice((block for block in then if block.state != "rewound"), gap.blocks if gap else 0):
        prompts += [block] if block.type == "user" else []
        failures += [block] if block.is_failure else []
        replies, calls = replies + (block.type == "assistant"), calls + block.is_call
        for touch in touches_of(block, session.cwd):
            if touch.done and block.kind != "search":
                changed[touch.path] = changed.get(touch.path) or touch.how != "read"
    files = [
        LostFile(path, was_changed, posixpath.basename(path) in marker.text if marker.text else None)
        for path, was_changed in changed.items()
    ]
    return Loss(prompts, failures, sorted(files, key=lambda file: (bool(file.named), not file.changed)), replies, calls)
