"""Logs whose entries name their parents, so that going back to an earlier entry starts a new branch."""

from typing import TypeVar

from viewer.agents.adapter import Adapter, BaseState


class TreeState(BaseState):
    # The id of the latest entry.
    leaf: str = ""
    # The current record was copied from the session that this one is a fork of.
    copying: bool = False


S = TypeVar("S", bound=TreeState)


class TreeAdapter(Adapter[S]):
    """The blocks on the way from the root to the latest entry are current, and the others are rewound."""

    @property
    def copying(self) -> bool:
        return self.state.copying

    def follow(self, entry: str, parent: str) -> bool:
        """Call this before adding an entry's blocks. A root's parent is empty. Returns whether it took turns back."""
        if not entry:
            return False
        if known := self.batch.recall(f"entry {entry}"):
            # An entry may be logged in several records.
            self.batch.remember(f"entry {entry}", f"{self.state.position},{known}")
            return False
        leaf, self.state.leaf = self.state.leaf, entry
        if parent not in ("", leaf) and (parent == entry or not self.batch.recall(f"entry {parent}")):
            # The parent's line could not be read.
            parent = leaf
        self.batch.remember(f"entry {entry}", f"{self.state.position} {parent}")
        return parent != leaf and self._switch_branch(entry, parent)

    def _switch_branch(self, entry: str, parent: str) -> bool:
        on_branch: set[int] = set()
        while parent:
            positions, _, parent = (self.batch.recall(f"entry {parent}") or "0").partition(" ")
            on_branch.update(map(int, positions.split(",")))
        changed = False
        for block in self.draft.blocks_from(0):
            if block.state == ("rewound" if block.appeared in on_branch else "current"):
                block.state, changed = "current" if block.state == "rewound" else "rewound", True
                self.draft.put(block)
        if changed:
            self.rewound(self.draft.session.last_order + 1, f"{entry}-rewind")
        return changed
