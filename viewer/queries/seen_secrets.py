"""The secrets that a session's agent saw, with where each went: the list of what to rotate."""

import math
from dataclasses import dataclass, field

from viewer.model.secrets import Hop, Trail
from viewer.model.sessions import Session
from viewer.secrets.sightings import in_input
from viewer.secrets.tracking import Tracker
from viewer.store.store import Store

_MOVES = ("written", "staged", "committed", "pushed", "sent", "used")


@dataclass
class SeenSecret:
    name: str
    source: Hop
    # The first hop of each action and place, oldest first.
    went: list[Hop] = field(default_factory=list)

    @property
    def left_machine(self) -> bool:
        """Whether a call pushed it, or sent it to a host other than its own service."""
        return any(hop.action in ("pushed", "sent") for hop in self.went)

    def add(self, hop: Hop) -> None:
        if hop is not self.source and all(hop[:2] != other[:2] for other in self.went):
            self.went.append(hop)


def seen_secrets(store: Store, session: Session) -> list[SeenSecret]:
    """Those of its whole family, which shares files. The ones that left the machine come first."""
    family, tracker, moves = store.sessions.family(session.id), Tracker(), list[Trail]()
    _learn_from_prompts(store, family, tracker)
    for call in store.calls.between(family, 0, math.inf, arguments=store.secrets.any(family)):
        tracker.remember(call)
        if call.outcome != "denied" and (call.outcome != "error" or call.kind == "shell"):
            moves += [trail for trail in call.trails if trail.action in _MOVES]
    found: dict[int | str, SeenSecret] = {
        secret: SeenSecret(origin.name, origin.hops[0]) for secret, origin in tracker.values.origins.items()
    }
    values = list(found.values())
    for trail in moves:
        # A file that moves whole takes the values along that were read from it, and a variable takes its own.
        inside = [one for one in values if isinstance(trail.secret, str) and _is_in(one, trail)]
        for secret in inside or [found.setdefault(trail.secret, SeenSecret(trail.name, trail.hops[0]))]:
            secret.add(trail.hops[-1])
    return sorted(found.values(), key=lambda one: (not one.left_machine, not one.went, one.source.at))


def _is_in(value: SeenSecret, whole: Trail) -> bool:
    return value.source.place == whole.hops[0].place and whole.secret in (value.source.place, f"${value.name}")


def _learn_from_prompts(store: Store, family: list[str], tracker: Tracker) -> None:
    # A sub-agent's prompt is its parent's call.
    tops = [one.id for one in store.sessions.several(family) if not one.parent]
    for session, order in sorted(store.secrets.holders(tops)):
        if (block := store.blocks.at_order(session, order)) and block.type == "user":
            at = block.time.timestamp() if block.time else 0
            hop = Hop("read", "your prompt", None, session, block.id, block.time, at, "", "")
            for one in in_input(block):
                tracker.values.add(one, Trail(one.id, one.name, (hop,)))
