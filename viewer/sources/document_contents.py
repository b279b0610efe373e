"""What a JSON log contains, for telling whether a later save of it has lost anything."""

import codecs

from viewer.agents.records import first_object

# An ordinary save overwrites these fields. Counting them would make a new version of the copy at each save.
_OVERWRITTEN_FIELDS = frozenset({"lastUpdated", "status", "timestamp"})

# The id of the message or call that a value belongs to, the name of its field, and the value.
Contents = set[tuple[str, str, str]]


def contents_of(data: bytes) -> Contents | None:
    """Every non-empty value in a document, or None if the viewer could not read it."""
    try:
        document, _ = first_object(data.removeprefix(codecs.BOM_UTF8).strip())
    except ValueError:
        return None
    pending: list[tuple[str, str, object]] = [("", "", document)]
    contents: Contents = set()
    while pending:
        owner, field, value = pending.pop()
        if isinstance(value, dict):
            owner = str(value.get("id", owner))
            pending += [(owner, name, inner) for name, inner in value.items()]
        elif isinstance(value, list):
            pending += [(owner, field, inner) for inner in value]
        elif value not in (None, "") and field not in _OVERWRITTEN_FIELDS:
            contents.add((owner, field, str(value)))
    return contents
