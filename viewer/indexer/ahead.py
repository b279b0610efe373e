"""The past as it will be once a stretch is committed, so that the next can be read meanwhile."""

from viewer.model.blocks import Block
from viewer.model.changes import Committed
from viewer.model.sessions import Session
from viewer.sources.batch import Batch
from viewer.store.rows import Rows, block_from


class Ahead:
    """It answers the same whether or not `stored` has the stretch yet."""

    def __init__(self, stored: Committed, stretch: Batch) -> None:
        self._stored, self._memos = stored, stretch.memos
        self._sessions = {changes.session.id: changes.session for changes, _ in stretch.sessions}
        self._blocks = {changes.session.id: _by_id(rows) for changes, rows in stretch.sessions}

    def session(self, session: str) -> Session | None:
        return self._sessions.get(session) or self._stored.session(session)

    def block(self, session: str, block: str) -> Block | None:
        if session in self._blocks and (found := self._blocks[session].get(block)):
            return block_from(*found[1:])
        return self._stored.block(session, block)

    def blocks_from(self, session: str, order: int) -> list[Block]:
        newer = self._blocks.get(session, {})
        blocks = [block for block in self._stored.blocks_from(session, order) if block.id not in newer]
        blocks += [block_from(body, args) for at, body, args in newer.values() if at >= order]
        return sorted(blocks, key=lambda block: block.order)

    def memo(self, source: str, key: str) -> str | None:
        return self._memos[key] if key in self._memos else self._stored.memo(source, key)


def _by_id(rows: Rows) -> dict[str, tuple[int, bytes, bytes | None]]:
    """Each block's order, body and arguments."""
    args = {call[1]: call[-1] for call in rows.calls}
    return {row[1]: (row[2], body, args.get(row[2])) for row, body in zip(rows.blocks, rows.bodies, strict=True)}
