"""Choosing the run of blocks that a page shows, and rendering it."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

from viewer.model.blocks import Block
from viewer.model.sessions import OpenCalls, Session
from viewer.queries.moment import Moment
from viewer.render.templating import render
from viewer.store.store import Store

# Either is enough to fill a window. The page fetches more as soon as the reader nears an edge.
OPENING_BLOCKS, OPENING_LINES = 40, 60
LINE_CHARS = 120


class Run(NamedTuple):
    """Blocks for the page's script to merge in, and whether there are more on either side."""

    mode: Literal["live", "earlier", "later", "reset", "refresh"]
    blocks: list[Block]
    earlier: bool = False
    later: bool = False
    # None stands for the session's own.
    open_calls: OpenCalls | None = None


class Pager(NamedTuple):
    """A session's blocks as a page shows them: through a filter, or as they were."""

    before: Callable[[int | None, int], list[Block]]
    after: Callable[[int, int], list[Block]]
    open_calls: OpenCalls

    @classmethod
    def of(cls, store: Store, session: Session, facet: str, moment: Moment | None = None) -> "Pager":
        if moment:
            past = moment.of(session)
            return cls(past.before, past.after, past.open_calls)
        before, after = (partial(find, session.id, facet=facet) for find in (store.blocks.before, store.blocks.after))
        return cls(before, after, session.open_calls)

    def run(self, mode: Literal["earlier", "later", "reset"], blocks: list[Block]) -> Run:
        if not blocks:
            return Run(mode, [])
        earlier, later = self.before(blocks[0].order, 1), self.after(blocks[-1].order, 1)
        return Run(mode, blocks, bool(earlier), bool(later), self.open_calls)

    def opening(self, around: Block | None = None) -> Run:
        if around is None:
            return self.run("reset", _last_window(self.before(None, OPENING_BLOCKS)))
        after = self.after(around.order, OPENING_BLOCKS // 2)
        return self.run("reset", self.before(around.order + 1, OPENING_BLOCKS - len(after)) + after)


def _last_window(blocks: list[Block]) -> list[Block]:
    lines, start = 0, len(blocks)
    while start and lines < OPENING_LINES:
        block = blocks[start := start - 1]
        prose = (block.text or "") if block.type in ("user", "assistant") else ""
        lines += (not block.plumbing) + max(prose.count("\n"), len(prose) // LINE_CHARS)
    return blocks[start:]


def opening_run(store: Store, session: Session, facet: str) -> Run:
    return Pager.of(store, session, facet).opening()


def render_run(session: Session | None, run: Run) -> str:
    return render("fragments/run.html", session=session, run=run)
