"""What a compaction removed from the agent's context, and which of the files its summary does not mention."""

import posixpath
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from viewer.model.blocks import Block
from viewer.model.sessions import Session
from viewer.model.touches import touches_of
from viewer.store.store import Store


class CompactedFile(NamedTuple):
    path: str
    changed: bool
    # Whether the summary mentions the file. None if the log holds no summary.
    named: bool | None


class CompactedContent(NamedTuple):
    prompts: list[Block]
    failures: list[Block]
    files: list[CompactedFile]
    replies: int
    calls: int


def compacted_by(store: Store, session: Session, marker: Block) -> CompactedContent:
    prompts, failures, replies, calls = [], [], 0, 0
    changed: dict[str, bool] = {}
    for block in _compacted_blocks(store, session.id, marker):
        if block.type == "user":
            prompts.append(block)
        if block.is_failure:
            failures.append(block)
        replies += block.type == "assistant"
        calls += block.is_call and not block.plumbing
        for touch in touches_of(block, session.cwd):
            if touch.done and block.kind != "search":
                changed[touch.path] = changed.get(touch.path) or touch.how != "read"
    files = [
        CompactedFile(path, was_changed, posixpath.basename(path) in marker.text if marker.text else None)
        for path, was_changed in changed.items()
    ]
    files.sort(key=lambda file: (bool(file.named), not file.changed))
    return CompactedContent(prompts, failures, files, replies, calls)


def _compacted_blocks(store: Store, session: str, marker: Block) -> Iterable[Block]:
    """The blocks as they were at the compaction, so a block that was rewound only afterwards is included."""
    gap = marker.gap
    if gap is None or (first := store.blocks.get(session, gap.first_block or "")) is None:
        return []
    blocks = (
        block.without([one for one in reversed(block.revisions) if one.position > marker.appeared])
        for block in store.blocks.each(session, first.order, marker.order - 1)
    )
    return islice((block for block in blocks if block.state != "rewound"), gap.blocks)
