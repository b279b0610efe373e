"""Finding the logged call that a hook reported. Only Claude Code gives both the same id."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from viewer.model.calls import Call
from viewer.model.ids import digest

# The most by which the log's time for a call may differ from its hook's. A script's calls all have the script's time.
MOST_APART_S = 600.0
# Where a mistake could let a call through: an ended call that was logged longer than this before a hook is taken for
# an earlier run of the same command.
SAME_RUN_S = 5.0


class Sighting(NamedTuple):
    block: str
    # Whether the logged call is sure to have that block id.
    exact: bool
    fingerprint: str
    at: float


def fingerprint(kind: str | None, target: str | None) -> str:
    return digest(kind or "", (target or "").strip())


def match_up(
    sightings: Sequence[Sighting], logged: Sequence[Call], finished_within_s: float = MOST_APART_S
) -> dict[int, Call]:
    """The logged call of each sighting that has one, by the sighting's position. The nearest in time go together.

    A logged call that has ended is taken only if it is at most `finished_within_s` older than the sighting.
    """
    by_block = {call.block: call for call in logged}
    found = {index: by_block[one.block] for index, one in enumerate(sightings) if one.block in by_block}
    taken = set(map(id, found.values()))
    by_id_only = [index in found or one.exact for index, one in enumerate(sightings)]
    alike: dict[str, list[Call]] = defaultdict(list)
    for call in logged if not all(by_id_only) else ():
        alike[fingerprint(call.kind, call.target)].append(call)
    pairs = [
        (abs(one.at - call.at), index, call)
        for index, one in enumerate(sightings)
        for call in ([] if by_id_only[index] else alike[one.fingerprint])
        if call.outcome == "unfinished" or one.at - call.at <= finished_within_s
    ]
    for apart, index, call in sorted(pairs, key=lambda pair: pair[:2]):
        if apart <= MOST_APART_S and index not in found and id(call) not in taken:
            found[index] = call
            taken.add(id(call))
    return found
