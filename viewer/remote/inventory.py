"""What the receiving side already has of a machine's files. The sender starts from it, and sends only the rest."""

from pydantic import BaseModel

from viewer.remote.messages import Append, Checksum, Count, Delete, FileChange, Rows, Text


class Held(BaseModel):
    """One file or database. It follows from the changes alone, so any receiver can keep it with `record`."""

    generation: Count
    size: Count = 0
    checksum: Checksum = 0
    # Empty unless the file was sent to its end.
    stamp: Text = ""
    # For a database, by table and group: the checksum of the rows. None if only a part of the group has come.
    groups: dict[str, dict[int, Checksum | None]] = {}


# By wire path.
Inventory = dict[str, Held]


def record(inventory: Inventory, change: FileChange) -> None:
    """Update the inventory for a change that has been delivered."""
    if isinstance(change, Delete):
        inventory.pop(change.path, None)
        return
    held = inventory.get(change.path)
    if held is None or held.generation != change.generation:
        held = inventory[change.path] = Held(generation=change.generation)
    held.stamp = "" if isinstance(change, Rows) else change.stamp
    if isinstance(change, Append):
        held.size, held.checksum = change.offset + len(change.data), change.checksum
    elif isinstance(change, Rows) and change.present:
        held.groups.setdefault(change.table, {})[change.group] = change.checksum
    elif isinstance(change, Rows):
        held.groups.get(change.table, {}).pop(change.group, None)
